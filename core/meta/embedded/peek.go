package embedded

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// Peek returns what the store in dir holds, for a tool that must change nothing there. It reads a private copy, since
// a running broker has the file locked. A write during the copy may make it fail with ErrCorrupt.
func Peek(dir string) (image meta.Image, err error) {
	path := filepath.Join(dir, FileName)
	original, err := os.Open(path)
	if err != nil {
		return image, err
	}
	defer func() { err = errors.Join(err, original.Close()) }()
	private, err := os.CreateTemp("", "penstock-metadata-")
	if err != nil {
		return image, err
	}
	defer func() { err = errors.Join(err, private.Close(), os.Remove(private.Name())) }()
	if _, err := io.Copy(private, original); err != nil {
		return image, err
	}
	if image, err = readCopy(private.Name()); err != nil {
		return image, fmt.Errorf("read metadata %s: %w: %w", path, ErrCorrupt, err)
	}
	return image, nil
}

func readCopy(path string) (image meta.Image, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // as in load
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return image, err
	}
	err = db.View(func(tx *bbolt.Tx) (err error) {
		image, err = readImage(tx)
		return err
	})
	return image, errors.Join(err, db.Close())
}
