package s3

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, d config.Durable) *Store {
	t.Helper()
	s, err := Open(d)
	must(t, err)
	return s
}

func zeros(size int) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(make([]byte, size))
		return err
	}
}

// isolate leaves the usual sources nothing to find, and rules out the instance metadata service.
func isolate(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("HOME", t.TempDir())
	if mayHaveRole() {
		t.Fatal("the metadata service would be asked")
	}
}

func TestOnMinIO(t *testing.T) {
	server := servers.MinIO(t)
	for name, test := range map[string]func(*testing.T, servers.ObjectStore){
		"credentials": theUsualSourcesSign,
		"region":      theRegionSignsOrIsFound,
		"checksums":   theServerRefusesDamagedBytes,
		"abort":       aFailedUploadIsAborted,
		"pages":       listingSpansPages,
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			place := server
			place.Durable.Root += "/" + name
			test(t, place)
		})
	}
}

func theUsualSourcesSign(t *testing.T, server servers.ObjectStore) {
	keyless := server.Durable
	id, secret := keyless.AccessKey, string(keyless.SecretKey)
	keyless.AccessKey, keyless.SecretKey = "", ""

	file := filepath.Join(t.TempDir(), "credentials")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=%s\n", id, secret), 0o600))
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyID": %q, "SecretAccessKey": %q, "Expiration": "2999-01-01T00:00:00Z"}`, id, secret)
	}))
	defer agent.Close()

	for name, environment := range map[string]map[string]string{
		"environment": {"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": secret},
		"file":        {"AWS_SHARED_CREDENTIALS_FILE": file},
		"container":   {"AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.URL},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range environment {
				t.Setenv(variable, value)
			}
			must(t, open(t, keyless).Create(t.Context(), name, zeros(1)))
		})
	}
	if _, err := credentialsOf(keyless, "").GetWithContext(nil); err == nil || !strings.Contains(err.Error(), "none in the environment") {
		t.Fatalf("with no source the error is %v", err)
	}
}

func theRegionSignsOrIsFound(t *testing.T, server servers.ObjectStore) {
	d := server.Durable
	d.Region = "eu-west-3"
	if err := open(t, d).Create(t.Context(), "object", zeros(1)); err == nil || !strings.Contains(err.Error(), "region") {
		t.Fatalf("the wrong region gave %v", err)
	}
	d.Region = ""
	must(t, open(t, d).Create(t.Context(), "object", zeros(1)))
}

func theServerRefusesDamagedBytes(t *testing.T, server servers.ObjectStore) {
	proxied, proxy := server.Proxied(t)
	s := open(t, proxied.Durable)
	for _, size := range []int{1000, remote.PartBytes + 1000} {
		var (
			first  sync.Once
			status atomic.Int32
		)
		proxy.Intercept(func(r *http.Request, forward func() int) servers.Outcome {
			if r.Method == http.MethodPut && r.ContentLength == 1000 {
				first.Do(func() {
					_, _ = io.Copy(io.Discard, r.Body) // a failure shows in the status
					r.Body = io.NopCloser(strings.NewReader(strings.Repeat("x", 1000)))
					status.Store(int32(forward()))
				})
			}
			return servers.Deliver
		})
		key, got := fmt.Sprint(size), make([]byte, size)
		must(t, s.Create(t.Context(), key, zeros(size)))
		must(t, s.ReadAt(t.Context(), key, got, 0))
		if status.Load() != http.StatusBadRequest || bytes.Contains(got, []byte("x")) {
			t.Errorf("%d bytes: the damaged request got %d", size, status.Load())
		}
	}
}

func aFailedUploadIsAborted(t *testing.T, server servers.ObjectStore) {
	d := server.Durable
	client, err := minio.NewCore(strings.TrimPrefix(d.Endpoint, "http://"), &minio.Options{Creds: credentialsOf(d, d.Region), Region: d.Region})
	must(t, err)
	wantUploads := func(want int) {
		t.Helper()
		bucket, prefix := d.Bucket()
		found, err := client.ListMultipartUploads(t.Context(), bucket, prefix+"/object", "", "", "", 10)
		if err != nil || len(found.Uploads) != want {
			t.Errorf("%d uploads are open (error %v), want %d", len(found.Uploads), err, want)
		}
	}
	errSource := errors.New("the source failed")
	err = open(t, d).Create(t.Context(), "object", func(w io.Writer) error {
		must(t, zeros(remote.PartBytes+1)(w))
		wantUploads(1)
		return errSource
	})
	if !errors.Is(err, errSource) {
		t.Fatalf("Create returned %v", err)
	}
	wantUploads(0)
}

func listingSpansPages(t *testing.T, server servers.ObjectStore) {
	const objects = 1001
	s := open(t, server.Durable)
	for i := range objects {
		must(t, s.Create(t.Context(), fmt.Sprint("a/", i), zeros(0)))
	}
	listed, seen := 0, map[string]bool{}
	for key, err := range s.List(t.Context(), "a/") {
		must(t, err)
		listed, seen[key] = listed+1, true
	}
	if listed != objects || len(seen) != objects {
		t.Fatalf("listed %d keys, %d of them distinct, want %d", listed, len(seen), objects)
	}
}

// MinIO never gives this answer of Amazon's.
func TestAConcurrentWriteIsRetriedAndNoConflict(t *testing.T) {
	err := translate(minio.ErrorResponse{StatusCode: http.StatusConflict, Code: "ConditionalRequestConflict"})
	if errors.Is(err, objstore.ErrConflict) || !remote.MayPass(err) {
		t.Fatalf("%v is not retried", err)
	}
}
