package crashfs

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
)

// A queue's write reaches the file at Submit and becomes durable in the Poll that
// reports it. That is the widest window the contract allows, and it needs no
// goroutine, so a run on one goroutine repeats exactly.
type queue struct {
	fs       *FS
	wakeFD   int
	inFlight *queuedWrite
}

type queuedWrite struct {
	file       *file
	data, sent []byte // the caller's buffer, and what it held at Submit
	offset     int64
	at         tick
	err        error
	stall      *Stall // the last one that it waited for
}

// NewQueue implements vfs.FS.
func (f *FS) NewQueue(wakeFD int) (vfs.Queue, error) { return &queue{fs: f, wakeFD: wakeFD}, nil }

func (q *queue) Submit(target vfs.File, data []byte, offset int64) error {
	if q.inFlight != nil {
		panic("crashfs: Submit with a write in flight")
	}
	f, ok := target.(*file)
	if !ok || !f.writeThrough {
		return errors.ErrUnsupported
	}
	w := &queuedWrite{file: f, data: data, sent: bytes.Clone(data), offset: offset}
	if w.err = q.fs.check(Writes, "write", f.path); w.err == nil {
		_, w.at, w.err = f.write(data, offset)
	} else {
		_, w.err = f.writePart(data, offset, w.err)
	}
	q.inFlight = w
	q.wake()
	return nil
}

func (q *queue) Poll() (done bool, err error) {
	w := q.inFlight
	if w == nil || q.stalled(w) {
		return false, nil
	}
	q.inFlight = nil
	if !bytes.Equal(w.data, w.sent) {
		panic("crashfs: a buffer changed while its write was in flight")
	}
	if w.err != nil {
		return true, w.err
	}
	return true, w.file.finishSync(QueuedWrite, w.offset, w.offset+int64(len(w.data)), w.at)
}

// stalled reports whether the write must wait, and arranges the wake-up if so.
func (q *queue) stalled(w *queuedWrite) bool {
	q.fs.mu.Lock()
	defer q.fs.mu.Unlock()
	stall := q.fs.hitStall(Writes|Syncs, w.file.path)
	if stall != nil && stall != w.stall {
		w.stall = stall
		stall.queues = append(stall.queues, q)
	}
	return stall != nil
}

func (q *queue) wake() {
	if _, err := unix.Write(q.wakeFD, binary.NativeEndian.AppendUint64(nil, 1)); err != nil {
		panic("crashfs: waking a queue's owner: " + err.Error())
	}
}

func (q *queue) Close() error {
	if q.inFlight != nil {
		panic("crashfs: Close with a write in flight")
	}
	return nil
}
