package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// copyAttempts bounds how often Peek starts over because a broker has committed meanwhile.
const copyAttempts = 100

// Peek returns what the store in dir holds, for a tool that must change nothing there. It reads a private copy, since
// a running broker has the file locked.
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
	if err := copyOneVersion(private, original); err != nil {
		return image, fmt.Errorf("copy metadata %s: %w", path, err)
	}
	if image, err = readCopy(private.Name()); errors.Is(err, ErrNewerFormat) {
		return image, fmt.Errorf("read metadata %s: %w", path, err)
	} else if err != nil {
		return image, fmt.Errorf("read metadata %s: %w: %w", path, ErrCorrupt, err)
	}
	return image, nil
}

// copyOneVersion copies until no commit has come in between. bbolt commits by writing one of the file's first two
// pages, and until then writes only pages that the current version does not use.
func copyOneVersion(private, original *os.File) error {
	head := func(file *os.File) ([]byte, error) {
		return io.ReadAll(io.NewSectionReader(file, 0, 2*int64(os.Getpagesize())))
	}
	for range copyAttempts {
		before, beforeErr := head(original)
		_, copyErr := io.Copy(io.NewOffsetWriter(private, 0), io.NewSectionReader(original, 0, math.MaxInt64))
		after, afterErr := head(original)
		if err := errors.Join(beforeErr, copyErr, afterErr); err != nil || bytes.Equal(before, after) {
			return err
		}
	}
	return errors.New("it changes faster than it can be read; try again")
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
		if format, _ := readNumber(tx, formatKey); format > formatVersion {
			return ErrNewerFormat
		}
		image, err = readImage(tx)
		return err
	})
	return image, errors.Join(err, db.Close())
}
