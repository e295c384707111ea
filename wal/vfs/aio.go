package vfs

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's side of Linux AIO, from linux/aio_abi.h and fs/aio.c.
const (
	aioCommandWrite = 1
	aioFlagEventFD  = 1
	aioRingMagic    = 0xa10a10a1
)

type aioRequest struct {
	_        [2]uint64 // user data, key and per-write flags
	command  uint16
	_        int16 // priority
	fd       uint32
	address  uint64
	length   uint64
	offset   int64
	_        uint64
	flags    uint32
	resultFD uint32
}

type aioEvent struct {
	_      [2]uint64 // user data and request
	result int64
	_      int64
}

// aioRing heads the completion ring. Its address is the AIO context's id.
type aioRing struct {
	_            [2]uint32 // id and capacity
	head, tail   atomic.Uint32
	magic        uint32
	_            uint32 // compatible features
	incompatible uint32
}

// aioQueue makes raw system calls: none of them waits, and telling the Go
// scheduler about one costs more than the call.
type aioQueue struct {
	ring    *aioRing
	request aioRequest
	data    []byte // in flight; held here so that it is not collected
}

func (osFS) NewQueue(wakeFD int) (Queue, error) {
	q := &aioQueue{request: aioRequest{command: aioCommandWrite, flags: aioFlagEventFD, resultFD: uint32(wakeFD)}}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&q.ring)), 0); errno != 0 {
		return nil, os.NewSyscallError("io_setup", errno)
	}
	return q, nil
}

func (q *aioQueue) Submit(file File, data []byte, offset int64) error {
	// Without O_DIRECT, io_submit does the whole write before it returns.
	target, ok := file.(*osFile)
	if !ok || !target.direct {
		return errors.ErrUnsupported
	}
	q.data = data
	q.request.fd = uint32(target.fd)
	q.request.address = uint64(uintptr(unsafe.Pointer(&data[0])))
	q.request.length = uint64(len(data))
	q.request.offset = offset
	requests := [1]*aioRequest{&q.request}
	_, _, errno := unix.RawSyscall(unix.SYS_IO_SUBMIT, uintptr(unsafe.Pointer(q.ring)), 1, uintptr(unsafe.Pointer(&requests)))
	if errno != 0 {
		return os.NewSyscallError("io_submit", errno)
	}
	return nil
}

func (q *aioQueue) Poll() (done bool, err error) {
	if r := q.ring; r.magic == aioRingMagic && r.incompatible == 0 && r.head.Load() == r.tail.Load() {
		return false, nil
	}
	var event aioEvent
	var noWait unix.Timespec
	count, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, uintptr(unsafe.Pointer(q.ring)), 0, 1,
		uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&noWait)), 0)
	switch {
	case errno == unix.EINTR, errno == 0 && count == 0:
		return false, nil
	case errno != 0:
		return true, os.NewSyscallError("io_getevents", errno)
	case event.result < 0:
		return true, os.NewSyscallError("asynchronous write", unix.Errno(-event.result))
	case event.result != int64(len(q.data)):
		return true, io.ErrShortWrite
	}
	return true, nil
}

// Close does not wait for io_destroy, which sleeps for tens of milliseconds and
// cannot fail on a live context.
func (q *aioQueue) Close() error {
	context := uintptr(unsafe.Pointer(q.ring))
	q.ring = nil
	go func() { _, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, context, 0, 0) }()
	return nil
}
