package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// prefix goes before every name that this package is given.
const prefix = "penstock_"

// Number is what a metric may be read as.
type Number interface {
	int | int64 | uint64 | float64
}

// Counter shows what read returns at each scrape, which never falls.
func Counter[N Number](name, help string, read func() N) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help}, func() float64 { return float64(read()) })
}

// Gauge shows what read returns at each scrape.
func Gauge[N Number](name, help string, read func() N) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(read()) })
}

// Flag is a Gauge of 1 or 0.
func Flag(name, help string, read func() bool) prometheus.Collector {
	return Gauge(name, help, func() int {
		if read() {
			return 1
		}
		return 0
	})
}

// CountersBy is a Counter for each value of a label. The caller bounds those, and they are UTF-8.
func CountersBy[N Number](label, name, help string, read func() map[string]N) prometheus.Collector {
	return by(prometheus.CounterValue, label, name, help, read)
}

// GaugesBy is CountersBy for gauges.
func GaugesBy[N Number](label, name, help string, read func() map[string]N) prometheus.Collector {
	return by(prometheus.GaugeValue, label, name, help, read)
}

func by[N Number](kind prometheus.ValueType, label, name, help string, read func() map[string]N) prometheus.Collector {
	desc := prometheus.NewDesc(prefix+name, help, []string{label}, nil)
	return collector{desc, func(out chan<- prometheus.Metric) {
		for value, number := range read() {
			out <- prometheus.MustNewConstMetric(desc, kind, float64(number), value)
		}
	}}
}

// Labelled gives collectors one more label.
func Labelled(label, value string, collectors ...prometheus.Collector) []prometheus.Collector {
	labelled := make([]prometheus.Collector, len(collectors))
	for i, c := range collectors {
		labelled[i] = prometheus.WrapCollectorWith(prometheus.Labels{label: Text(value)}, c)
	}
	return labelled
}

// Text makes any bytes fit to be a label's value.
func Text(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }

// Usage shows how much of a limit is taken. All limits share one metric, so that one alert watches them.
func Usage[N Number](limit string, used func() N, size N) prometheus.Collector {
	ratio := func() float64 { return float64(used()) / float64(max(size, 1)) }
	return Labelled("limit", limit, Gauge("limit_usage_ratio", "The part of a limit that is taken.", ratio))[0]
}

// Hits shows how often a limit has been met.
func Hits[N Number](limit string, count func() N) prometheus.Collector {
	return Labelled("limit", limit, Counter("limit_hits_total", "Times that a limit had something refused or forgotten.", count))[0]
}

// collector makes the metrics of one name at each scrape.
type collector struct {
	desc    *prometheus.Desc
	collect func(chan<- prometheus.Metric)
}

func (c collector) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c collector) Collect(out chan<- prometheus.Metric) { c.collect(out) }
