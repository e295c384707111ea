package crashfs_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func TestFullDiskRefusesOnlyGrowth(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "aaaaaaaa")
	d.create("spare", "")
	d.SetCapacity(d.UsedBytes() + block)
	d.fails(file.Allocate(block, 2*block), unix.ENOSPC)
	written, err := file.WriteAt(make([]byte, 2*block), block)
	d.fails(err, unix.ENOSPC)
	if written != block {
		t.Fatalf("wrote %d bytes, want the %d that fit", written, block)
	}
	_, err = d.Open(d.path("g"), vfs.Create)
	d.fails(err, unix.ENOSPC)
	d.ok(write(file, "b", 0))

	d.ok(d.Remove(d.path("spare")))
	d.ok(file.Allocate(2*block, block))
	d.fails(file.Allocate(3*block, block), unix.ENOSPC)
	d.SetCapacity(crashfs.Unlimited)
	d.ok(file.Allocate(3*block, block))
}

func TestFailureStaysBelowItsPath(t *testing.T) {
	d := newDisk(t)
	d.ok(d.MkdirAll(d.path("drive1")))
	d.ok(d.MkdirAll(d.path("drive10")))
	bad, good := d.create("drive1/f", "a"), d.create("drive10/f", "a")
	repair := d.Fail(crashfs.Reads|crashfs.Writes|crashfs.Syncs, d.path("drive1"))
	for file, want := range map[vfs.File]error{bad: unix.EIO, good: nil} {
		_, err := file.ReadAt(make([]byte, 1), 0)
		d.fails(err, want)
		d.fails(write(file, "b", 0), want)
		d.fails(file.Allocate(0, block), want)
		d.fails(file.Sync(), want)
	}
	d.fails(d.Remove(d.path("drive1/f")), unix.EIO)
	d.fails(d.SyncDir(d.path("drive1")), unix.EIO)
	repair()
	d.ok(write(bad, "b", 0))
}

func TestRetriedSyncDoesNotSaveWhatFailed(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "a")
	d.ok(write(file, "b", 0))
	repair := d.Fail(crashfs.Syncs, d.Root())
	d.fails(file.Sync(), unix.EIO)
	repair()
	d.ok(file.Sync())
	d.mayLeave(d.Snapshot(), "f=a", "f=b")
	d.ok(write(file, "b", 0))
	d.ok(file.Sync())
	d.mayLeave(d.Snapshot(), "f=b")
}

func TestColdPagesWaitForTheirRead(t *testing.T) {
	d := newDisk(t)
	file := d.create("f", "a.......b")
	mapping := d.mapFile(file)
	expectResident := func(first, second bool) {
		t.Helper()
		if got := [2]bool{mapping.Resident(0, block), mapping.Resident(block, 1)}; got != [2]bool{first, second} {
			t.Fatalf("resident pages: %v, want [%t %t]", got, first, second)
		}
	}
	expectResident(true, true)
	d.ok(d.Evict(d.Root()))
	stall := d.Stall(crashfs.Reads, d.Root())
	read := make(chan error)
	go func() {
		_, err := file.ReadAt(make([]byte, 1), 0)
		read <- err
	}()
	<-stall.Reached()
	expectResident(false, false)
	stall.Release()
	d.ok(<-read)
	expectResident(true, false)
}

func TestQueuedWriteIsDurableOnlyOncePolled(t *testing.T) {
	d := newDisk(t)
	d.create("f", "........")
	file := d.open("f", vfs.WriteThrough)
	wakeFD, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	d.ok(err)
	defer func() { d.ok(unix.Close(wakeFD)) }()
	queue, err := d.NewQueue(wakeFD)
	d.ok(err)
	wakeThenPoll := func(wantDone bool, wantErr error) {
		t.Helper()
		_, err := unix.Read(wakeFD, make([]byte, 8))
		d.ok(err)
		done, err := queue.Poll()
		d.fails(err, wantErr)
		if done != wantDone {
			t.Fatalf("done is %t, want %t", done, wantDone)
		}
	}

	stall := d.Stall(crashfs.Syncs, d.Root())
	d.ok(queue.Submit(file, sectors("a......."), 0))
	wakeThenPoll(false, nil)
	d.mayLeave(d.Snapshot(), "f=........", "f=a.......")
	stall.Release()
	wakeThenPoll(true, nil)
	d.mayLeave(d.Snapshot(), "f=a.......")

	d.Fail(crashfs.Writes, d.Root())
	d.ok(queue.Submit(file, sectors("b......."), 0))
	wakeThenPoll(true, unix.EIO)
	d.ok(queue.Close())
}
