package storetest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/azure"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/archive/objstore/gcs"
	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/archive/objstore/s3"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

type backend struct {
	name  string
	start func(testing.TB) servers.ObjectStore
	open  func(config.Durable) (objstore.Store, error)
}

var backends = []backend{
	{"fs", servers.SharedDir, func(d config.Durable) (objstore.Store, error) { return fs.Open(d.Root) }},
	{"s3", servers.MinIO, func(d config.Durable) (objstore.Store, error) { return s3.Open(d) }},
	{"gcs", servers.FakeGCS, func(d config.Durable) (objstore.Store, error) { return gcs.Open(d) }},
	{"azure", servers.Azurite, func(d config.Durable) (objstore.Store, error) { return azure.Open(d) }},
}

type check struct {
	name string
	run  func(*testing.T, place)
}

// TestContract gives each check a root of its own on its back end's one server.
func TestContract(t *testing.T) {
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			server, checks := b.start(t), everyStore
			if server.Durable.Endpoint != "" {
				checks = slices.Concat(checks, acrossANetwork)
			}
			for _, c := range checks {
				t.Run(c.name, func(t *testing.T) {
					p := place{b, server}
					p.Durable.Root += "/" + c.name
					c.run(t, p)
				})
			}
		})
	}
}

// place is an empty root.
type place struct {
	backend
	servers.ObjectStore
}

func (p place) store(t testing.TB) objstore.Store {
	t.Helper()
	store, err := p.open(p.Durable)
	must(t, err)
	return store
}

func (p place) proxied(t *testing.T) (objstore.Store, *servers.Proxy) {
	t.Helper()
	var proxy *servers.Proxy
	p.ObjectStore, proxy = p.Proxied(t)
	return p.store(t), proxy
}

// noise is three parts' worth, the last one short.
var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 2*remote.PartBytes+12345)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data) // it cannot fail
	return data
})

// The two ways in which an object is created.
var sizes = map[string]int{"one-request": 1000, "in-parts": remote.PartBytes + 1}

// writing produces data in pieces that divide no buffer evenly.
func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for piece := range slices.Chunk(data, 100_003) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// wantFailure requires an error that a caller cannot take for a fact about the object.
func wantFailure(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, objstore.ErrNotFound) || errors.Is(err, objstore.ErrConflict) || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("%s returned %v, want a plain failure", what, err)
	}
}

func wantLarge(t *testing.T, s objstore.Store, key string, want []byte) {
	t.Helper()
	size, err := s.Size(t.Context(), key)
	must(t, err)
	got := make([]byte, size)
	must(t, s.ReadAt(t.Context(), key, got, 0))
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes that are not the %d written", key, len(got), len(want))
	}
}

func wantSmall(t *testing.T, s objstore.Store, key, want string) objstore.Version {
	t.Helper()
	got, version, err := s.Get(t.Context(), key)
	if err != nil || string(got) != want || version == objstore.Absent {
		t.Fatalf("%s holds %q at version %q (error %v), want %q", key, got, version, err, want)
	}
	return version
}

func wantKeys(t *testing.T, s objstore.Store, prefix string, want ...string) {
	t.Helper()
	var got []string
	for key, err := range s.List(t.Context(), prefix) {
		must(t, err)
		got = append(got, key)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("below %q are %q, want %q", prefix, got, want)
	}
}
