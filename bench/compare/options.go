package compare

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// The servers that Run can start, as Options.Servers names them.
const (
	Kafka    = "kafka"
	Penstock = "penstock"
	Floor    = "floor"
)

// The same servers, as a Report names them.
const (
	kafkaName    = "Kafka"
	penstockName = "Penstock"
	floorName    = "Floor"
)

var serverNames = []string{penstockName, kafkaName, floorName}

// Options says what Run measures, and how.
type Options struct {
	Workloads []Workload
	Servers   []string // those to start
	Addr      string   // a running broker to measure as well
	PID       int      // its process, if that is on this machine

	Runs     int
	Window   time.Duration // of each run
	MaxBytes int64         // of payload in each run
	Shards   int           // Penstock's; every server gets as many cores
	Dir      string        // on the disk to measure

	KafkaThreads Threads       // zero: the best of a few
	WarmUpLimit  time.Duration // for Kafka, per workload
	PacedRate    float64       // records/s; zero: half of Kafka's top rate

	JSONPath   string // receives the report after each workload
	ProfileDir string // receives profiles of each of Penstock's runs
	Progress   *log.Logger
}

func (o *Options) starts(server string) bool { return slices.Contains(o.Servers, server) }

func (o *Options) check() error {
	for _, server := range o.Servers {
		if server != Kafka && server != Penstock && server != Floor {
			return fmt.Errorf("no server is called %q: choose from %s, %s and %s", server, Kafka, Penstock, Floor)
		}
	}
	switch {
	case o.Runs < 1 || o.Shards < 1 || o.Window <= 0 || o.MaxBytes <= 0:
		return errors.New("runs, shards, duration and bytes per run must be above zero")
	case o.PacedRate < 0:
		return errors.New("the rate must not be negative")
	case o.PID != 0 && o.Addr == "":
		return errors.New("a process id needs the address of its broker")
	case o.ProfileDir != "" && !o.starts(Penstock):
		return errors.New("only a Penstock that is started here can be profiled")
	case !o.starts(Penstock) && !slices.ContainsFunc(o.Workloads, func(w Workload) bool { return w.Scenario == nil }):
		return errors.New("http, archives, cold reads, the buffer and clusters need a Penstock that is started here")
	case o.KafkaThreads != Threads{} && !o.starts(Kafka):
		return errors.New("thread counts apply only to a Kafka that is started here")
	case o.KafkaThreads != Threads{} && min(o.KafkaThreads.Network, o.KafkaThreads.IO) < 1:
		return errors.New("each of Kafka's pools needs a thread")
	}
	return nil
}
