package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/metatest"
)

func TestContract(t *testing.T) {
	metatest.Run(t, func(t *testing.T) metatest.Opener {
		dir := t.TempDir()
		return func() (meta.Store, error) { return Open(dir, metatest.NodeID) }
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withTopics opens a new store in dir and gives it count topics.
func withTopics(t *testing.T, dir string, count int) *Store {
	t.Helper()
	store, err := Open(dir, 1)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	var change meta.Change
	for i := range count {
		id := meta.TopicID{1, byte(i >> 8), byte(i)}
		change.Put = append(change.Put, &meta.Topic{ID: id, Name: fmt.Sprint("orders-", i), Partitions: make([]meta.Partition, 3)})
	}
	_, err = metatest.Apply(t.Context(), store, change)
	check(t, err)
	return store
}

func expectRefusal(t *testing.T, dir string, nodeID int32, want error, text string) {
	t.Helper()
	_, err := Open(dir, nodeID)
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v, want %q with %q and the path", err, want, text)
	}
}

func TestFilesArePrivate(t *testing.T) {
	root := t.TempDir()
	withTopics(t, filepath.Join(root, "a", "b"), 0)
	var got []string
	check(t, filepath.Walk(filepath.Join(root, "a"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			got = append(got, fmt.Sprintf("%s %o", info.Name(), info.Mode().Perm()))
		}
		return err
	}))
	if want := "a 700, b 700, metadata.db 600"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestStoreInUseIsRefused(t *testing.T) {
	dir := t.TempDir()
	withTopics(t, dir, 0)
	expectRefusal(t, dir, 1, ErrLocked, "data_dir")
}

func TestAnotherNodeIsRefusedAndLeavesNoLock(t *testing.T) {
	dir := t.TempDir()
	check(t, withTopics(t, dir, 0).Close())
	expectRefusal(t, dir, 2, ErrWrongNode, "created with node_id 1, but node_id is now 2")
	withTopics(t, dir, 0)
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	store := withTopics(t, dir, 0)
	check(t, store.update(func(tx *bbolt.Tx) error { return writeNumber(tx, formatKey, formatVersion+1) }))
	check(t, store.Close())
	expectRefusal(t, dir, 1, ErrNewerFormat, "its format is 4")
}

func TestFormat1IsUpgraded(t *testing.T) {
	dir, live, deleted := t.TempDir(), meta.TopicID{6}, meta.TopicID{7}
	store := withTopics(t, dir, 0)
	check(t, store.db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(
			writeNumber(tx, formatKey, 1), tx.DeleteBucket(runsBucket), tx.DeleteBucket(entriesBucket), tx.Bucket(storeBucket).Delete(sequenceKey),
			put(tx.Bucket(topicsBucket), live[:], []byte(`{"name":"orders","epochs":[4,9],"settings":{"retention.ms":"5"}}`)),
			put(tx.Bucket(deletedBucket), deleted[:], nil))
	}))
	check(t, store.Close())
	want := &meta.Topic{ID: live, Name: "orders", Settings: map[string]string{"retention.ms": "5"}, Partitions: []meta.Partition{
		{Epoch: 4, Owner: 1, Holder: 1, ServedEpoch: 4, Target: meta.NoNode},
		{Epoch: 9, Owner: 1, Holder: 1, ServedEpoch: 9, Target: meta.NoNode},
	}}
	for range 2 {
		store = withTopics(t, dir, 0)
		if got := store.Snapshot().Topics["orders"]; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if got := store.Snapshot().Deleted[deleted]; got == nil || got.ID != deleted || got.Name != "" {
			t.Errorf("the deleted topic is %+v", got)
		}
		check(t, store.Close())
	}
}

func TestFormat2IsUpgraded(t *testing.T) {
	dir := t.TempDir()
	store := withTopics(t, dir, 3)
	version := store.Version()
	check(t, store.db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(writeNumber(tx, formatKey, 2), tx.DeleteBucket(entriesBucket))
	}))
	check(t, store.Close())
	store, err := Open(dir, 1)
	check(t, err)
	defer store.Close()
	if got := store.Version(); got != version {
		t.Errorf("the version is %v, want %v", got, version)
	}
	got, err := metatest.Apply(t.Context(), store, meta.Change{Entries: map[string]string{"a": "1"}})
	check(t, err)
	if len(got.Topics) != 3 || got.Entries.Get("a") != "1" {
		t.Errorf("got %+v", got)
	}
}

func TestCreateMakesAStoreOfAnImageOnce(t *testing.T) {
	original := withTopics(t, t.TempDir(), 3)
	_, err := metatest.Apply(t.Context(), original, meta.Change{
		Delete: []meta.TopicID{{1}}, Defaults: map[meta.Scope]map[string]string{meta.AllBrokers: {"retention.ms": "5"}},
		Entries: map[string]string{"a/b": "1"},
	})
	check(t, err)
	_, err = original.ReserveProducerIDs(t.Context(), 70)
	check(t, err)

	dir := filepath.Join(t.TempDir(), "meta")
	expectExists(t, dir, false)
	check(t, Create(dir, 1, original.Image()))
	expectExists(t, dir, true)
	if err := Create(dir, 1, meta.Image{ClusterID: "other"}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again: %v", err)
	}
	created := withTopics(t, dir, 0)
	if !reflect.DeepEqual(created.Snapshot(), original.Snapshot()) || created.Image().NextProducerID != 70 {
		t.Errorf("got %+v, want %+v", created.Image(), original.Image())
	}
}

func expectExists(t *testing.T, dir string, want bool) {
	t.Helper()
	if got, err := Exists(dir); got != want || err != nil {
		t.Errorf("exists: %t, %v", got, err)
	}
}

func TestRetiredDirectoryIsRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, Retire(dir))
	check(t, withTopics(t, dir, 1).Close())
	for range 2 {
		check(t, Retire(dir))
		expectExists(t, dir, false)
		expectRefusal(t, dir, 1, ErrRetired, "etcd")
	}
}

func TestOldCopyNeverDescendsFromLaterVersions(t *testing.T) {
	dir, copyDir := t.TempDir(), t.TempDir()
	store := withTopics(t, dir, 1)
	shared := store.Version()
	check(t, store.Close())
	check(t, os.CopyFS(copyDir, os.DirFS(dir)))
	store = withTopics(t, dir, 2)
	later := store.Version()

	oldCopy := withTopics(t, copyDir, 0)
	for range 3 { // its sequence number is first lower, then equal, then higher
		for _, c := range []struct {
			store   *Store
			version meta.Version
			want    bool
		}{{store, shared, true}, {store, later, true}, {oldCopy, shared, true}, {oldCopy, later, false}} {
			if got, err := c.store.DescendsFrom(c.version); got != c.want || err != nil {
				t.Errorf("%v descends from %v: %t, %v", c.store.Version(), c.version, got, err)
			}
		}
		_, err := oldCopy.ReserveProducerIDs(t.Context(), 1)
		check(t, err)
	}
}

func TestDamageIsNeverTakenForAnEmptyStore(t *testing.T) {
	headerBytes := 2 * os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":      func([]byte) []byte { return nil },
		"zeroed":       func(file []byte) []byte { return make([]byte, len(file)) },
		"pages zeroed": func(file []byte) []byte { clear(file[headerBytes:]); return file },
		"cut short":    func(file []byte) []byte { return file[:headerBytes] },
		"a bit flipped": func(file []byte) []byte {
			return bytes.ReplaceAll(file, []byte("orders-77"), []byte("Orders-77"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, withTopics(t, dir, 100).Close())
			path := filepath.Join(dir, FileName)
			file, err := os.ReadFile(path)
			check(t, err)
			check(t, os.WriteFile(path, damage(file), 0o600))
			expectRefusal(t, dir, 1, ErrCorrupt, "damaged")
		})
	}
}

func TestUpdateWritesOnlyTheChange(t *testing.T) {
	store := withTopics(t, t.TempDir(), 10_000)
	before := store.db.Stats()
	_, err := metatest.Apply(t.Context(), store, meta.Change{Put: []*meta.Topic{store.Snapshot().Topics["orders-5000"]}})
	check(t, err)
	after := store.db.Stats()
	if pages := after.TxStats.GetPageCount() - before.TxStats.GetPageCount(); pages < 1 || pages > 8 {
		t.Errorf("changing one of 10,000 topics wrote %d pages", pages)
	}
}

func TestStoreRecoversWhenSpaceReturns(t *testing.T) {
	store := withTopics(t, t.TempDir(), 1)
	huge := meta.Change{Put: []*meta.Topic{{ID: meta.TopicID{2}, Name: strings.Repeat("huge", 100_000), Partitions: make([]meta.Partition, 1)}}}
	store.db.MaxSize = 1
	if _, err := metatest.Apply(t.Context(), store, huge); err == nil || len(store.Snapshot().Topics) != 1 {
		t.Fatalf("without space: %v and %d topics", err, len(store.Snapshot().Topics))
	}
	store.db.MaxSize = 0
	snapshot, err := metatest.Apply(t.Context(), store, huge)
	check(t, err)
	if len(snapshot.Topics) != 2 {
		t.Errorf("%d topics, want 2", len(snapshot.Topics))
	}
}
