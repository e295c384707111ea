package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
)

var everyStore = []check{
	{"empty", anEmptyStoreHasNothing},
	{"swap", swapNeedsTheCurrentVersion},
	{"swap-concurrently", concurrentSwapsLoseNoUpdate},
	{"create", createKeepsEveryByte},
	{"create-twice", createNeverReplaces},
	{"create-concurrently", oneOfRivalCreatesWins},
	{"create-fails", aFailedCreateLeavesNothing},
	{"ranges", readAtFillsOrFails},
	{"list-and-delete", listAndDelete},
	{"keys", keysStayBelowTheRoot},
	{"resolve", resolveReversesURL},
	{"cancelled", aCancelledContextStopsEverything},
}

// everyOperation calls each method at once, and returns the errors by the method's name.
func everyOperation(ctx context.Context, s objstore.Store, key string) map[string]error {
	operations := map[string]func() error{
		"Get":    func() error { _, _, err := s.Get(ctx, key); return err },
		"Swap":   func() error { _, err := s.Swap(ctx, key, []byte("x"), objstore.Absent); return err },
		"Create": func() error { return s.Create(ctx, key, writing([]byte("x"))) },
		"ReadAt": func() error { return s.ReadAt(ctx, key, make([]byte, 1), 0) },
		"Size":   func() error { _, err := s.Size(ctx, key); return err },
		"Delete": func() error { return s.Delete(ctx, key) },
		"List": func() (err error) {
			for _, err = range s.List(ctx, key+"/") {
				break
			}
			return err
		},
		"Create in parts": func() error { return s.Create(ctx, key, writing(noise())) },
	}
	var (
		mu      sync.Mutex
		running sync.WaitGroup
		errs    = map[string]error{}
	)
	for name, operation := range operations {
		running.Go(func() {
			err := operation()
			mu.Lock()
			defer mu.Unlock()
			errs[name] = err
		})
	}
	running.Wait()
	return errs
}

func anEmptyStoreHasNothing(t *testing.T, p place) {
	s, ctx := p.store(t), t.Context()
	_, _, err := s.Get(ctx, "a/b")
	wantError(t, err, objstore.ErrNotFound)
	_, err = s.Size(ctx, "a/b")
	wantError(t, err, objstore.ErrNotFound)
	wantError(t, s.ReadAt(ctx, "a/b", make([]byte, 1), 0), objstore.ErrNotFound)
	wantKeys(t, s, "a/")
	must(t, s.Delete(ctx, "a/b"))
	must(t, s.Delete(ctx))
}

func swapNeedsTheCurrentVersion(t *testing.T, p place) {
	const key = "log/0/manifest"
	s, ctx := p.store(t), t.Context()
	refused := func(old objstore.Version) {
		t.Helper()
		_, err := s.Swap(ctx, key, []byte("refused"), old)
		wantError(t, err, objstore.ErrConflict)
	}
	accepted := func(data string, old objstore.Version) objstore.Version {
		t.Helper()
		version, err := s.Swap(ctx, key, []byte(data), old)
		must(t, err)
		if read := wantSmall(t, s, key, data); read != version || version == old {
			t.Fatalf("Swap from %q returned %q, and Get %q", old, version, read)
		}
		return version
	}

	first := accepted("one", objstore.Absent)
	refused(objstore.Absent)
	second := accepted("", first)
	refused(first)
	third := accepted("three", second)

	must(t, s.Delete(ctx, key))
	refused(third)
	_, _, err := s.Get(ctx, key)
	wantError(t, err, objstore.ErrNotFound)
	accepted("anew", objstore.Absent)
	refused(first)
	wantSmall(t, s, key, "anew")
}

func concurrentSwapsLoseNoUpdate(t *testing.T, p place) {
	const writers, each = 4, 10
	var group errgroup.Group
	for writer := range writers {
		s := p.store(t)
		group.Go(func() error {
			for done := 0; done < each; {
				data, version, err := s.Get(t.Context(), "tally")
				if err != nil && !errors.Is(err, objstore.ErrNotFound) {
					return err
				}
				if _, err = s.Swap(t.Context(), "tally", strconv.AppendInt(data, int64(writer), 10), version); err == nil {
					done++
				} else if !errors.Is(err, objstore.ErrConflict) {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	tally, _, err := p.store(t).Get(t.Context(), "tally")
	must(t, err)
	for writer := range writers {
		if strings.Count(string(tally), strconv.Itoa(writer)) != each {
			t.Fatalf("the tally %s does not have %d marks of writer %d", tally, each, writer)
		}
	}
}

func createKeepsEveryByte(t *testing.T, p place) {
	s := p.store(t)
	for _, size := range []int{0, 1, 300_000, remote.PartBytes, len(noise())} {
		key := fmt.Sprintf("parquet/year=2027/%d.parquet", size)
		must(t, s.Create(t.Context(), key, writing(noise()[:size])))
		wantLarge(t, s, key, noise()[:size])
		must(t, s.Delete(t.Context(), key))
	}
}

func createNeverReplaces(t *testing.T, p place) {
	s := p.store(t)
	must(t, s.Create(t.Context(), "object", writing([]byte("first"))))
	for _, size := range sizes {
		wantError(t, s.Create(t.Context(), "object", writing(noise()[:size])), objstore.ErrConflict)
		wantLarge(t, s, "object", []byte("first"))
	}
}

// The rival finishes after the loser has begun, so only a condition on the last request can stop the loser.
func oneOfRivalCreatesWins(t *testing.T, p place) {
	s := p.store(t)
	for key, size := range sizes {
		winning := noise()[1:][:size]
		err := s.Create(t.Context(), key, func(w io.Writer) error {
			if err := writing(noise()[:size])(w); err != nil {
				return err
			}
			must(t, s.Create(t.Context(), key, writing(winning)))
			return nil
		})
		wantError(t, err, objstore.ErrConflict)
		wantLarge(t, s, key, winning)
	}
}

func aFailedCreateLeavesNothing(t *testing.T, p place) {
	s, errSource := p.store(t), errors.New("the source failed")
	for key, size := range sizes {
		err := s.Create(t.Context(), key, func(w io.Writer) error {
			must(t, writing(noise()[:size])(w))
			wantKeys(t, s, "")
			return errSource
		})
		wantError(t, err, errSource)

		ctx, cancel := context.WithCancel(t.Context())
		err = s.Create(ctx, key, func(w io.Writer) error {
			defer cancel()
			return writing(noise()[:size])(w)
		})
		wantError(t, err, context.Canceled)
		wantKeys(t, s, "")
	}
	must(t, s.Create(t.Context(), "in-parts", writing([]byte("a later try"))))
	wantLarge(t, s, "in-parts", []byte("a later try"))
}

func readAtFillsOrFails(t *testing.T, p place) {
	s, data := p.store(t), noise()[:1000]
	must(t, s.Create(t.Context(), "object", writing(data)))
	for _, r := range [][2]int{{0, 0}, {0, 1}, {0, 1000}, {17, 500}, {999, 1000}} {
		got := make([]byte, r[1]-r[0])
		if err := s.ReadAt(t.Context(), "object", got, int64(r[0])); err != nil || !bytes.Equal(got, data[r[0]:r[1]]) {
			t.Errorf("the range %v is wrong (error %v)", r, err)
		}
	}
	for _, r := range [][2]int{{0, 1001}, {999, 1001}, {1000, 1001}, {5000, 5010}} {
		if err := s.ReadAt(t.Context(), "object", make([]byte, r[1]-r[0]), int64(r[0])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the range %v gave %v, want an unexpected EOF", r, err)
		}
	}
	wantFailure(t, "a negative position", s.ReadAt(t.Context(), "object", make([]byte, 1), -1))
}

func listAndDelete(t *testing.T, p place) {
	s, ctx := p.store(t), t.Context()
	for _, key := range []string{"a/1/x", "a/2/deep/y", "ab/z"} {
		must(t, s.Create(ctx, key, writing([]byte(key))))
	}
	_, err := s.Swap(ctx, "a/1/manifest", []byte("small"), objstore.Absent)
	must(t, err)

	wantKeys(t, s, "", "a/1/manifest", "a/1/x", "a/2/deep/y", "ab/z")
	wantKeys(t, s, "a/", "a/1/manifest", "a/1/x", "a/2/deep/y")
	wantKeys(t, s, "a/1/manifest/")
	wantKeys(t, s, "a/1/x/")
	for _, err := range s.List(ctx, "a/") {
		must(t, err)
		break // an iterator that went on would panic
	}
	for _, err := range s.List(ctx, "a") {
		wantFailure(t, "a prefix with no slash", err)
	}

	must(t, s.Delete(ctx, "a/2", "a/missing", "a/1/manifest", "ab/z"))
	wantKeys(t, s, "", "a/1/x", "a/2/deep/y")
	for key, err := range s.List(ctx, "a/") {
		must(t, err)
		must(t, s.Delete(ctx, key))
	}
	wantKeys(t, s, "")
}

func keysStayBelowTheRoot(t *testing.T, p place) {
	s := p.store(t)
	for _, key := range []string{"", ".", "..", "../x", "a/../../x", "/x", "a//b", "a/"} {
		for name, err := range everyOperation(t.Context(), s, key) {
			wantFailure(t, fmt.Sprintf("%s of %q", name, key), err)
		}
	}
	const odd = "a b/c=d+e&f%2Fg#h?é"
	must(t, s.Create(t.Context(), odd, writing([]byte("odd"))))
	wantLarge(t, s, odd, []byte("odd"))
	wantKeys(t, s, "a b/", odd)
}

func resolveReversesURL(t *testing.T, p place) {
	const key = "tables/n s/year=2027/100%.json"
	s := p.store(t)
	if same, got, err := s.Resolve(s.URL(key)); err != nil || same != s || got != key {
		t.Fatalf("%s resolves to %q (error %v)", s.URL(key), got, err)
	}

	// This root begins as the first does, but is not below it.
	p.Durable.Root += "-beside"
	beside := p.store(t)
	other, otherKey, err := s.Resolve(beside.URL(key))
	must(t, err)
	if other.URL(otherKey) != beside.URL(key) {
		t.Fatalf("%s resolves to %s", beside.URL(key), other.URL(otherKey))
	}
	must(t, other.Create(t.Context(), otherKey, writing([]byte("outside"))))
	wantLarge(t, beside, key, []byte("outside"))
	wantKeys(t, s, "")

	for _, url := range []string{"hdfs://host/a", "relative/path", s.URL("../x"), s.URL("")} {
		_, _, err := s.Resolve(url)
		wantFailure(t, "resolving "+url, err)
	}
}

func aCancelledContextStopsEverything(t *testing.T, p place) {
	s := p.store(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range everyOperation(ctx, s, "object") {
		wantError(t, err, context.Canceled)
	}
	wantKeys(t, s, "")
}
