package compare

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/tools/servers"
)

// readings are a Penstock's metrics, by their names and labels as /metrics prints them.
type readings map[string]float64

func scrape(ctx context.Context, broker *servers.Process) (readings, error) {
	text, err := request(ctx, http.MethodGet, "http://"+broker.AdminAddr+"/metrics")
	if err != nil {
		return nil, err
	}
	all := make(readings)
	for line := range strings.Lines(string(text)) {
		if at := strings.LastIndexByte(line, ' '); at > 0 && line[0] != '#' {
			if all[line[:at]], err = strconv.ParseFloat(strings.TrimSpace(line[at:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func readMetric(ctx context.Context, broker *servers.Process, name string) (float64, error) {
	all, err := scrape(ctx, broker)
	value, found := all[name]
	if err == nil && !found {
		err = fmt.Errorf("the broker has no metric %s", name)
	}
	return value, err
}

// growthDuring returns how much each metric grew while work ran.
func growthDuring(ctx context.Context, broker *servers.Process, work func() error) (readings, error) {
	before, err := scrape(ctx, broker)
	if err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	growth, err := scrape(ctx, broker)
	for series := range growth {
		growth[series] -= before[series]
	}
	return growth, err
}

// by sums a metric for each value of one of its labels.
func (r readings) by(name, label string) map[string]float64 {
	sums := make(map[string]float64)
	for series, value := range r {
		if labels, found := strings.CutPrefix(series, name+"{"); found {
			_, rest, _ := strings.Cut(labels, label+`="`)
			key, _, _ := strings.Cut(rest, `"`)
			sums[key] += value
		}
	}
	return sums
}

// sum adds up a metric that has labels.
func (r readings) sum(name string) (total float64) {
	for _, value := range r.by(name, "") {
		total += value
	}
	return total
}

// ceiling is the upper edge of the highest bucket of a histogram that counted anything.
func (r readings) ceiling(histogram string) (float64, error) {
	buckets := r.by(histogram+"_bucket", "le")
	var lowest float64
	for text, count := range buckets {
		edge, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, err
		}
		if text != "+Inf" && count == buckets["+Inf"] && (lowest == 0 || edge < lowest) {
			lowest = edge
		}
	}
	if lowest == 0 {
		return 0, fmt.Errorf("no bucket of %s holds all of its values", histogram)
	}
	return lowest, nil
}
