package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/bench/stock"
)

const (
	trafficInterval = 10 * time.Millisecond
	// startUpBytes is more than a client exchanges before its first records.
	startUpBytes = 64 << 10
	// clientLimit is how much longer than the window a stock client may take.
	clientLimit = time.Minute
)

// timeStock has a stock client fill an empty topic and then read it.
func (w *watcher) timeStock(ctx context.Context, workload *Workload, topic *load.Topic, plan load.Plan) (Sample, error) {
	job := stock.Job{Addr: topic.Leaders[0].Addr, Topic: topic.Name, Passes: 1, Dir: w.dir}
	if workload.TLS {
		job.Addr, job.CAFile = w.tls.addr, w.tls.caFile
	}
	job.Passes = max(1, min(int(workload.PassesPerSecond*plan.Window.Seconds()), int(plan.MaxBytes/job.PayloadBytes())))
	ctx, cancel := context.WithTimeout(ctx, plan.Window+clientLimit)
	defer cancel()

	sample, err := w.timeClient(job, "", w.Sent, func() error { return workload.Stock.Produce(ctx, job) })
	if err != nil {
		return Sample{}, fmt.Errorf("produce: %w", err)
	}
	topic.AddWritten(job.Records(), job.PayloadBytes())
	consuming, err := w.timeClient(job, "-consume", func(int64) error { return nil }, func() error {
		consumed, err := workload.Stock.Consume(ctx, job)
		if err == nil && consumed != job.Records() {
			err = fmt.Errorf("got %d records, not %d", consumed, job.Records())
		}
		return err
	})
	if err != nil {
		return Sample{}, fmt.Errorf("consume: %w", err)
	}
	sample.Consuming = &consuming
	return sample, nil
}

// timeReplay is timeStock with the load generator.
func (w *watcher) timeReplay(ctx context.Context, workload *Workload, topic *load.Topic, plan load.Plan) (Sample, error) {
	if workload.TLS && w.tls != nil { // the floor has no other listener
		topic.UseTLS(w.tls.addr, w.tls.client)
	}
	sample, err := w.timeLoad(ctx, workload, topic, plan)
	if err != nil {
		return Sample{}, err
	}
	began := time.Now()
	if err := errors.Join(w.WindowOpened(), topic.ReadAll(ctx), w.WindowClosed()); err != nil {
		return Sample{}, fmt.Errorf("consume: %w", err)
	}
	consuming, err := w.sample(topic.Written(), time.Since(began))
	sample.Consuming = &consuming
	return sample, err
}

// timeClient measures the broker until work returns. The window opens at the
// last moment before records cross the network, which leaves out the seconds
// that a JVM takes to start. After that, moved hears how many bytes have.
//
// A stock client leaves Kafka idle enough for its compiler to be a large part
// of its processor time, which a broker long in service would not spend. That
// part is left out.
func (w *watcher) timeClient(job stock.Job, phase string, moved func(bytes int64) error, work func() error) (Sample, error) {
	var opened time.Time
	var compilerAtOpen machine.ThreadTimes
	open := func() error {
		opened, compilerAtOpen = time.Now(), compilerTimes(w.pid)
		return w.readCPU(&w.cpuAtOpen)
	}
	before, err := machine.NetworkBytes()
	if err := errors.Join(err, open()); err != nil {
		return Sample{}, err
	}
	done := make(chan error)
	go func() { done <- work() }()
	for err == nil {
		select {
		case err := <-done:
			window := time.Since(opened)
			if err := errors.Join(err, w.WindowClosed(), w.profile.wait()); err != nil {
				return Sample{}, err
			}
			w.cpuAtClose -= compilerTimes(w.pid).Since(compilerAtOpen)
			return w.sample(job.Records(), window)
		case <-time.After(trafficInterval):
		}
		var now int64
		if now, err = machine.NetworkBytes(); now-before < startUpBytes {
			err = errors.Join(err, open())
		} else {
			w.profile.start(phase)
			err = moved(now - before)
		}
	}
	return Sample{}, errors.Join(err, <-done)
}
