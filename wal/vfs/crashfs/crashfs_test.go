package crashfs_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const (
	sector = 512
	block  = vfs.BlockBytes
)

type disk struct {
	*crashfs.FS
	t *testing.T
}

func newDisk(t *testing.T) disk {
	t.Helper()
	fs, err := crashfs.New(t.TempDir())
	d := disk{fs, t}
	d.ok(err)
	return d
}

func (d disk) ok(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d disk) fails(err, want error) {
	d.t.Helper()
	if !errors.Is(err, want) {
		d.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (d disk) path(name string) string { return filepath.Join(d.Root(), name) }

// create makes a durable file of the given sectors.
func (d disk) create(name, letters string) vfs.File {
	d.t.Helper()
	file := d.open(name, vfs.Create)
	d.ok(write(file, letters, 0))
	d.ok(file.Sync())
	d.ok(d.SyncDir(filepath.Dir(d.path(name))))
	return file
}

func (d disk) open(name string, mode vfs.Mode) vfs.File {
	d.t.Helper()
	file, err := d.Open(d.path(name), mode)
	d.ok(err)
	d.t.Cleanup(func() { d.ok(file.Close()) })
	return file
}

func (d disk) mapFile(file vfs.File) vfs.Mapping {
	d.t.Helper()
	mapping, err := file.Map(1 << 20)
	d.ok(err)
	d.t.Cleanup(func() { d.ok(mapping.Close()) })
	return mapping
}

// sectors returns one sector for each letter, filled with it. A dot is zeros.
func sectors(letters string) []byte {
	data := vfs.AlignedBuffer(len(letters) * sector)
	for i, letter := range []byte(strings.ReplaceAll(letters, ".", "\x00")) {
		copy(data[i*sector:], bytes.Repeat([]byte{letter}, sector))
	}
	return data
}

func write(file vfs.File, letters string, offset int64) error {
	_, err := file.WriteAt(sectors(letters), offset)
	return err
}

// describe lists a directory as "name=letters ...".
func (d disk) describe(root string) string {
	d.t.Helper()
	entries, err := os.ReadDir(root)
	d.ok(err)
	var files []string
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(root, entry.Name()))
		d.ok(err)
		var letters []byte
		for piece := range slices.Chunk(data, sector) {
			if bytes.Count(piece, piece[:1]) != sector {
				d.t.Fatalf("%s has a sector that was never written: %q", entry.Name(), piece)
			}
			letters = append(letters, max(piece[0], '.'))
		}
		files = append(files, entry.Name()+"="+string(letters))
	}
	return strings.Join(files, " ")
}

func (d disk) afterPowerLoss(snapshot *crashfs.Snapshot, seed uint64) string {
	d.t.Helper()
	after, err := snapshot.AfterPowerLoss(d.t.TempDir(), seed)
	d.ok(err)
	return d.describe(after.Root())
}

// mayLeave checks that power loss leaves each of the given disks and no other.
func (d disk) mayLeave(snapshot *crashfs.Snapshot, want ...string) {
	d.t.Helper()
	seen := map[string]bool{}
	for seed := uint64(0); seed < 32 || len(seen) < len(want) && seed < 1000; seed++ {
		seen[d.afterPowerLoss(snapshot, seed)] = true
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		d.t.Fatalf("power loss leaves %q, want %q", got, want)
	}
}

func TestUnsyncedSectorsSurviveInAnyOrder(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "aa")
	d.ok(write(file, "bb", 0))
	before := d.Snapshot()
	d.ok(file.Sync())
	d.mayLeave(before, "f=aa", "f=ab", "f=ba", "f=bb")
	d.mayLeave(d.Snapshot(), "f=bb")
}

func TestOverwrittenSectorMayHoldAnyVersion(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "a")
	d.ok(write(file, "b", 0))
	d.ok(write(file, ".", 0))
	d.mayLeave(d.Snapshot(), "f=a", "f=b", "f=.")
}

func TestSizeAndBytesAreLostSeparately(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "a")
	d.ok(write(file, "b", sector))
	d.ok(file.Allocate(0, 3*sector))
	d.mayLeave(d.Snapshot(), "f=a", "f=a.", "f=ab", "f=a..", "f=ab.")
}

func TestErasedBytesReturnUntilSynced(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "ab")
	d.ok(file.Truncate(sector))
	d.ok(file.Allocate(sector, sector))
	d.mayLeave(d.Snapshot(), "f=a", "f=a.", "f=ab")
	d.ok(file.Sync())
	d.mayLeave(d.Snapshot(), "f=a.")
}

func TestStoresThroughMappingThatOutlivesItsFile(t *testing.T) {
	d := newDisk(t)
	other := d.create("f", "..")
	file, err := d.Open(d.path("f"), vfs.Existing)
	d.ok(err)
	mapping, err := file.Map(block)
	d.ok(err)
	d.ok(file.Close())
	copy(mapping.Bytes(), sectors("a"))
	d.mayLeave(d.Snapshot(), "f=..", "f=a.")
	d.ok(other.Sync())
	copy(mapping.Bytes()[sector:], sectors("b"))
	d.ok(mapping.Close())
	d.mayLeave(d.Snapshot(), "f=a.", "f=ab")
}

func TestSyncRangeCoversOnlyItsPages(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "")
	d.ok(write(file, "a.......b", 0))
	d.ok(file.SyncRange(block, 1))
	d.mayLeave(d.Snapshot(), "f=........b", "f=a.......b")
}

func TestSyncCoversNothingDoneAfterItBegan(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "..")
	mapping := d.mapFile(file)
	copy(mapping.Bytes(), sectors("a"))
	d.OnSync(func(crashfs.SyncPoint) {
		copy(mapping.Bytes()[sector:], sectors("b"))
		d.Snapshot()
	})
	d.ok(file.Sync())
	d.OnSync(func(crashfs.SyncPoint) { d.open("g", vfs.Create) })
	d.ok(d.SyncDir(d.Root()))
	d.mayLeave(d.Snapshot(), "f=a.", "f=ab", "f=a. g=", "f=ab g=")
}

func TestNamesNeedDirectorySync(t *testing.T) {
	d := newDisk(t)
	d.create("old", "a")
	d.ok(d.Remove(d.path("old")))
	file := d.open("new", vfs.Create)
	d.ok(write(file, "b", 0))
	d.ok(file.Sync())
	d.mayLeave(d.Snapshot(), "", "old=a", "new=b", "new=b old=a")
	d.ok(d.SyncDir(d.Root()))
	d.mayLeave(d.Snapshot(), "new=b")
}

func TestRenameIsAtomicAndSaysNothingOfBytes(t *testing.T) {
	d := newDisk(t)
	d.create("f", "a")
	d.ok(write(d.create("tmp", "."), "b", 0))
	d.ok(d.Rename(d.path("tmp"), d.path("f")))
	d.mayLeave(d.Snapshot(), "f=a tmp=.", "f=a tmp=b", "f=.", "f=b")
}

func TestDurableWriteTearsAtItsSyncPoint(t *testing.T) {
	d := newDisk(t)
	d.create("f", "........")
	file := d.open("f", vfs.WriteThrough)
	var during *crashfs.Snapshot
	d.OnSync(func(point crashfs.SyncPoint) {
		if want := (crashfs.SyncPoint{Number: 3, Kind: crashfs.DurableWrite, Path: d.path("f")}); point != want {
			t.Errorf("reached %v, want %v", point, want)
		}
		during = d.Snapshot()
	})
	d.ok(write(file, "a......b", 0))
	d.mayLeave(during, "f=........", "f=a.......", "f=.......b", "f=a......b")
	d.mayLeave(d.Snapshot(), "f=a......b")
	d.fails(write(file, "a", 0), unix.EINVAL)
	if got := d.SyncPoints(); got != 3 {
		t.Errorf("counted %d sync points, want 3", got)
	}
}

func TestSeedDecidesTheDisk(t *testing.T) {
	d := newDisk(t)
	for _, name := range []string{"f", "g", "h"} {
		d.ok(write(d.create(name, "a"), strings.Repeat("b", 40), 0))
	}
	for seed := range uint64(10) {
		if first, second := d.afterPowerLoss(d.Snapshot(), seed), d.afterPowerLoss(d.Snapshot(), seed); first != second {
			t.Fatalf("seed %d left %q, then %q", seed, first, second)
		}
	}
	if got := d.afterPowerLoss(d.Snapshot(), crashfs.LoseAll); got != "f=a g=a h=a" {
		t.Fatalf("LoseAll left %q", got)
	}
}

func TestKillKeepsEverythingAndSyncsNothing(t *testing.T) {
	d := newDisk(t)
	d.ok(write(d.create("f", "a"), "b", 0))
	d.open("g", vfs.Create)
	fs, err := d.Snapshot().AfterKill(t.TempDir())
	d.ok(err)
	after := disk{fs, t}
	if got := after.describe(after.Root()); got != "f=b g=" {
		t.Fatalf("the kill left %q", got)
	}
	after.mayLeave(after.Snapshot(), "f=a", "f=b", "f=a g=", "f=b g=")
	after.ok(after.open("f", vfs.Existing).Sync())
	after.mayLeave(after.Snapshot(), "f=b", "f=b g=")
	d.mayLeave(d.Snapshot(), "f=a", "f=b", "f=a g=", "f=b g=")
}

func TestFilesFoundAtTheStartAreDurable(t *testing.T) {
	root := t.TempDir()
	d := disk{t: t}
	d.ok(os.WriteFile(filepath.Join(root, "f"), sectors("a.b"), 0o600))
	var err error
	d.FS, err = crashfs.New(root)
	d.ok(err)
	d.ok(os.WriteFile(filepath.Join(root, "foreign"), nil, 0o600))
	d.mayLeave(d.Snapshot(), "f=a.b")
}

func TestIgnoredSyncsKeepNothing(t *testing.T) {
	d := newDisk(t)
	d.IgnoreSyncs()
	d.create("f", "a")
	d.mayLeave(d.Snapshot(), "", "f=", "f=.", "f=a")
}
