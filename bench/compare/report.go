package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// Report holds every run's figures. As JSON it is the raw result, which has no goals: those are the Workloads'.
type Report struct {
	Machine      string    `json:"machine"`
	Setup        string    `json:"setup"`
	KafkaVersion string    `json:"kafka_version,omitzero"`
	Servers      []Server  `json:"servers"`
	Results      []*Result `json:"results"`
}

// Server is a server that took part, in the order in which they alternate.
type Server struct {
	Name               string `json:"name"`
	IdleAnonymousBytes int64  `json:"idle_anonymous_bytes,omitzero"`
}

// Result is one workload's outcome. After a failure it has no samples.
type Result struct {
	Workload              string              `json:"workload"`
	Description           string              `json:"description"`
	Seconds               float64             `json:"seconds"` // that all of it took
	Kafka                 Tuning              `json:"kafka,omitzero"`
	PacedRecordsPerSecond float64             `json:"paced_records_per_second,omitzero"`
	Samples               map[string][]Sample `json:"samples"` // by server, or by the series of a Scenario
	Failure               string              `json:"failure,omitzero"`
}

// position is the workload's index in Workloads, or -1.
func (r *Result) position() int {
	return slices.IndexFunc(Workloads, func(w Workload) bool { return w.Name == r.Workload })
}

// save replaces the file in one step, so that it is whole whenever the process dies.
func (r *Report) save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// LoadReports merges the files that Options.JSONPath named. A later file's workloads replace an earlier one's.
func LoadReports(paths []string) (*Report, error) {
	merged := new(Report)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var saved Report
		if err = json.Unmarshal(text, &saved); err == nil {
			err = merged.add(&saved)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	slices.SortFunc(merged.Results, func(a, b *Result) int { return a.position() - b.position() })
	return merged, nil
}

func (r *Report) add(later *Report) error {
	r.Machine, r.Setup, r.KafkaVersion = cmp.Or(r.Machine, later.Machine), cmp.Or(r.Setup, later.Setup), cmp.Or(r.KafkaVersion, later.KafkaVersion)
	if r.Machine != later.Machine || r.Setup != later.Setup || r.KafkaVersion != cmp.Or(later.KafkaVersion, r.KafkaVersion) {
		return fmt.Errorf("its figures are from %q, and the earlier ones from %q", later.setup(), r.setup())
	}
	for _, server := range later.Servers {
		if !slices.ContainsFunc(r.Servers, func(known Server) bool { return known.Name == server.Name }) {
			r.Servers = append(r.Servers, server)
		}
	}
	for _, result := range later.Results {
		if result == nil || result.position() < 0 {
			return fmt.Errorf("it has a workload that is not one of %s", WorkloadNames())
		}
		r.Results = append(slices.DeleteFunc(r.Results, func(old *Result) bool { return old.Workload == result.Workload }), result)
	}
	return nil
}
