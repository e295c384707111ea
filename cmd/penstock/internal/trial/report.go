package trial

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/core/version"
)

// Report is all that was measured. Its JSON names are stable.
type Report struct {
	Started   time.Time `json:"started"`
	Version   string    `json:"version"`
	Machine   string    `json:"client_machine"`
	Method    Method    `json:"method"`
	Brokers   []Broker  `json:"brokers"`
	Warnings  []string  `json:"warnings,omitempty"` // about all workloads
	Workloads []Outcome `json:"workloads"`
}

// Method is how each workload was run.
type Method struct {
	Runs            int               `json:"runs"`
	DurationSeconds float64           `json:"duration_seconds"`
	WarmUpSeconds   float64           `json:"warm_up_seconds"`
	MaxBytes        int64             `json:"max_bytes"`
	RateGiven       bool              `json:"rate_given"`
	TopicSettings   map[string]string `json:"topic_settings,omitempty"`
}

// Broker is a Target, as the generator saw it.
type Broker struct {
	Name  string `json:"name"`
	Addr  string `json:"address"`
	Nodes int    `json:"nodes"`
	TLS   bool   `json:"tls"`
	SASL  bool   `json:"sasl"`
}

// Outcome is one workload on every broker.
type Outcome struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Shape       Shape    `json:"shape"`
	FixedRate   int64    `json:"fixed_records_per_second"` // written, in the second phase
	Results     []Result `json:"results"`                  // in the order of Report.Brokers
}

// Shape is a workload's traffic.
type Shape struct {
	Partitions        int    `json:"partitions"`
	Producers         int    `json:"producers"`
	InFlight          int    `json:"in_flight"`
	Acks              string `json:"acks"`
	Idempotent        bool   `json:"idempotent"`
	BatchesPerRequest int    `json:"batches_per_request"`
	RecordsPerBatch   int    `json:"records_per_batch"`
	KeyBytes          int    `json:"key_bytes"`
	ValueBytes        int    `json:"value_bytes"` // zero for the JSON events of a compressed workload
	Compression       string `json:"compression"`
	Consumers         int    `json:"consumers"`
	EndToEnd          bool   `json:"end_to_end"`
}

// Result is one workload on one broker. It has either a failure or both phases.
type Result struct {
	Broker    string   `json:"broker"`
	Failure   string   `json:"failure,omitempty"`
	Replicas  int      `json:"replicas,omitempty"`
	TopRate   *Phase   `json:"top_rate,omitempty"`
	FixedRate *Phase   `json:"fixed_rate,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`

	failure error
}

// Phase sums up the runs of one kind. Rates and shares are medians.
type Phase struct {
	RecordsPerSecond      float64  `json:"records_per_second"`
	LeastRecordsPerSecond float64  `json:"least_records_per_second"`
	MostRecordsPerSecond  float64  `json:"most_records_per_second"`
	BytesPerSecond        float64  `json:"bytes_per_second"` // of keys and values, before compression
	GeneratorBusy         float64  `json:"generator_busy_share"`
	Latency               Latency  `json:"latency"`
	StepSeconds           float64  `json:"timeline_step_seconds"`
	Runs                  []Sample `json:"runs"`
}

// Latency is over the requests of all runs together.
type Latency struct {
	Samples    int64        `json:"samples"`
	P50Micros  float64      `json:"p50_micros"`
	P99Micros  float64      `json:"p99_micros"`
	P999Micros float64      `json:"p999_micros"`
	MaxMicros  float64      `json:"max_micros"`
	Curve      []Percentile `json:"curve"` // as far as there are samples for it
}

// Percentile is a point of a latency curve.
type Percentile struct {
	Percent float64 `json:"percent"`
	Micros  float64 `json:"micros"`
}

// Sample is one run.
type Sample struct {
	Seconds          float64 `json:"seconds"`
	RecordsPerSecond float64 `json:"records_per_second"`
	RecordsReadBack  int64   `json:"records_read_back"` // all that it wrote, also outside its timed part
	BytesWritten     int64   `json:"bytes_written"`
	Timeline         []int64 `json:"timeline_records_per_second"`
}

func newReport(ctx context.Context, opts Options, targets []Target) (*Report, error) {
	client, err := machine.Describe()
	if err != nil {
		return nil, fmt.Errorf("describe this machine: %w", err)
	}
	report := &Report{
		Started: time.Now().UTC().Truncate(time.Second), Version: version.Get().String(), Machine: client,
		Method: Method{opts.Runs, opts.Duration.Seconds(), opts.WarmUp.Seconds(), opts.MaxBytes, opts.Rate != 0, opts.Settings},
	}
	for _, target := range targets {
		metadata, err := target.Cluster.Admin().BrokerMetadata(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the brokers at %s: %w", target.Addr, err)
		}
		broker := Broker{Name: target.Name, Addr: target.Addr, Nodes: len(metadata.Brokers)}
		broker.TLS, broker.SASL = target.Cluster.Security()
		report.Brokers = append(report.Brokers, broker)
	}
	report.Warnings = sharingWarning(targets)
	return report, nil
}

func describeShape(s load.Shape) Shape {
	acks := "1"
	if s.Acks == load.AcksAll {
		acks = "all"
	}
	return Shape{
		Partitions: s.Partitions, Producers: s.Producers, InFlight: s.InFlight, Acks: acks, Idempotent: s.Idempotent,
		BatchesPerRequest: s.BatchesPerRequest, RecordsPerBatch: s.RecordsPerBatch, KeyBytes: s.KeyBytes, ValueBytes: s.ValueBytes,
		Compression: s.Codec.String(), Consumers: s.Consumers, EndToEnd: s.EndToEnd,
	}
}
