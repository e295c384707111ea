package compare

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	backlogName       = "backlog"
	backlogPartitions = 4
	memoryInterval    = 10 * time.Millisecond

	kindSetting     = "bufstream.archive.kind"
	maxBytesSetting = "bufstream.archive.max.bytes"
)

// keeper is a Penstock that has a backlog.
type keeper struct {
	*broker
	backlog *load.Backlog
}

// withKeeper starts a Penstock in a directory of its own, and removes both afterwards. Its backlog is empty, and has
// limits at which no archive completes until it is flushed.
func (s *session) withKeeper(ctx context.Context, config string, partitions int, settings map[string]string, use func(*keeper) error) (err error) {
	dir, err := os.MkdirTemp(s.dir, Penstock)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	process, err := servers.StartPenstock(ctx, servers.PenstockOptions{Dir: dir, Shards: s.Shards, CPUs: s.serverCPUList(), Config: config})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, process.Kill()) }()
	cluster, err := load.Connect(process.Addr)
	if err != nil {
		return err
	}
	defer cluster.Close()
	all := map[string]string{maxBytesSetting: fmt.Sprint(1 << 50), "bufstream.archive.idle.max.ms": fmt.Sprint(time.Hour.Milliseconds())}
	maps.Copy(all, settings)
	backlog, err := cluster.CreateBacklog(ctx, backlogName, partitions, all)
	if err != nil {
		return err
	}
	return use(&keeper{&broker{label: penstockName, cluster: cluster, process: process}, backlog})
}

// extend adds to the backlog, and leaves nothing dirty.
func (k *keeper) extend(ctx context.Context, payloadBytes int64) (records int64, err error) {
	if records, err = k.backlog.Extend(ctx, payloadBytes); err != nil {
		return 0, err
	}
	return records, machine.Sync(k.process.Dir)
}

// flush archives all of the backlog, and waits for that.
func (k *keeper) flush(ctx context.Context) error {
	var status struct {
		LagOffsets int64 `json:"lag_offsets"`
	}
	if err := k.ask(ctx, http.MethodPost, "/archive/flush/"+backlogName, &status); err != nil || status.LagOffsets == 0 {
		return err
	}
	return fmt.Errorf("a flush left %d offsets", status.LagOffsets)
}

// ask decodes the admin listener's answer to a request.
func (k *keeper) ask(ctx context.Context, method, path string, answer any) error {
	body, err := request(ctx, method, "http://"+k.process.AdminAddr+path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}

// registerSchema gives the backlog the events' JSON Schema, in the built-in registry.
func (k *keeper) registerSchema(ctx context.Context) error {
	body, err := json.Marshal(map[string]string{"schemaType": "JSON", "schema": events.Schema})
	if err != nil {
		return err
	}
	url := "http://" + k.process.HTTPAddr + "/subjects/" + backlogName + "-value/versions"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	_, err = answerTo(req)
	return err
}

func (k *keeper) archiveDir() string { return filepath.Join(k.process.DataDir, "archive") }

// request is answerTo for a request without a body.
func request(ctx context.Context, method, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	return answerTo(req)
}

// answerTo returns the body of an answer, which must be a success.
func answerTo(req *http.Request) ([]byte, error) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", req.URL, resp.Status, body)
	}
	return body, nil
}

// freeWarmMemory frees all of the reserve, so that what a run writes or allocates lands on warm pages.
func (s *session) freeWarmMemory() error {
	return errors.Join(s.reserve.Fill(), s.reserve.Supply(s.MaxBytes))
}

func (s *session) timeFamily(pid int, records int64, work func() error) (Sample, error) {
	if err := s.freeWarmMemory(); err != nil {
		return Sample{}, err
	}
	return timeFamily(pid, records, work)
}

// timeFamily measures a process and the children that it has, while work gets through some records. The sample has their
// peak memory.
func timeFamily(pid int, records int64, work func() error) (Sample, error) {
	family, err := machine.FamilyOf(pid)
	if err != nil {
		return Sample{}, err
	}
	before, err := family.CPU()
	if err != nil {
		return Sample{}, err
	}
	var (
		peakBytes int64
		watching  errgroup.Group
	)
	done := make(chan struct{})
	watching.Go(func() error {
		for {
			bytes, err := family.AnonymousBytes()
			if peakBytes = max(peakBytes, bytes); err != nil {
				return err
			}
			select {
			case <-done:
				return nil
			case <-time.After(memoryInterval):
			}
		}
	})
	start := time.Now()
	err = work()
	seconds := time.Since(start).Seconds()
	close(done)
	after, cpuErr := family.CPU()
	if err := errors.Join(err, cpuErr, watching.Wait()); err != nil {
		return Sample{}, err
	}
	return newSample(records, seconds, (after - before).Seconds(), peakBytes), nil
}

func newSample(records int64, seconds, cpuSeconds float64, anonymousBytes int64) Sample {
	return Sample{
		WindowSeconds: seconds, RecordsPerSecond: float64(records) / seconds,
		RecordsPerCPUSecond: float64(records) / cpuSeconds, BrokerCores: cpuSeconds / seconds, AnonymousBytes: anonymousBytes,
	}
}
