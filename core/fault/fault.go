// Package fault turns a fault on a mapped page into an error, so that a page that
// cannot be read or written costs one partition or connection, not the process.
//
// It works only on a goroutine that has called debug.SetPanicOnFault, as a shard has.
package fault

import (
	"fmt"
	"runtime"
)

// Recover sets err to one that wraps kind, and must be deferred directly. It lets every other panic go on.
func Recover(err *error, kind error) {
	type fault interface {
		runtime.Error
		Addr() uintptr
	}
	switch cause := recover().(type) {
	case nil:
	case fault:
		*err = fmt.Errorf("%w: %w", kind, cause)
	default:
		panic(cause)
	}
}
