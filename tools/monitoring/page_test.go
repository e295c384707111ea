package monitoring

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/penstock-io/penstock/tools/tiers"
)

// page is what a scrape got, by name.
type page map[string]*dto.MetricFamily

func scrape(t *testing.T, addr string) page {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("a scrape of %s got %s", addr, response.Status)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	must(t, err)
	return families
}

// sum adds up the series that have a label of that value, or with "" all. Of a histogram it takes the count.
func (p page) sum(name, labelValue string) (total float64) {
	for _, m := range p["penstock_"+name].GetMetric() {
		if labelValue == "" || slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetValue() == labelValue }) {
			total += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return total
}

// has takes a name as a query has it, so also that of a histogram's part.
func (p page) has(name string) bool {
	for _, part := range []string{"_bucket", "_count", "_sum"} {
		if whole, isPart := strings.CutSuffix(name, part); isPart && p[whole].GetType() == dto.MetricType_HISTOGRAM {
			return true
		}
	}
	return p[name] != nil
}

func (p page) lint(t *testing.T) {
	t.Helper()
	problems, err := promlint.NewWithMetricFamilies(slices.Collect(maps.Values(p))).Lint()
	must(t, err)
	for _, problem := range problems {
		t.Errorf("%s: %s", problem.Metric, problem.Text)
	}
}

// manualRow is how the manual's row of a metric begins.
func manualRow(family *dto.MetricFamily) string {
	var labels []string
	for _, label := range family.GetMetric()[0].GetLabel() {
		labels = append(labels, label.GetName())
	}
	return fmt.Sprintf("| `%s` | %s | %s |", family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(labels, ", "))
}

// figure is a sum that some brokers should reach.
type figure struct {
	name, labelValue string
	least, most      float64
}

func exactly(value float64, name, labelValue string) figure {
	return figure{name, labelValue, value, value}
}

func some(name string) figure {
	return figure{name: name, least: math.SmallestNonzeroFloat64, most: math.Inf(1)}
}

// await scrapes until every figure holds, since some are sampled. It keeps in p each metric that it has seen.
func (p page) await(t *testing.T, addrs []string, figures ...figure) {
	t.Helper()
	for deadline := time.Now().Add(tiers.Patience); ; time.Sleep(100 * time.Millisecond) {
		sums := make([]float64, len(figures))
		for _, addr := range addrs {
			latest := scrape(t, addr)
			maps.Copy(p, latest)
			for i, f := range figures {
				sums[i] += latest.sum(f.name, f.labelValue)
			}
		}
		var wrong []string
		for i, f := range figures {
			if sums[i] < f.least || sums[i] > f.most {
				wrong = append(wrong, fmt.Sprintf("%+v is %v", f, sums[i]))
			}
		}
		if len(wrong) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(strings.Join(wrong, "\n"))
		}
	}
}
