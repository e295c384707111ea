package config

import (
	"bytes"
	"log/slog"
	"slices"
	"sync"
)

// reloaded is what some PEM files held when they last made sense. They are read for each handshake and parsed only if
// their bytes differ: that costs little beside a signature, and needs no guess about clocks, links or renames.
type reloaded[T any] struct {
	parse  func([]pemFile) (T, error)
	logger *slog.Logger

	mu        sync.Mutex
	files     []pemFile // as last read, even if they were broken
	good      T
	complaint string // the problem that was last logged; empty while there is none
}

func loadAndFollow[T any](files []pemFile, parse func([]pemFile) (T, error), logger *slog.Logger) (*reloaded[T], error) {
	files, err := readPEM(files...)
	if err != nil {
		return nil, err
	}
	good, err := parse(files)
	if err != nil {
		return nil, err
	}
	return &reloaded[T]{parse: parse, logger: logger, files: files, good: good}, nil
}

// current never fails: between the renewal of a certificate and that of its key, the old pair serves.
func (r *reloaded[T]) current() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refresh(); err != nil && err.Error() != r.complaint {
		r.complaint = err.Error()
		r.logger.Warn("cannot use changed TLS files, so the last good ones stay in use", "cause", err)
	}
	return r.good
}

func (r *reloaded[T]) refresh() error {
	files, err := readPEM(r.files...)
	if err != nil {
		r.files[0].text = nil // so that their return counts as a change
		return err
	}
	if slices.EqualFunc(files, r.files, func(a, b pemFile) bool { return bytes.Equal(a.text, b.text) }) {
		return nil
	}
	r.files = files
	good, err := r.parse(files)
	if err != nil {
		return err
	}
	r.good, r.complaint = good, ""
	r.logger.Info("reloaded TLS files", files[0].key, files[0].path)
	return nil
}
