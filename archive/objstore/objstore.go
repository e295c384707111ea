// Package objstore is the contract of the places that keep history: a directory, S3, GCS or Azure.
//
// Every method waits for a network or a disk, so a shard must never call one. A back end retries what may pass, with
// back-off, and gives up on a peer that has stalled. It never reports an object as missing unless the store said so,
// and never puts a credential in an error.
package objstore

import (
	"context"
	"errors"
	"io"
	"iter"
)

// Errors that every Store reports alike. After any other error from a write, it may or may not have happened.
var (
	// ErrNotFound means that the store has no such object. A missing bucket or root is another error.
	ErrNotFound = errors.New("no such object")
	// ErrConflict means that the object is not as the write required. An earlier try of the same call may be the cause.
	ErrConflict = errors.New("the object was written by someone else")
)

// Version tells one content of a small object from the next. Absent stands for no object.
type Version string

// Absent is the version of an object that does not exist.
const Absent Version = ""

// Store holds objects under keys, which are relative paths with slashes. It is safe for concurrent use, also by
// several processes and machines. A write is durable when it returns.
//
// Small objects are written by Swap and read by Get. Large ones are written once by Create and read by ReadAt.
type Store interface {
	// Get returns a small object and its version.
	Get(ctx context.Context, key string) ([]byte, Version, error)
	// Swap replaces a small object if it still has the version old.
	Swap(ctx context.Context, key string, data []byte, old Version) (Version, error)

	// Create streams what write produces into a new object, with bounded memory and with checksums that the store
	// verifies. The object appears whole or not at all, and never replaces another.
	Create(ctx context.Context, key string, write func(io.Writer) error) error
	// ReadAt fills p from a position of a large object. If the object ends too soon the error wraps io.ErrUnexpectedEOF.
	ReadAt(ctx context.Context, key string, p []byte, position int64) error
	// Size returns the length of a large object.
	Size(ctx context.Context, key string) (int64, error)

	// List yields the keys of all objects below a prefix that ends in a slash, in no particular order.
	List(ctx context.Context, prefix string) iter.Seq2[string, error]
	// Delete removes objects. One that does not exist is no error.
	Delete(ctx context.Context, keys ...string) error

	// URL is how query engines name a key: file://, s3://, gs:// or abfss://.
	URL(key string) string
	// Resolve is the reverse of URL. For a place outside this store's root, but of the same service, it returns
	// another Store with the same credentials.
	Resolve(url string) (store Store, key string, err error)
}
