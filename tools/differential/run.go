package differential

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	stepsPerSequence = 200
	// typicalSteps allows for the sequences that an exception ends.
	typicalSteps = 110
	// Sequences mostly wait, so many more run at once than there are cores.
	sequencesAtOnce = 16
	// Every so many sequences, one has the cluster to itself.
	soloEvery = 25
)

// Options describes a run.
type Options struct {
	Reference, Subject Broker

	// Seed decides the requests. Brokers that have served one run can serve
	// another only with a different seed.
	Seed uint64
	// Requests is how many answers to compare, roughly. They must take less than
	// ten minutes, after which Penstock drops the groups that hold nothing.
	Requests int
	// Lucky lets a sequence go on where chance has had both brokers choose alike. That
	// reaches deeper into groups, but two runs of a seed then take different steps.
	Lucky bool
	// Only, unless it is zero, is the number of the one sequence to run.
	Only int
	// Trace, unless it is nil, is sent every step.
	Trace io.Writer
}

// run is what the sequences of a run share.
type run struct {
	Options
	peers  [2]*peer // the reference, then the subject
	report *Report
}

// Run compares two brokers. An error means that the comparison could not be
// made; differences are in the report.
func Run(ctx context.Context, opts Options) (*Report, error) {
	r := &run{Options: opts, report: newReport(opts)}
	for i, b := range []Broker{opts.Reference, opts.Subject} {
		p, err := prepare(b)
		if err != nil {
			return nil, err
		}
		defer p.conn.Close()
		r.peers[i] = p
	}
	if err := r.checkVersions(); err != nil {
		return nil, err
	}
	if opts.Only != 0 {
		return r.report, r.play(ctx, opts.Only)
	}
	// Where one sequence ends must not decide which others are played.
	return r.report, r.playAll(ctx, opts.Requests/typicalSteps+1)
}

// checkVersions makes sure that whatever the subject advertises can be compared.
func (r *run) checkVersions() error {
	reference, subject := r.peers[0], r.peers[1]
	for _, key := range slices.Sorted(maps.Keys(subject.versions)) {
		ours := subject.versions[key]
		if theirs, known := reference.versions[key]; !known || ours.min < theirs.min || ours.max > theirs.max {
			return fmt.Errorf("%s advertises %s versions %d to %d, which %s does not", subject.Name, key.Name(), ours.min, ours.max, reference.Name)
		}
		r.report.advertised[key] = ours
	}
	return nil
}

func (r *run) playAll(ctx context.Context, count int) error {
	together, groupCtx := errgroup.WithContext(ctx)
	together.SetLimit(sequencesAtOnce)
	var solos []int
	for number := 1; number <= count; number++ {
		if isSolo(number) {
			solos = append(solos, number)
		} else {
			together.Go(func() error { return r.play(groupCtx, number) })
		}
	}
	if err := together.Wait(); err != nil {
		return err
	}
	for _, number := range solos {
		if err := r.play(ctx, number); err != nil {
			return err
		}
	}
	return nil
}

func isSolo(number int) bool { return number%soloEvery == 0 }

func (r *run) serves(key kmsg.Key) bool {
	_, advertised := r.peers[1].versions[key]
	return advertised
}
