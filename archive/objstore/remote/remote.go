// Package remote is what the stores across a network have in common: keys below a prefix, retries, multipart uploads,
// the watch for stalled peers, and errors without credentials. Only those back ends may import it. Each supplies a
// Bucket, whose methods send one request and never retry.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	// maxSmallBytes keeps Get from loading a large object by mistake.
	maxSmallBytes   = 256 << 20
	pageNames       = 1000
	parallelDeletes = 16
)

// Bucket is one bucket of a service, with objects by their full names.
//
// Its errors are objstore.ErrNotFound if the service said that the bucket exists and the object does not,
// objstore.ErrConflict for a failed condition, a *StatusError for any other answer, and otherwise the network's.
type Bucket interface {
	// Get opens a whole object.
	Get(ctx context.Context, name string) (io.ReadCloser, objstore.Version, error)
	// GetRange opens a range that is not empty, and returns its length, which is less if the object ends first.
	GetRange(ctx context.Context, name string, position, length int64) (io.ReadCloser, int64, error)
	Size(ctx context.Context, name string) (int64, error)
	// Put writes an object that has the version old, with a checksum.
	Put(ctx context.Context, name string, data []byte, old objstore.Version) (objstore.Version, error)
	// Begin starts an upload in parts. ctx lasts as long as the upload.
	Begin(ctx context.Context, name string) (Upload, error)
	// List returns at most limit names that begin with prefix. The first page is "", and so is the one after the last.
	List(ctx context.Context, prefix, page string, limit int) (names []string, nextPage string, err error)
	Delete(ctx context.Context, name string) error
}

// Service is one account at one endpoint.
type Service struct {
	// Schemes are those of its URLs, the one that URL writes first.
	Schemes []string
	// Authority is what follows a bucket's name in a URL, before the path.
	Authority string
	// Secrets are masked in errors, in case a server repeats one.
	Secrets []string
	// Bucket returns a bucket without a network call.
	Bucket func(name string) Bucket
}

// Store is an objstore.Store below a prefix of a Bucket.
type Store struct {
	service    *Service
	bucketName string
	bucket     Bucket
	prefix     string // empty, or ends in a slash
}

// Open returns the store below a prefix, which has no slash at either end and may be empty.
func (s *Service) Open(bucket, prefix string) (*Store, error) {
	if bucket == "" {
		return nil, errors.New("the store's root names no bucket")
	}
	if prefix != "" {
		prefix += "/"
	}
	if err := objstore.CheckPrefix(prefix); err != nil {
		return nil, fmt.Errorf("the store's root: %w", err)
	}
	return &Store{service: s, bucketName: bucket, bucket: s.Bucket(bucket), prefix: prefix}, nil
}

// Get implements objstore.Store.
func (s *Store) Get(ctx context.Context, key string) (data []byte, version objstore.Version, err error) {
	err = s.onObject(ctx, "reading", key, func(name string) error {
		body, current, err := s.bucket.Get(ctx, name)
		if err != nil {
			return err
		}
		defer body.Close()
		version = current
		if data, err = io.ReadAll(io.LimitReader(body, maxSmallBytes+1)); len(data) > maxSmallBytes {
			return Final(fmt.Errorf("it is larger than %d bytes", maxSmallBytes))
		}
		return brokenOff(err)
	})
	if err != nil {
		return nil, objstore.Absent, err
	}
	return data, version, nil
}

// Swap implements objstore.Store.
func (s *Store) Swap(ctx context.Context, key string, data []byte, old objstore.Version) (objstore.Version, error) {
	var version objstore.Version
	err := s.onObject(ctx, "writing", key, func(name string) (err error) {
		version, err = s.bucket.Put(ctx, name, data, old)
		if err = s.explainMissing(ctx, name, err); old != objstore.Absent && errors.Is(err, objstore.ErrNotFound) {
			return objstore.ErrConflict
		}
		return err
	})
	if err != nil {
		return objstore.Absent, err
	}
	return version, nil
}

// ReadAt implements objstore.Store. After a broken answer it asks only for the rest.
func (s *Store) ReadAt(ctx context.Context, key string, p []byte, position int64) error {
	if position < 0 {
		return fmt.Errorf("reading %s: the position %d is negative", s.URL(key), position)
	}
	if len(p) == 0 {
		_, err := s.Size(ctx, key)
		return err
	}
	return s.onObject(ctx, "reading", key, func(name string) error {
		wanted := int64(len(p))
		body, length, err := s.bucket.GetRange(ctx, name, position, wanted)
		if err == nil {
			defer body.Close()
		}
		switch {
		case statusOf(err) == http.StatusRequestedRangeNotSatisfiable || err == nil && length < wanted:
			return &shortError{endByte: position + wanted}
		case err != nil:
			return err
		case length > wanted:
			return Final(fmt.Errorf("the server sent %d bytes for a range of %d", length, wanted))
		}
		n, err := io.ReadFull(body, p)
		p, position = p[n:], position+int64(n)
		return brokenOff(err)
	})
}

// Size implements objstore.Store.
func (s *Store) Size(ctx context.Context, key string) (size int64, err error) {
	err = s.onObject(ctx, "measuring", key, func(name string) (err error) {
		size, err = s.bucket.Size(ctx, name)
		return err
	})
	return size, err
}

// List implements objstore.Store.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := objstore.CheckPrefix(prefix); err != nil {
			yield("", err)
			return
		}
		for page, more := "", true; more; more = page != "" {
			var names []string
			err := retry(ctx, func() error {
				found, next, err := s.bucket.List(ctx, s.prefix+prefix, page, pageNames)
				if err == nil {
					names, page = found, next
				}
				return err
			})
			if err != nil {
				yield("", s.failure("listing", prefix, err))
				return
			}
			for _, name := range names {
				// Consoles and Hadoop mark a folder with a name that ends in a slash.
				if !strings.HasSuffix(name, "/") && !yield(strings.TrimPrefix(name, s.prefix), nil) {
					return
				}
			}
		}
	}
}

// Delete implements objstore.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for _, key := range keys {
		group.Go(func() error {
			err := s.onObject(ctx, "deleting", key, func(name string) error { return s.bucket.Delete(ctx, name) })
			if errors.Is(err, objstore.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// URL implements objstore.Store. Nothing in it is escaped, as is the custom of Iceberg's readers.
func (s *Store) URL(key string) string {
	return s.service.Schemes[0] + "://" + s.bucketName + s.service.Authority + "/" + s.prefix + key
}

// Resolve implements objstore.Store.
func (s *Store) Resolve(url string) (objstore.Store, string, error) {
	bucket, name, ok := s.service.parse(url)
	if !ok {
		return nil, "", fmt.Errorf("%s is not of the same service as the store at %s", url, s.URL(""))
	}
	if err := objstore.CheckKey(name); err != nil {
		return nil, "", err
	}
	if key, ok := strings.CutPrefix(name, s.prefix); ok && bucket == s.bucketName {
		return s, key, nil
	}
	other, err := s.service.Open(bucket, "")
	if err != nil {
		return nil, "", err
	}
	return other, name, nil
}

func (s *Service) parse(url string) (bucket, name string, ok bool) {
	for _, scheme := range s.Schemes {
		if rest, ok := strings.CutPrefix(url, scheme+"://"); ok {
			authority, name, _ := strings.Cut(rest, "/")
			bucket, ok := strings.CutSuffix(authority, s.Authority)
			return bucket, name, ok
		}
	}
	return "", "", false
}

// onObject retries a request about one object.
func (s *Store) onObject(ctx context.Context, doing, key string, request func(name string) error) error {
	if err := objstore.CheckKey(key); err != nil {
		return err
	}
	name := s.prefix + key
	err := retry(ctx, func() error { return s.explainMissing(ctx, name, request(name)) })
	return s.failure(doing, key, err)
}

// explainMissing turns a 404 that names no cause into ErrNotFound if the bucket can be listed. A missing bucket,
// or a gateway with no route to the store, gives the same answer.
func (s *Store) explainMissing(ctx context.Context, name string, err error) error {
	if answer, ok := errors.AsType[*StatusError](err); !ok || answer.Status != http.StatusNotFound || answer.Code != "" {
		return err
	}
	if _, _, err := s.bucket.List(ctx, name, "", 1); err != nil {
		return fmt.Errorf("looking for the bucket: %w", err)
	}
	return objstore.ErrNotFound
}
