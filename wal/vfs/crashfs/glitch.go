package crashfs

import (
	"errors"
	"sync/atomic"
	"syscall"

	"github.com/penstock-io/penstock/wal/vfs"
)

// A Glitch fails one call, and the disk then works as before. That is harder on a
// caller than a disk that stays broken, since trying again seems to succeed.
type Glitch struct {
	rule
	errno syscall.Errno
	left  atomic.Int64 // calls to spare; negative once it has struck
}

// Glitch lets spared calls of ops at or below path pass, and fails the next with
// errno. If that call writes bytes it is a short write: the first half of them lands.
func (f *FS) Glitch(ops Ops, path string, spared int, errno syscall.Errno) *Glitch {
	f.mu.Lock()
	defer f.mu.Unlock()
	glitch := &Glitch{rule: rule{ops, path}, errno: errno}
	glitch.left.Store(int64(spared))
	f.glitches = append(f.glitches, glitch)
	return glitch
}

// Struck reports whether the call has been failed.
func (g *Glitch) Struck() bool { return g.left.Load() < 0 }

func (g *Glitch) strikes(ops Ops, path string) bool {
	return g.matches(ops, path) && g.left.Add(-1) == -1
}

// glitchError tells a glitch from a lasting failure, which writes nothing.
type glitchError struct{ syscall.Errno }

func (e glitchError) Unwrap() error { return e.Errno }

// writePart leaves in the file what a write that fails with cause does.
func (f *file) writePart(data []byte, offset int64, cause error) (written int, err error) {
	half := len(data) / 2
	if f.writeThrough {
		half -= half % vfs.BlockBytes
	}
	if _, short := errors.AsType[glitchError](cause); !short || half == 0 {
		return 0, cause
	}
	written, _, err = f.write(data[:half], offset)
	return written, errors.Join(cause, err)
}
