package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs"
)

// blockingFS has no queue, so that a fixture can finish each write on the spot.
type blockingFS struct{ vfs.FS }

func (blockingFS) NewQueue(int) (vfs.Queue, error) { return nil, errors.ErrUnsupported }

// fixture writes groups of one entry each, whose NextOffset is the group's number.
type fixture struct {
	*Journal
	t       *testing.T
	dir     string
	files   int
	stream  Stream
	written int64
}

func (*fixture) WakeFD() int { return -1 }

func (*fixture) Background(work, done func()) {
	work()
	done()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, files int) *fixture {
	f := &fixture{t: t, dir: dir, files: files}
	pool := NewPool(blockingFS{vfs.OS}, dir, files, func(files int) error {
		f.files = files
		return nil
	})
	f.Journal = Open(pool, f, func(err error) { t.Error(err) })
	f.stream = f.Cut().Stream
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

const (
	groupBytes    = 25 * vfs.BlockBytes
	groupsPerFile = minFileBytes / groupBytes
	dataBytes     = groupBytes - 1000
)

func (f *fixture) write(groups int) {
	for range groups {
		entry := Entry{Log: 1, Segment: 2, NextOffset: f.written, Position: 3, MarksPosition: 4, Marks: []byte("marks")}
		space := f.Space(EntryHeaderBytes + dataBytes + len(entry.Marks))
		gap, _ := entry.Put(space, dataBytes)
		copy(gap, bytes.Repeat([]byte{byte(f.written)}, dataBytes))
		f.Keep(space)
		f.Submit()
		if done, err := f.Poll(); !done || err != nil {
			f.t.Fatalf("Poll gave %v, %v", done, err)
		}
		f.written++
	}
}

func (f *fixture) replay() (groups []int64, err error) {
	err = Replay(vfs.OS, f.dir, f.files, []Stream{f.stream}, func(e Entry) error {
		if e.Log != 1 || e.Segment != 2 || e.Position != 3 || e.MarksPosition != 4 || string(e.Marks) != "marks" ||
			!bytes.Equal(e.Data, bytes.Repeat([]byte{byte(e.NextOffset)}, dataBytes)) {
			f.t.Errorf("group %d came back changed", e.NextOffset)
		}
		groups = append(groups, e.NextOffset)
		return nil
	})
	return groups, err
}

func (f *fixture) expectGroups(from, to int64) {
	f.t.Helper()
	var want []int64
	for ; from < to; from++ {
		want = append(want, from)
	}
	if got, err := f.replay(); err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("replayed groups %v with error %v, want %v", got, err, want)
	}
}

func (f *fixture) damage(group, position int) {
	file, err := os.OpenFile(filePath(f.dir, group/groupsPerFile), os.O_WRONLY, 0)
	must(f.t, err)
	_, err = file.WriteAt([]byte("damage"), int64(group%groupsPerFile*groupBytes+position))
	must(f.t, errors.Join(err, file.Close()))
}

func TestFilesAreReusedAndRetiredGroupsStayAway(t *testing.T) {
	f := open(t, t.TempDir(), 0)
	for range 12 {
		f.write(7)
		f.expectGroups(int64(f.stream.Floor), f.written)
		cut := f.Cut()
		f.stream = cut.Stream
		f.Retire(cut)
	}
	if f.files > 3 || f.stream.Floor < 60 {
		t.Fatalf("%d files and floor %d after 84 groups with frequent checkpoints", f.files, f.stream.Floor)
	}
}

func TestJournalDoublesUnderLoad(t *testing.T) {
	f := open(t, t.TempDir(), 0)
	if f.write(2); f.totalBytes != minFileBytes {
		t.Fatalf("a quiet journal takes %d bytes", f.totalBytes)
	}
	if f.write(48); f.totalBytes != 8*minFileBytes {
		t.Fatalf("a journal that holds 5 MiB takes %d bytes", f.totalBytes)
	}
	f.expectGroups(0, 50)
}

func TestNewStreamIgnoresWhatItsFilesHeld(t *testing.T) {
	old := open(t, t.TempDir(), 0)
	old.write(15)
	f := open(t, old.dir, old.files)
	f.expectGroups(0, 0)
	f.write(3)
	f.expectGroups(0, 3)
}

func TestDamageIsATornTailOnlyInTheLastGroup(t *testing.T) {
	const groups = groupsPerFile + 3
	for _, group := range []int{0, 4, groupsPerFile - 1, groupsPerFile, groups - 2, groups - 1} {
		for _, position := range []int{10, 50_000} {
			f := open(t, t.TempDir(), 0)
			f.write(groups)
			f.damage(group, position)
			if group == groups-1 {
				f.expectGroups(0, groups-1)
			} else if _, err := f.replay(); !errors.Is(err, ErrCorrupt) {
				t.Errorf("damage at byte %d of group %d gave %v", position, group, err)
			}
		}
	}
}

func TestMissingFileIsAnError(t *testing.T) {
	f := open(t, t.TempDir(), 0)
	f.write(groupsPerFile + 1)
	must(t, os.Remove(filePath(f.dir, 1)))
	if _, err := f.replay(); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
}
