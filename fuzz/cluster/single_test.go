package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/tools/servers"
)

// loseWAL kills a broker, and starts it again with its metadata and nothing else.
func (r *rig) loseWAL(broker int) {
	r.t.Helper()
	r.kill(broker)
	wal := filepath.Join(r.Brokers[broker].DataDir, "wal")
	_, err := os.Stat(wal)
	r.must(errors.Join(err, os.RemoveAll(wal)))
	r.restart(broker)
}

// restore brings back a single broker whose data directory is gone.
func (r *rig) restore() {
	r.t.Helper()
	broker := r.Brokers[0]
	_, err := r.penstock("restore", "--config", broker.ConfigPath(), "--data-dir", broker.DataDir)
	r.must(err)
	r.restart(0)
}

// setDiskAside kills a single broker and moves its data. It returns the Dir in which to start that again.
func (r *rig) setDiskAside() (dir string) {
	r.t.Helper()
	r.kill(0)
	dir = filepath.Join(r.Options.Dir, "original")
	r.must(os.Mkdir(dir, 0o750))
	r.must(os.Rename(r.Brokers[0].DataDir, filepath.Join(dir, "data")))
	return dir
}

func (r *rig) commit(group, topic string, offset int64) {
	r.t.Helper()
	client := r.client()
	r.await("a commit", func(ctx context.Context) error { return commitOffset(ctx, client, group, topic, offset) })
}

func (r *rig) expectCommitted(group, topic string, want int64) {
	r.t.Helper()
	client, got := r.client(), int64(0)
	r.await("a committed offset", func(ctx context.Context) (err error) {
		got, err = committedOffset(ctx, client, group, topic)
		return err
	})
	if got != want {
		r.t.Fatalf("group %s is at %d in %s, want %d", group, got, topic, want)
	}
}

func TestASingleBrokerOutlivesItsWALAndThenItsDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneBroker(t), nil)
	l := r.startLoad(nil)
	l.awaitOperations(600)
	r.loseWAL(0)
	l.resumes("the loss of the WAL")

	original := r.setDiskAside()
	r.restore()
	l.resumes("the loss of the disk, and a restore")
	r.createTopic("later", 1, nil)
	r.produceNumbered("later", 0, 0, 100)

	// The original may be refused. If it runs, it may acknowledge nothing that is not kept.
	if stranger, err := r.startStranger(original, r.Config(0)); err == nil {
		l.intrude(stranger.Addr)()
		l.resumes("the original's return")
		r.must(stranger.Kill())
	}
	r.destroy(0)
	r.restore()
	l.resumes("a second restore")
	r.expectNumbered("later", 0, 0, 100)
	l.check()
}

func TestWithoutValkeyARestoreBringsBackWhatWasExported(t *testing.T) {
	t.Parallel()
	opts := oneBroker(t)
	opts.NoBuffer = true
	r := newRig(t, opts, nil)
	r.createTopic("events", 2, settings{"retention.ms": "123456789"})
	r.produceNumbered("events", 0, 0, 200)
	r.commit("readers", "events", 150)
	r.flush("events", 0)
	r.flush("__consumer_offsets", 0)
	r.produceNumbered("events", 0, 200, 210)

	original := r.setDiskAside()
	r.restore()
	r.expectNumbered("events", 0, 0, 200)
	r.expectNumbered("events", 1, 0, 0)
	r.expectCommitted("readers", "events", 150)
	r.expectSetting("events", "retention.ms", "123456789")
	r.createTopic("later", 1, nil)
	r.produceNumbered("later", 0, 0, 100)

	// The original has its own records from offset 200 on, and is made to try to export them.
	if stranger, err := r.startStranger(original, r.Config(0)); err == nil {
		_, _ = produceAt(stranger.Addr, "events", 0, encodeBatch(noProducerID, 0, []byte("from the original")))
		_, _ = r.penstock("archive", "flush", "events", "--admin-addr", stranger.AdminAddr)
		r.must(stranger.Stop())
	}
	r.produceNumbered("events", 0, 200, 300)
	r.flush("events", 0)
	r.flush("later", 0)
	r.destroy(0)
	r.restore()
	r.expectNumbered("events", 0, 0, 300)
	r.expectNumbered("later", 0, 0, 100)
}

func (r *rig) expectSetting(topic, key, want string) {
	r.t.Helper()
	admin := r.admin()
	r.await(fmt.Sprintf("%s to have %s=%s", topic, key, want), func(ctx context.Context) error {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		if err == nil && !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == want }) {
			err = errors.Join(errors.New("it does not"), described[0].Err)
		}
		return err
	})
}

func TestASingleBrokersDataStartsACluster(t *testing.T) {
	t.Parallel()
	opts := threeBrokers(t)
	opts.Brokers = 0
	r := newRig(t, opts, nil)
	clustered, store := r.Options, r.Store
	r.Options.NoEtcd, r.Options.NoBuffer, r.Options.Config, r.Store = true, true, brisk(false, nil), servers.ObjectStore{}
	r.addBroker()

	r.createTopic("idle", 2, settings{"retention.ms": "123456789"})
	r.produceNumbered("idle", 0, 0, 200)
	r.commit("readers", "idle", 150)
	r.createTopic("expired", 1, settings{"retention.ms": "1"})
	r.produceNumbered("expired", 0, 0, 100)
	r.awaitStart("expired", 100)
	first := r.Brokers[0]
	l := r.startLoad(nil)
	l.awaitOperations(500)

	r.must(first.Stop())
	r.Options, r.Store = clustered, store
	r.must(r.Reconfigure(0))
	r.restart(0)
	l.resumes("a restart as a cluster")
	l.addBroker()
	l.addBroker()
	r.awaitShared(0, 1, 2)
	l.awaitProgress() // by which each client has heard of the new brokers
	l.takeLongestWait()
	r.destroy(0)
	l.resumes("the first member's loss")

	r.expectNumbered("idle", 0, 0, 200)
	r.expectNumbered("idle", 1, 0, 0)
	r.expectCommitted("readers", "idle", 150)
	r.expectSetting("idle", "retention.ms", "123456789")
	r.expectNumbered("expired", 0, 100, 100)
	r.produceNumbered("expired", 0, 100, 101)
	l.check()
}

func (r *rig) awaitStart(topic string, offset int64) {
	r.t.Helper()
	admin := r.admin()
	r.await("retention", func(ctx context.Context) error {
		starts, err := admin.ListStartOffsets(ctx, topic)
		if start := starts[topic][0]; err == nil && start.Offset != offset {
			err = fmt.Errorf("%s starts at %d", topic, start.Offset)
		}
		return err
	})
}
