package compare

import "github.com/penstock-io/penstock/bench/figure"

// Metric is one figure of a Sample.
type Metric struct {
	Name          string
	LowerIsBetter bool
	of            func(Sample) float64
	format        func(float64) string
}

var (
	rate   = Metric{"records/s", false, func(s Sample) float64 { return s.RecordsPerSecond }, figure.Count}
	perCPU = Metric{"records per CPU-second", false, func(s Sample) float64 { return s.RecordsPerCPUSecond }, figure.Count}
	p50    = Metric{"p50", true, func(s Sample) float64 { return s.P50Micros }, figure.Micros}
	p99    = Metric{"p99", true, func(s Sample) float64 { return s.P99Micros }, figure.Micros}
	p999   = Metric{"p99.9", true, func(s Sample) float64 { return s.P999Micros }, figure.Micros}

	commitRate      = rate.called("commits/s")
	transactionRate = rate.called("transactions/s")
	rebalanceTime   = p50.called("median rebalance")
	producedPerCPU  = perCPU.called("records produced per CPU-second")
	consumedPerCPU  = Metric{"records consumed per CPU-second", false, func(s Sample) float64 { return s.Consuming.RecordsPerCPUSecond }, figure.Count}

	brokerCPU = Metric{"broker CPU", true, func(s Sample) float64 { return s.BrokerCores }, figure.Share}
	writeBack = Metric{"write-back CPU", true, func(s Sample) float64 { return s.WriteBackCores }, figure.Share}
	loadCPU   = Metric{"load CPU", true, func(s Sample) float64 { return s.LoadCores }, figure.Share}
	memory    = Metric{"anonymous memory", true, func(s Sample) float64 { return float64(s.AnonymousBytes) }, formatMiB}
	diskBytes = Metric{"disk bytes per payload byte", true, func(s Sample) float64 { return s.DiskBytesPerPayloadByte }, formatFactor}
	resent    = Metric{"requests sent again", true, func(s Sample) float64 { return s.ResentShare }, figure.Share}
	pause     = Metric{"longest pause", true, func(s Sample) float64 { return s.PauseMicros }, figure.Micros}
)

func partCPU(part string) Metric {
	return Metric{part, true, func(s Sample) float64 { return s.PartMicros[part] }, formatFineMicros}
}

func (m Metric) called(name string) Metric {
	m.Name = name
	return m
}

// spread is a metric over several runs. All of it is zero if it was not measured.
type spread struct{ least, median, most float64 }

func (m Metric) over(samples []Sample) spread {
	least, median, most := figure.Spread(samples, m.of)
	return spread{least, median, most}
}

// advantage is how many times better a value is than its peer's.
func (m Metric) advantage(value, peer float64) float64 {
	if m.LowerIsBetter {
		return peer / value
	}
	return value / peer
}

// Goal asks Penstock to be Ratio times better than Kafka.
type Goal struct {
	Metric Metric
	Ratio  float64
	// OfFloor compares Penstock with the floor instead.
	OfFloor bool
}
