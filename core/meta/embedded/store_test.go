package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/metatest"
)

func TestContract(t *testing.T) {
	metatest.Run(t, func(t *testing.T) metatest.Opener {
		dir := t.TempDir()
		return func() (meta.Store, error) { return Open(dir, 1) }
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
	_, err = store.Apply(change)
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
	expectRefusal(t, dir, 1, ErrNewerFormat, "its format is 2")
}

func TestDeletionWithNoRecordStillOpens(t *testing.T) {
	dir, id := t.TempDir(), meta.TopicID{7}
	store := withTopics(t, dir, 0)
	check(t, store.update(func(tx *bbolt.Tx) error { return put(tx.Bucket(deletedBucket), id[:], nil) }))
	check(t, store.Close())
	if got := withTopics(t, dir, 0).Snapshot().Deleted[id]; got == nil || got.ID != id || got.Name != "" {
		t.Errorf("the deleted topic is %+v", got)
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

func TestApplyWritesOnlyTheChange(t *testing.T) {
	store := withTopics(t, t.TempDir(), 10_000)
	before := store.db.Stats()
	_, err := store.Apply(meta.Change{Put: []*meta.Topic{store.Snapshot().Topics["orders-5000"]}})
	check(t, err)
	after := store.db.Stats()
	if pages := after.TxStats.GetPageCount() - before.TxStats.GetPageCount(); pages < 1 || pages > 8 {
		t.Errorf("changing one of 10,000 topics wrote %d pages", pages)
	}
}

func TestStoreRecoversWhenSpaceReturns(t *testing.T) {
	store := withTopics(t, t.TempDir(), 1)
	huge := meta.Change{Put: []*meta.Topic{{ID: meta.TopicID{2}, Name: "huge", Partitions: make([]meta.Partition, 200_000)}}}
	store.db.MaxSize = 1
	if _, err := store.Apply(huge); err == nil || len(store.Snapshot().Topics) != 1 {
		t.Fatalf("without space: %v and %d topics", err, len(store.Snapshot().Topics))
	}
	store.db.MaxSize = 0
	snapshot, err := store.Apply(huge)
	check(t, err)
	if len(snapshot.Topics) != 2 {
		t.Errorf("%d topics, want 2", len(snapshot.Topics))
	}
}
