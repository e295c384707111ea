package vfs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, mode Mode) (File, string) {
	path := filepath.Join(t.TempDir(), "file")
	file, err := OS.Open(path, Create|mode)
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return file, path
}

func TestLockIsExclusive(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	must(t, OS.MkdirAll(dir))
	for range 2 {
		lock, err := OS.Lock(dir)
		must(t, err)
		if _, err := OS.Lock(dir); !errors.Is(err, ErrLocked) {
			t.Fatalf("second lock gave %v", err)
		}
		must(t, lock.Close())
	}
}

func TestMappingIsTheFile(t *testing.T) {
	const size = 4 << 20
	file, path := create(t, Existing)
	must(t, file.Allocate(0, size))
	mapping, err := file.Map(1 << 30)
	must(t, err)
	copy(mapping.Bytes()[5000:], "stored")
	if !mapping.Resident(5000, 6) || mapping.Resident(0, 2*size) {
		t.Fatal("want a page just written to be resident, and none beyond the file")
	}
	must(t, errors.Join(file.SyncRange(5000, 6), mapping.Evict(), mapping.Close()))
	data, err := os.ReadFile(path)
	must(t, err)
	if len(data) != size || string(data[5000:5006]) != "stored" {
		t.Fatalf("the file has %d bytes, and %q where the mapping was written", len(data), data[5000:5006])
	}
}

func TestZerosStandInForFallocate(t *testing.T) {
	file, path := create(t, Existing)
	_, err := file.WriteAt([]byte("kept"), 0)
	must(t, errors.Join(err, file.(*osFile).fillTo(100_000)))
	data, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(data, append([]byte("kept"), make([]byte, 100_000-4)...)) {
		t.Fatalf("the file has %d bytes, starting with %q", len(data), data[:4])
	}
}

// The write must land whether or not this system lets the queue take it.
func TestWriteThrough(t *testing.T) {
	file, path := create(t, WriteThrough)
	block := AlignedBuffer(BlockBytes)
	copy(block, "durable")
	if !writeQueued(t, file, block) {
		_, err := file.WriteAt(block, 0)
		must(t, err)
	}
	data, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(data, block) {
		t.Fatalf("the file has %d bytes that are not the block", len(data))
	}
}

func writeQueued(t *testing.T, file File, block []byte) bool {
	wakeFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	must(t, err)
	defer func() { must(t, unix.Close(wakeFD)) }()
	queue, err := OS.NewQueue(wakeFD)
	if err != nil {
		return false
	}
	defer func() { must(t, queue.Close()) }()
	if queue.Submit(file, block, 0) != nil {
		return false
	}
	_, err = unix.Read(wakeFD, make([]byte, 8))
	must(t, err)
	if done, err := queue.Poll(); !done || err != nil {
		t.Fatalf("after the wake-up Poll gave %v, %v", done, err)
	}
	return true
}
