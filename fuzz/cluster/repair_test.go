package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
)

const wounded = "events"

// unpruned keeps every segment on the disk, where a test can damage it.
var unpruned = settings{"storage.local_retention.time_minutes": "60"}

// newSingle starts one broker whose only partition has the offsets up to 150, each in a batch of its own.
func newSingle(t *testing.T, durable, buffered bool, changes settings) *rig {
	opts := oneBroker(t)
	if opts.NoBuffer = !buffered; !durable {
		opts.Store = &servers.ObjectStore{}
	}
	r := newRig(t, opts, changes)
	r.createTopic(wounded, 1, nil)
	r.produceSingly(0, 0, 150)
	return r
}

func (r *rig) produceSingly(partition int32, from, to int64) {
	r.t.Helper()
	client := r.client(kgo.ProducerLinger(0))
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for offset := from; offset < to; offset++ {
		record, err := client.ProduceSync(ctx, &kgo.Record{Topic: wounded, Partition: partition, Value: numbered(offset)}).First()
		if r.must(err); record.Offset != offset {
			r.t.Fatalf("the partition goes on at offset %d, want %d", record.Offset, offset)
		}
	}
}

// segmentFiles are those of a broker's first drive.
func (r *rig) segmentFiles(broker int, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.Brokers[broker].DataDir, "wal", "segments", pattern))
	r.must(err)
	return paths
}

// spoil changes a byte of some text, in the first of the files that has it.
func (r *rig) spoil(paths []string, text []byte) (path string) {
	r.t.Helper()
	for _, path := range paths {
		data, err := os.ReadFile(path)
		r.must(err)
		if at := bytes.Index(data, text); at >= 0 {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			r.must(err)
			_, err = file.WriteAt([]byte("!"), int64(at))
			r.must(err)
			r.must(file.Close())
			return path
		}
	}
	r.t.Fatalf("none of %q has %q", paths, text)
	return ""
}

func (r *rig) damage(offset int64) (path string) {
	return r.spoil(r.segmentFiles(0, "[0-9a-f]*.log"), numbered(offset))
}

// stumble empties the first segment under a fetch. A changed byte in the page cache would be served unchecked.
func (r *rig) stumble(partition int32) {
	r.t.Helper()
	r.must(os.Truncate(r.damage(0), 0))
	_, err := fetchAt(r.Brokers[0].Addr, wounded, partition, 0)
	r.expectRetriable("a fetch from a segment that has lost its bytes", err)
}

// run expects a command to succeed or fail, and to print some texts. It is aimed at the first broker.
func (r *rig) run(succeeds bool, command string, want ...string) {
	r.t.Helper()
	args := strings.Fields(command)
	if broker := r.Brokers[0]; args[0] == "cluster" {
		args = append(args, "--admin-addr", broker.AdminAddr)
	} else if !strings.HasSuffix(command, ".log") {
		args = append(args, "--config", broker.ConfigPath(), "--data-dir", broker.DataDir)
	}
	printed, err := r.penstock(args...)
	if (err == nil) != succeeds || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(printed, text) }) {
		r.t.Fatalf("penstock %s: %v; want success %t and %q in:\n%s", command, err, succeeds, want, printed)
	}
}

// expectAllBut checks that the partition has the offsets below end, except those that are lost.
func (r *rig) expectAllBut(end int64, lost ...int64) {
	r.t.Helper()
	consumer := r.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{wounded: {0: kgo.NewOffset().AtStart()}}))
	defer consumer.PurgeTopicsFromClient(wounded)
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for next := int64(0); next < end; {
		fetches := consumer.PollFetches(ctx)
		r.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			for slices.Contains(lost, next) {
				next++
			}
			if record.Offset != next || !bytes.Equal(record.Value, numbered(next)) {
				r.t.Fatalf("got %q at offset %d, want the record of offset %d", record.Value, record.Offset, next)
			}
			next++
		}
	}
}

func (r *rig) awaitOffline(reason string) {
	r.t.Helper()
	r.awaitStatus(0, "a partition to be offline because "+reason, func(s cluster.Status) bool {
		return len(s.Offline) == 1 && strings.Contains(s.Offline[0].Reason, reason)
	})
}

func TestDamageThatOnlyVerifyFindsIsRepairedFromTheStoreAndValkey(t *testing.T) {
	t.Parallel()
	r := newSingle(t, true, true, unpruned)
	r.flush(wounded, 0)
	r.produceSingly(0, 150, 160)
	r.run(true, "wal verify", "a broker is using it", "160 intact batches", "No damage")
	r.run(true, "cluster repair --all", "1 intact, 0 rebuilt")

	path := r.damage(20)
	r.damage(155)
	r.run(false, "wal verify", "topic events, partition 0", path, "(offsets 20 to 20)", "(offsets 155 to 155)", "penstock cluster repair events 0")
	r.run(true, "cluster repair events 0", "1 rebuilt without loss")
	r.produceSingly(0, 160, 165)
	r.expectNumbered(wounded, 0, 0, 165)
	r.run(true, "wal verify", "set aside", "No damage")
	r.run(false, "wal dump --from 19 --to 21 "+filepath.Join(filepath.Dir(path), "aside."+filepath.Base(path)), "offsets=19-19", "DAMAGE", "offsets=21-21")
}

func TestDamageFoundWhileServingNamesItsRemedy(t *testing.T) {
	t.Parallel()
	r := newSingle(t, true, false, unpruned)
	r.flush(wounded, 0)
	r.produceSingly(0, 150, 160) // only the damaged log has these
	r.stumble(0)
	r.awaitOffline("run penstock cluster repair events 0")
	r.run(true, "cluster repair events 0", "1 rebuilt without loss")
	r.expectNumbered(wounded, 0, 0, 160)
}

func TestInLocalModeALossKeepsEveryIntactRecordAndReusesNoOffset(t *testing.T) {
	t.Parallel()
	r := newSingle(t, false, false, unpruned)
	r.must(r.Brokers[0].Stop())
	r.damage(30)
	r.damage(31)
	r.damage(149)
	r.run(false, "wal verify --json", `"damaged": true`, `"start": 149`)
	for range 2 {
		r.restart(0)
		r.awaitOffline("offsets 30 to 31 and 149 to 149 would be lost")
	}
	r.run(false, "cluster repair events", "offsets 30 to 31 and 149 to 149 would be lost", "accept-loss")
	r.run(true, "cluster accept-loss events 0 --yes", "offsets 30 to 31 and 149 to 149")
	r.produceSingly(0, 150, 155)
	r.expectAllBut(155, 30, 31, 149)

	r.kill(0)
	r.run(true, "wal verify", "No damage")
	r.run(true, "wal dump events 0 --from 29 --to 32 --records", "offsets=30-31 count=0", fmt.Sprintf("value=%q", numbered(32)))
	r.restart(0)
	r.expectAllBut(155, 30, 31, 149)
}

func TestInLocalModeValkeyCompletesALogThatIsDamagedAtStart(t *testing.T) {
	t.Parallel()
	r := newSingle(t, false, true, unpruned)
	r.must(r.Brokers[0].Stop())
	r.damage(149)
	r.restart(0)
	r.produceSingly(0, 150, 155)
	r.expectNumbered(wounded, 0, 0, 155)
	if len(r.segmentFiles(0, "aside.*.log")) == 0 {
		t.Error("the damaged files were not kept")
	}
}

func TestAGroupsOffsetsOutliveTheLossOfAnEarlierCommit(t *testing.T) {
	t.Parallel()
	r := newSingle(t, false, false, unpruned)
	r.commit("readers", wounded, 10)
	r.commit("readers", wounded, 20)
	r.must(r.Brokers[0].Stop())
	r.spoil(r.segmentFiles(0, "*.log"), []byte("readers"))
	r.restart(0)
	r.run(false, "cluster repair --all", "__consumer_offsets", "would be lost")
	r.run(true, "cluster accept-loss --all --yes")
	r.expectCommitted("readers", wounded, 20)
}

func TestADamagedJournalIsSalvaged(t *testing.T) {
	t.Parallel()
	r := newSingle(t, false, false, settings{"storage.wal.rotation.max_bytes": "16777216"}) // so that no checkpoint is due
	r.run(false, "wal salvage", "stop it first")
	r.kill(0)
	r.run(true, "wal verify", "No damage")
	journals, err := filepath.Glob(filepath.Join(r.Brokers[0].DataDir, "wal", "journal-*"))
	r.must(err)
	r.spoil(journals, numbered(148))
	r.run(false, "wal verify", "no intact group starts here", "penstock wal salvage")
	r.run(true, "wal salvage", "set aside")
	r.restart(0)
	r.awaitOffline("any records from offset 150 on would be lost")
	r.run(true, "cluster accept-loss --all --yes")
	r.expectNumbered(wounded, 0, 0, 150)
}

func TestADriveIsLostAndComesBackTooLate(t *testing.T) {
	t.Parallel()
	first, second := filepath.Join(t.TempDir(), "wal"), filepath.Join(t.TempDir(), "wal")
	drives := func(paths ...string) settings {
		return settings{"storage.local_wal_root": "[" + strings.Join(paths, ",") + "]"}
	}
	r := newSingle(t, true, false, drives(first))
	restartWith := func(paths ...string) {
		r.Options.Config = brisk(false, drives(paths...))
		r.must(r.Reconfigure(0))
		r.restart(0)
	}
	r.flush(wounded, 0)
	r.produceSingly(0, 150, 160)

	restartWith(second)
	r.run(false, "wal verify", "its log is in none of the WAL directories")
	r.awaitOffline("any records from offset 150 on would be lost, and their offsets used again")
	r.run(true, "cluster accept-loss events --yes")
	r.produceSingly(0, 150, 153)

	restartWith(first, second)
	r.awaitOffline("a log in both")
	r.run(true, "cluster accept-loss events --yes", "from offset 153 on")
	r.expectNumbered(wounded, 0, 0, 153)
}

func TestInAClusterAnotherBrokerTakesOverADamagedLog(t *testing.T) {
	t.Parallel()
	opts := oneBroker(t)
	opts.Brokers, opts.NoEtcd = 2, false
	r := newRig(t, opts, settings{"cluster.session_timeout_ms": steady["cluster.session_timeout_ms"]})
	r.createTopic(wounded, 2, nil)
	r.awaitShared(0, 1)
	partition := r.ledBy(0, wounded)[0]
	r.produceSingly(partition, 0, 20)
	r.damage(5)
	r.run(false, "wal verify", fmt.Sprintf("topic events, partition %d", partition))
	r.run(false, fmt.Sprint("cluster repair events ", 1-partition), "broker 2 owns that partition")
	r.stumble(partition)
	r.await("the damaged files to be set aside", func(context.Context) error {
		if len(r.segmentFiles(0, "aside.*.log")) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	r.expectNumbered(wounded, partition, 0, 20)
}
