package tiers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/azure"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/archive/objstore/gcs"
	"github.com/penstock-io/penstock/archive/objstore/s3"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	// Patience bounds a wait that soon ends unless the broker is wrong. The pool gets little of a busy machine.
	Patience     = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
	pruneAtOnce  = "time_minutes: 0"
)

// Options says how to run a broker. The zero value is local mode, with segments pruned as soon as they may be.
type Options struct {
	Store *servers.ObjectStore
	// Route, if there is one, is Store as the broker reaches it.
	Route *servers.ObjectStore
	// LocalRetention has keys of storage.local_retention, and More has further top-level keys.
	LocalRetention, More string
}

func (o Options) yaml() string {
	text := "kafka: {retention_check_interval_ms: 50}\nstorage:\n"
	if store := cmp.Or(o.Route, o.Store); store != nil {
		text += store.YAML()
	}
	return text + fmt.Sprintf("  local_retention: {%s, check_interval_minutes: 0.002}\n%s\n", cmp.Or(o.LocalRetention, pruneAtOnce), o.More)
}

// Broker is a running broker, with a client and a way of its own to the store.
type Broker struct {
	*servers.Process
	Store objstore.Store
	Admin *kadm.Client

	client  *kgo.Client
	durable bool
}

// Start runs a broker in dir.
func Start(ctx context.Context, dir string, opts Options) (*Broker, error) {
	process, err := servers.StartPenstock(ctx, servers.PenstockOptions{Dir: dir, Shards: 2, Config: opts.yaml()})
	if err != nil {
		return nil, err
	}
	b := &Broker{Process: process, durable: opts.Store != nil}
	if b.Store, err = b.openStore(opts.Store); err == nil {
		b.client, err = b.newClient()
	}
	if err != nil {
		return nil, errors.Join(err, process.Kill())
	}
	b.Admin = kadm.NewClient(b.client)
	return b, nil
}

// Close stops the broker, which must exit cleanly.
func (b *Broker) Close() error {
	b.client.Close()
	return b.Stop()
}

func (b *Broker) openStore(place *servers.ObjectStore) (objstore.Store, error) {
	if place == nil {
		return fs.Open(filepath.Join(b.DataDir, "archive"))
	}
	switch d := place.Durable; d.Backend {
	case config.BackendS3:
		return s3.Open(d)
	case config.BackendGCS:
		return gcs.Open(d)
	case config.BackendAzure:
		return azure.Open(d)
	default:
		return fs.Open(d.Root)
	}
}

func (b *Broker) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts,
		kgo.SeedBrokers(b.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(pollInterval), kgo.RetryBackoffFn(func(int) time.Duration { return pollInterval }),
	)...)
}

// Request replaces a connection that a restart has closed, but leaves every error in an answer to its caller.
func (b *Broker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return b.client.SeedBrokers()[0].RetriableRequest(ctx, request)
}

// call returns the body of the admin listener's answer, which is in the error unless the status is 200.
func (b *Broker) call(method, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+b.AdminAddr+path, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return body, err
}

func get[Answer any](b *Broker, path string) (answer Answer, err error) {
	body, err := b.call(http.MethodGet, path)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}

var poolStarted = regexp.MustCompile(`archive pool started.* pid=(\d+)`)

// PoolPID returns the process id of the archive pool that the broker started last.
func (b *Broker) PoolPID() (int, error) {
	log, err := os.ReadFile(filepath.Join(b.Dir, "server.log"))
	if err != nil {
		return 0, err
	}
	starts := poolStarted.FindAllSubmatch(log, -1)
	if len(starts) == 0 {
		return 0, errors.New("the broker has started no archive pool")
	}
	return strconv.Atoi(string(starts[len(starts)-1][1]))
}
