package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/fuzz/cluster/history"
	"github.com/penstock-io/penstock/tools/tiers"
)

func TestThreeBrokersCommitToOneTableThroughAKill(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(settings{
		"bufstream.archive.kind":                  "ICEBERG",
		"bufstream.archive.iceberg.catalog":       "local",
		"bufstream.archive.iceberg.table":         "lake." + loadTopic,
		"bufstream.archive.complete.delay.max.ms": "1000",
	})
	r.awaitShared(0, 1, 2)
	r.flush(loadTopic, 1) // the table has rows from the broker that is lost
	l.awaitOperations(500)
	l.takeLongestWait()
	r.destroy(1)
	l.resumes("kill -9 amid Iceberg commits")
	l.awaitOperations(300)
	r.restart(1)
	r.awaitShared(0, 1, 2)
	want := l.check().Final

	r.flush(loadTopic, 0, 1, 2)
	var rows []history.Seen
	for _, record := range tiers.TableRecords(t, r.Brokers[0], r.Store, loadTopic) {
		id, err := idOf(record.Value)
		r.must(err)
		rows = append(rows, history.Seen{Partition: record.Partition, Offset: record.Offset, ID: id})
	}
	for _, records := range [][]history.Seen{rows, want} {
		slices.SortFunc(records, func(a, b history.Seen) int {
			return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
		})
	}
	same := 0
	for same < min(len(rows), len(want)) && rows[same] == want[same] {
		same++
	}
	if !slices.Equal(rows, want) {
		t.Errorf("the table has %d rows for %d records; they part at %+v and %+v",
			len(rows), len(want), rows[same:min(same+1, len(rows))], want[same:min(same+1, len(want))])
	}
}

func TestADeletedTopicLeavesNothingAnywhere(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	var ids []kadm.TopicID
	for _, kind := range []string{"FLAT", "PARQUET"} {
		ids = append(ids, r.createTopic(kind, 3, settings{"bufstream.archive.kind": kind}))
		for partition := range int32(3) {
			r.produceNumbered(kind, partition, 0, 200)
		}
		r.flush(kind, 0, 1, 2)
		for partition := range int32(3) {
			r.produceNumbered(kind, partition, 200, 210)
		}
	}
	r.awaitShared(0, 1, 2)
	for place, traces := range r.traces(ids) {
		if len(traces) == 0 {
			t.Fatalf("%s shows no sign of the topics even now", place)
		}
	}

	// One broker misses the deletion.
	r.kill(2)
	r.awaitShared(0, 1)
	r.deleteTopic("FLAT")
	r.deleteTopic("PARQUET")
	r.restart(2)
	r.await("the topics' traces to go", func(context.Context) (err error) {
		for place, traces := range r.traces(ids) {
			if len(traces) > 0 {
				err = errors.Join(err, fmt.Errorf("%s has %q", place, traces))
			}
		}
		return err
	})

	r.createTopic("FLAT", 3, nil)
	r.expectNumbered("FLAT", 0, 0, 0)
}

// traces lists the names that have one of the ids in them, for each place that keeps records.
func (r *rig) traces(ids []kadm.TopicID) map[string][]string {
	r.t.Helper()
	reply, err := r.Valkey.Do(r.t.Context(), r.Valkey.Primary(), "KEYS", "*")
	r.must(err)
	keys, err := reply.AsStrSlice()
	r.must(err)
	places := map[string][]string{"Valkey": keys, "the store": pathsBelow(r.Store.Durable.Root, false)}
	for i, broker := range r.Brokers {
		places[fmt.Sprintf("broker %d's disk", i+1)] = pathsBelow(broker.DataDir, true)
	}
	for place, names := range places {
		places[place] = slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(ids, func(id kadm.TopicID) bool { return strings.Contains(name, fmt.Sprintf("%x", id[:])) })
		})
	}
	return places
}

// pathsBelow passes over what is deleted as it looks.
func pathsBelow(root string, directoriesToo bool) (paths []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (directoriesToo || !entry.IsDir()) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
