package crashfs_test

import (
	"io/fs"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func TestGlitchCutsOneWriteShort(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "aaaa")
	glitch := d.Glitch(crashfs.Writes, d.Root(), 1, unix.ENOSPC)
	d.ok(write(file, "bbbb", 0))
	if glitch.Struck() {
		t.Fatal("the glitch struck a call that it was to spare")
	}
	written, err := file.WriteAt(sectors("cccc"), 0)
	d.fails(err, unix.ENOSPC)
	d.ok(write(file, "d", 0))
	if got := d.describe(d.Root()); got != "f=dcbb" || written != 2*sector || !glitch.Struck() {
		t.Fatalf("the disk has %q after a write of %d bytes; struck: %t", got, written, glitch.Struck())
	}
}

func TestSyncAfterAGlitchSucceedsAndSavesNothing(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "a")
	d.Glitch(crashfs.Syncs, d.Root(), 0, unix.EIO)
	d.ok(write(file, "b", 0))
	d.fails(file.Sync(), unix.EIO)
	d.ok(file.Sync())
	d.mayLeave(d.Snapshot(), "f=a", "f=b")
}

func TestFlippedBitsAreInEveryVersionOfTheirSector(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "aa")
	d.ok(write(file, "b", 0))
	before := d.Snapshot()
	for position := range int64(sector) {
		d.ok(d.Flip(d.path("f"), position, 'a'^'A'))
	}
	if got := d.describe(d.Root()); got != "f=Ba" {
		t.Fatalf("the disk has %q", got)
	}
	d.mayLeave(d.Snapshot(), "f=Aa", "f=Ba")
	d.mayLeave(before, "f=aa", "f=ba")
	d.fails(d.Flip(d.path("f"), 2*sector, 1), fs.ErrNotExist)
}
