package servers

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/config"
)

const fakeGCSPackage = "github.com/fsouza/fake-gcs-server@v1.56.1"

// FakeGCS returns a bucket on an emulator of Google Cloud Storage that runs until the test ends.
func FakeGCS(tb testing.TB) ObjectStore {
	tb.Helper()
	bin, err := GoTool(tb.Context(), fakeGCSPackage)
	Need(tb, err, "fake-gcs-server is built from source: go install "+fakeGCSPackage+" must work")
	return forTest(tb, func(ctx context.Context, dir string) (*Process, ObjectStore, error) {
		return startFakeGCS(ctx, bin, dir)
	})
}

func startFakeGCS(ctx context.Context, bin, dir string) (*Process, ObjectStore, error) {
	// The server begins with a bucket for each directory of its seed data.
	if err := os.MkdirAll(filepath.Join(dir, "data", storeBucket), 0o750); err != nil {
		return nil, ObjectStore{}, err
	}
	p, err := startHTTP(ctx, dir, "/storage/v1/b/"+storeBucket, http.StatusOK, func(p *Process) []string {
		host, port, _ := strings.Cut(p.Addr, ":")
		return []string{
			filepath.Join(bin, "fake-gcs-server"), "-scheme", "http", "-host", host, "-port", port, "-public-host", p.Addr,
			"-backend", "memory", "-data", p.DataDir, "-log-level", "error",
		}
	})
	if err != nil {
		return nil, ObjectStore{}, err
	}
	return p, ObjectStore{config.Durable{
		Backend:  config.BackendGCS,
		Root:     "gcs://" + storeBucket + "/" + storePrefix,
		Endpoint: "http://" + p.Addr,
	}}, nil
}
