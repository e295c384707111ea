package compare

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/bench/machine"
)

// divideCPUs gives the load the first core, and the servers the last ones.
func (s *session) divideCPUs() error {
	cpus, err := machine.AllowedCPUs()
	if err != nil {
		return err
	}
	s.loadCPU, s.serverCPUs = cpus[0], cpus[max(0, len(cpus)-s.Shards):]
	return nil
}

func (s *session) allCPUs() []int { return append([]int{s.loadCPU}, s.serverCPUs...) }

// movedTo runs work with this process on other cores than the load's. What it starts meanwhile inherits them.
func (s *session) movedTo(cpus []int, work func() error) error {
	if err := machine.Pin(os.Getpid(), cpus...); err != nil {
		return err
	}
	return errors.Join(work(), machine.Pin(os.Getpid(), s.loadCPU))
}

// serverCPUList is in taskset's form.
func (s *session) serverCPUList() string {
	var list []string
	for _, cpu := range s.serverCPUs {
		list = append(list, strconv.Itoa(cpu))
	}
	return strings.Join(list, ",")
}
