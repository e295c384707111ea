package compare

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/penstock-io/penstock/bench/xadd"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/servers"
)

// The floors of the write buffer.
const (
	bareRecords = "Bare XADD per record"
	bareMerged  = "Bare XADD per key"
)

func buffer(ctx context.Context, s *session, result *Result) error {
	budgetBytes := s.MaxBytes / 4
	result.Description += describeBudget(budgetBytes) + s.describeRuns() + " The floor's are half as long."
	withValkey := func(use func(d *deployment, config string) error) error {
		return s.withDeployment(func(d *deployment) error {
			d.budgetBytes = budgetBytes
			config, err := d.startValkey(ctx, 1, strconv.Itoa(s.loadCPU))
			if err != nil {
				return err
			}
			return use(d, config)
		})
	}
	for run := 1; run <= s.Runs; run++ {
		err := withValkey(func(d *deployment, config string) error {
			process, err := servers.StartPenstock(ctx, servers.PenstockOptions{Dir: d.dir, Shards: s.Shards, CPUs: s.serverCPUList(), Config: config})
			if err != nil {
				return err
			}
			d.parts[brokersPart] = []*servers.Process{process}
			return s.runPenstock(ctx, result, d, run)
		})
		for _, series := range []string{bareRecords, bareMerged} {
			if err == nil && s.starts(Floor) {
				err = withValkey(func(d *deployment, _ string) error {
					return s.movedTo(s.serverCPUs, func() error { return s.runBareBuffer(ctx, result, d, series) })
				})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runBareBuffer has this process stand in for the broker.
func (s *session) runBareBuffer(ctx context.Context, result *Result, d *deployment, series string) error {
	record := batch.Record{Key: make([]byte, keyedShape.KeyBytes), Value: make([]byte, keyedShape.ValueBytes)}
	shape := xadd.Shape{
		Keys:        keyedShape.Partitions,
		Records:     keyedShape.Producers * keyedShape.InFlight * keyedShape.BatchesPerRequest,
		RecordBytes: len(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{record})),
		Merged:      series == bareMerged,
		HeldBytes:   d.budgetBytes / 3,
	}
	writer, err := xadd.Dial(d.valkey.Primary().Addr, shape)
	if err != nil {
		return err
	}
	defer writer.Close()
	// Until every stream has been emptied once, Valkey's memory still grows.
	for range 2*shape.HeldBytes/int64(shape.Records*shape.RecordBytes) + 1 {
		if err := errors.Join(ctx.Err(), writer.Write()); err != nil {
			return err
		}
	}
	sample, err := d.time(ctx, func() (records int64, err error) {
		for began := time.Now(); err == nil && time.Since(began) < deploymentWindows*s.Window/2; records += int64(shape.Records) {
			err = errors.Join(ctx.Err(), writer.Write())
		}
		return records, err
	})
	if err != nil {
		return err
	}
	s.record(result, series, sample)
	return writer.Verify(d.parts[replicasPart][0].Addr)
}
