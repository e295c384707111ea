package crashfs

import (
	"io/fs"
	"iter"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
)

// Ops is a set of the kinds of call that can fail or stall. Loads and stores
// through a mapping are not calls, so they do neither.
type Ops uint8

const (
	// Reads are ReadAt and List.
	Reads Ops = 1 << iota
	// Writes change a file's bytes, size or name. Creating a file never stalls.
	Writes
	// Syncs are the sync points.
	Syncs
)

// A rule picks the calls of some kinds at or below a path.
type rule struct {
	ops  Ops
	path string
}

func (r *rule) matches(ops Ops, path string) bool { return r.ops&ops != 0 && isUnder(path, r.path) }

func isUnder(path, ancestor string) bool {
	return strings.HasPrefix(filepath.Clean(path)+"/", filepath.Clean(ancestor)+"/")
}

// Fail makes ops at or below path fail with EIO, until repair is called.
func (f *FS) Fail(ops Ops, path string) (repair func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	failure := &rule{ops, path}
	f.failures = append(f.failures, failure)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.failures = slices.DeleteFunc(f.failures, func(r *rule) bool { return r == failure })
	}
}

func (f *FS) failure(ops Ops, path string) error {
	if slices.ContainsFunc(f.failures, func(r *rule) bool { return r.matches(ops, path) }) {
		return unix.EIO
	}
	for _, glitch := range f.glitches {
		if glitch.strikes(ops, path) {
			return glitchError{glitch.errno}
		}
	}
	return nil
}

// check returns the error, if any, that a call has been set to fail with.
func (f *FS) check(ops Ops, op, path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.failure(ops, path); err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

// admit is check, after any stall.
func (f *FS) admit(ops Ops, op, path string) error {
	f.await(ops, path)
	return f.check(ops, op, path)
}

// A Stall holds calls up until it is released.
type Stall struct {
	rule
	fs                *FS
	reached, released chan struct{}
	queues            []*queue // to wake on release
}

// Stall makes ops at or below path block. A queued write stays in flight instead.
func (f *FS) Stall(ops Ops, path string) *Stall {
	f.mu.Lock()
	defer f.mu.Unlock()
	stall := &Stall{rule: rule{ops, path}, fs: f, reached: make(chan struct{}), released: make(chan struct{})}
	f.stalls = append(f.stalls, stall)
	return stall
}

// Reached is closed once a call is held up.
func (s *Stall) Reached() <-chan struct{} { return s.reached }

// Release lets the calls go on. It may be called again.
func (s *Stall) Release() {
	s.fs.mu.Lock()
	defer s.fs.mu.Unlock()
	s.fs.stalls = slices.DeleteFunc(s.fs.stalls, func(other *Stall) bool { return other == s })
	closeOnce(s.released)
	for _, q := range s.queues {
		q.wake()
	}
	s.queues = nil
}

func (f *FS) hitStall(ops Ops, path string) *Stall {
	for _, stall := range f.stalls {
		if stall.matches(ops, path) {
			closeOnce(stall.reached)
			return stall
		}
	}
	return nil
}

func closeOnce(signal chan struct{}) {
	select {
	case <-signal:
	default:
		close(signal)
	}
}

func (f *FS) await(ops Ops, path string) {
	for {
		f.mu.Lock()
		stall := f.hitStall(ops, path)
		f.mu.Unlock()
		if stall == nil {
			return
		}
		<-stall.released
	}
}

// Evict makes the files at or below path cold: mappings report each page that
// holds data as not resident until ReadAt has read it.
func (f *FS) Evict(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, node := range f.files() {
		if isUnder(name, path) {
			if err := f.evict(node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *FS) evict(node *inode) error {
	err := node.observeStores(0, math.MaxInt64, f.tick())
	node.setCold(0, math.MaxInt64, true)
	return err
}

// files yields every file that has a name now, with its path.
func (f *FS) files() iter.Seq2[string, *inode] {
	return func(yield func(string, *inode) bool) {
		for path, dir := range f.dirs {
			for name, node := range dir.current {
				if !yield(filepath.Join(f.root, path, name), node) {
					return
				}
			}
		}
	}
}

// Unlimited is the capacity of a new file system.
const Unlimited = math.MaxInt64

// SetCapacity sets the size of the disk. Beyond it, making or lengthening a file
// fails with ENOSPC. It may be less than UsedBytes.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacityBytes = bytes
}

// UsedBytes returns the space taken: each file's size and one block for its name.
func (f *FS) UsedBytes() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.usedBytes()
}

func (f *FS) usedBytes() (used int64) {
	for _, node := range f.files() {
		used += vfs.BlockBytes + node.size.current()
	}
	return used
}

func (f *FS) freeBytes() int64 { return max(0, f.capacityBytes-f.usedBytes()) }

func (f *FS) checkRoom(bytes int64) error {
	if f.capacityBytes != Unlimited && bytes > f.freeBytes() {
		return unix.ENOSPC
	}
	return nil
}
