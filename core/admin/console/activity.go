package console

import (
	"context"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

const (
	sampleInterval = 2 * time.Second
	keptPoints     = int(time.Hour / sampleInterval)
)

// load is what a shard, or all of them, did between two samples. A quantile is left out if nothing was timed.
type load struct {
	RecordsPerSecond  float64 `json:"records"`
	BytesInPerSecond  float64 `json:"bytes_in"`
	BytesOutPerSecond float64 `json:"bytes_out"`
	RequestsPerSecond float64 `json:"requests"`
	Connections       float64 `json:"connections"`
	Busy              float64 `json:"busy"`    // from 0 to 1; of several shards, the mean
	Busiest           float64 `json:"busiest"` // of several shards
	P50Seconds        float64 `json:"p50,omitzero"`
	P99Seconds        float64 `json:"p99,omitzero"`
	StallP99Seconds   float64 `json:"stall_p99,omitzero"`
}

// point is a broker's load in the interval that ended at TimeMs.
type point struct {
	TimeMs int64 `json:"time_ms"`
	Load   load  `json:"load"`
}

// activity is a broker's recent past.
type activity struct {
	NowMs  int64   `json:"now_ms"`
	Points []point `json:"points"`
	Shards []load  `json:"shards"` // in the newest interval, by index
	Total  load    `json:"total"`  // likewise
}

// history keeps the last hour, so that a page which is opened after the trouble began still shows it.
type history struct {
	mu     sync.Mutex
	points []point
	shards []load
}

func (h *history) follow(ctx context.Context, metrics prometheus.Gatherer) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for last := gather(metrics); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			next := gather(metrics)
			h.add(last, next)
			last = next
		}
	}
}

func (h *history) add(from, to sample) {
	seconds, shards := to.at.Sub(from.at).Seconds(), make([]load, len(to.shards))
	if len(shards) == 0 || len(shards) != len(from.shards) {
		return
	}
	var total counts
	for i := range shards {
		var change counts
		for _, sum := range []*counts{&change, &total} {
			sum.add(to.shards[i], +1)
			sum.add(from.shards[i], -1)
			sum.connections += to.shards[i].connections
		}
		shards[i] = change.over(seconds, 1)
	}
	all := total.over(seconds, len(shards))
	for _, s := range shards {
		all.Busiest = max(all.Busiest, s.Busy)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shards = shards
	h.points = append(h.points[max(len(h.points)+1-keptPoints, 0):], point{to.at.UnixMilli(), all})
}

func (h *history) after(ms int64) activity {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := sort.Search(len(h.points), func(i int) bool { return h.points[i].TimeMs > ms })
	a := activity{NowMs: time.Now().UnixMilli(), Points: slices.Clone(h.points[first:]), Shards: h.shards}
	if len(h.points) > 0 {
		a.Total = h.points[len(h.points)-1].Load
	}
	return a
}

// sample is each shard's metrics at one moment.
type sample struct {
	at     time.Time
	shards map[int]counts
}

// counts are a shard's metrics, or their change.
type counts struct {
	records, bytesIn, bytesOut, requests, busySeconds float64
	produce, stall                                    histogram
	connections                                       float64 // a gauge, so add leaves it out
}

func gather(metrics prometheus.Gatherer) sample {
	families, _ := metrics.Gather() // with an error, it returns what could be had
	s := sample{at: time.Now(), shards: map[int]counts{}}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if index, err := strconv.Atoi(label.GetValue()); label.GetName() == "shard" && err == nil {
					c := s.shards[index]
					c.read(family.GetName(), metric)
					s.shards[index] = c
				}
			}
		}
	}
	return s
}

func (c *counts) read(name string, metric *dto.Metric) {
	switch count := metric.GetCounter().GetValue(); name {
	case "penstock_appended_records_total":
		c.records += count
	case "penstock_appended_bytes_total":
		c.bytesIn += count
	case "penstock_kafka_sent_bytes_total":
		c.bytesOut += count
	case "penstock_kafka_requests_total":
		c.requests += count
	case "penstock_shard_busy_seconds_total":
		c.busySeconds += count
	case "penstock_kafka_connections":
		c.connections += metric.GetGauge().GetValue()
	case "penstock_kafka_produce_duration_seconds":
		c.produce.add(histogramOf(metric.GetHistogram()), +1)
	case "penstock_shard_stall_seconds":
		c.stall.add(histogramOf(metric.GetHistogram()), +1)
	}
}

func (c *counts) add(other counts, sign float64) {
	c.records += sign * other.records
	c.bytesIn += sign * other.bytesIn
	c.bytesOut += sign * other.bytesOut
	c.requests += sign * other.requests
	c.busySeconds += sign * other.busySeconds
	c.produce.add(other.produce, sign)
	c.stall.add(other.stall, sign)
}

func (c *counts) over(seconds float64, shards int) load {
	return load{
		RecordsPerSecond: c.records / seconds, BytesInPerSecond: c.bytesIn / seconds, BytesOutPerSecond: c.bytesOut / seconds,
		RequestsPerSecond: c.requests / seconds, Connections: c.connections, Busy: min(c.busySeconds/seconds/float64(shards), 1),
		P50Seconds: c.produce.quantile(0.5), P99Seconds: c.produce.quantile(0.99), StallP99Seconds: c.stall.quantile(0.99),
	}
}

// histogram counts the observations up to each bound, the last of which is infinite.
type histogram map[float64]float64

func histogramOf(gathered *dto.Histogram) histogram {
	h := histogram{math.Inf(1): float64(gathered.GetSampleCount())}
	for _, bucket := range gathered.GetBucket() {
		h[bucket.GetUpperBound()] = float64(bucket.GetCumulativeCount())
	}
	return h
}

func (h *histogram) add(other histogram, sign float64) {
	if *h == nil {
		*h = histogram{}
	}
	for bound, count := range other {
		(*h)[bound] += sign * count
	}
}

// quantile interpolates within a bucket as Prometheus does, so that both show the same figure. It is 0 for no observations.
func (h *histogram) quantile(q float64) float64 {
	rank := q * (*h)[math.Inf(1)]
	var lower, below float64
	for _, bound := range slices.Sorted(maps.Keys(*h)) {
		count := (*h)[bound]
		if rank <= 0 || math.IsInf(bound, 1) {
			break
		}
		if count >= rank {
			return lower + (bound-lower)*(rank-below)/(count-below)
		}
		lower, below = bound, count
	}
	return lower
}
