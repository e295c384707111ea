package storetest

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

var acrossANetwork = []check{
	{"requests", smallOperationsTakeOneRequest},
	{"connections", readsReuseTheirConnection},
	{"passing-faults", passingFaultsAreRetried},
	{"broken-read", aBrokenReadGoesOn},
	{"lost-answer", aLostAnswerIsNeverAPlainFailure},
	{"outage", anOutageIsAPlainFailure},
	{"hang", aContextEndsAHang},
	{"no-bucket", aMissingBucketIsNotAMissingObject},
	{"wrong-secret", aWrongSecretIsNotRepeated},
}

func smallOperationsTakeOneRequest(t *testing.T, p place) {
	var requests atomic.Int32
	proxied, proxy := p.Proxied(t)
	proxy.Intercept(func(*http.Request, func() int) servers.Outcome {
		requests.Add(1)
		return servers.Deliver
	})
	wantRequests := func(what string, want int32) {
		t.Helper()
		if got := requests.Swap(0); got != want {
			t.Errorf("%s took %d requests, want %d", what, got, want)
		}
	}
	s := place{p.backend, proxied}.store(t)
	wantRequests("Open", 0)
	must(t, s.Create(t.Context(), "object", writing(noise()[:remote.PartBytes])))
	wantRequests("Create", 1)
	must(t, s.ReadAt(t.Context(), "object", make([]byte, 4<<20), 1))
	wantRequests("ReadAt", 1)
}

func readsReuseTheirConnection(t *testing.T, p place) {
	must(t, p.store(t).Create(t.Context(), "object", writing(noise()[:1<<20])))
	s, proxy := p.proxied(t)
	var first atomic.Pointer[string]
	proxy.Intercept(func(r *http.Request, _ func() int) servers.Outcome {
		if first.CompareAndSwap(nil, &r.RemoteAddr); *first.Load() != r.RemoteAddr {
			t.Errorf("a read came from %s, and the first from %s", r.RemoteAddr, *first.Load())
		}
		return servers.Deliver
	})
	for position := range int64(5) {
		must(t, s.ReadAt(t.Context(), "object", make([]byte, 500_000), position))
	}
}

// firstTries gives an outcome to the first request of each kind, and delivers the rest.
func firstTries(outcome servers.Outcome) servers.Hook {
	var seen sync.Map
	return func(r *http.Request, _ func() int) servers.Outcome {
		if _, again := seen.LoadOrStore(r.Method+r.URL.String()+r.Header.Get("Content-Range"), true); again {
			return servers.Deliver
		}
		return outcome
	}
}

func passingFaultsAreRetried(t *testing.T, p place) {
	s, proxy := p.proxied(t)
	for _, outcome := range []servers.Outcome{servers.Refuse, servers.Drop} {
		proxy.Intercept(firstTries(outcome))
		data := noise()[:sizes["in-parts"]]
		must(t, s.Create(t.Context(), "large", writing(data)))
		wantLarge(t, s, "large", data)
		_, err := s.Swap(t.Context(), "small", []byte("content"), objstore.Absent)
		must(t, err)
		wantSmall(t, s, "small", "content")
		wantKeys(t, s, "", "large", "small")
		must(t, s.Delete(t.Context(), "large", "small"))
	}
}

func aBrokenReadGoesOn(t *testing.T, p place) {
	s, proxy := p.proxied(t)
	data := noise()[:1<<20]
	must(t, s.Create(t.Context(), "large", writing(data)))
	_, err := s.Swap(t.Context(), "small", data, objstore.Absent)
	must(t, err)

	proxy.Intercept(firstTries(servers.Truncate))
	got := make([]byte, len(data)-7)
	if err := s.ReadAt(t.Context(), "large", got, 7); err != nil || !bytes.Equal(got, data[7:]) {
		t.Errorf("ReadAt did not recover (error %v)", err)
	}
	if got, _, err := s.Get(t.Context(), "small"); err != nil || !bytes.Equal(got, data) {
		t.Errorf("Get did not recover (error %v)", err)
	}
}

// The answer to the request that makes the object visible is lost.
func aLostAnswerIsNeverAPlainFailure(t *testing.T, p place) {
	direct := p.store(t)
	s, proxy := p.proxied(t)
	for key, size := range sizes {
		var lost atomic.Bool
		proxy.Intercept(func(r *http.Request, forward func() int) servers.Outcome {
			forward()
			if _, err := direct.Size(r.Context(), key); err == nil && !lost.Swap(true) {
				return servers.Drop
			}
			return servers.Deliver
		})
		err := s.Create(t.Context(), key, writing(noise()[:size]))
		if !lost.Load() || err != nil && !errors.Is(err, objstore.ErrConflict) {
			t.Fatalf("%s: lost is %v and the error %v, want success or a conflict", key, lost.Load(), err)
		}
		wantLarge(t, direct, key, noise()[:size])
	}
}

func anOutageIsAPlainFailure(t *testing.T, p place) {
	var outages sync.WaitGroup
	for _, outcome := range []servers.Outcome{servers.Refuse, servers.Drop} {
		s, proxy := p.proxied(t)
		proxy.Intercept(servers.Always(outcome))
		outages.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for name, err := range everyOperation(ctx, s, "object") {
				wantFailure(t, name, err)
				wantNoSecret(t, p.Durable, err)
			}
			if ctx.Err() != nil {
				t.Error("the retries did not end")
			}
		})
	}
	outages.Wait()
	wantKeys(t, p.store(t), "")
}

func aContextEndsAHang(t *testing.T, p place) {
	s, proxy := p.proxied(t)
	proxy.Intercept(servers.Always(servers.Hang))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	for _, err := range everyOperation(ctx, s, "object") {
		wantError(t, err, context.DeadlineExceeded)
	}
}

func aMissingBucketIsNotAMissingObject(t *testing.T, p place) {
	bucket, _ := p.Durable.Bucket()
	p.Durable.Root = strings.Replace(p.Durable.Root, bucket, "no-such-bucket", 1)
	for name, err := range everyOperation(t.Context(), p.store(t), "object") {
		wantFailure(t, name, err)
	}
}

func aWrongSecretIsNotRepeated(t *testing.T, p place) {
	wrong := config.Secret(base64.StdEncoding.EncodeToString([]byte("not the secret")))
	switch d := &p.Durable; d.Backend {
	case config.BackendS3:
		d.SecretKey, d.SessionToken = wrong, "not-the-token"
	case config.BackendAzure:
		d.AccountKey = wrong
	case config.BackendGCS:
		uploadIDsAreNotRepeated(t, p)
		return
	}
	for name, err := range everyOperation(t.Context(), p.store(t), "object") {
		wantFailure(t, name, err)
		wantNoSecret(t, p.Durable, err)
	}
}

// The emulator of GCS checks no credentials. The secret there is the id of an upload, which anybody could write to.
func uploadIDsAreNotRepeated(t *testing.T, p place) {
	s, proxy := p.proxied(t)
	proxy.Intercept(func(r *http.Request, _ func() int) servers.Outcome {
		if r.URL.Query().Has("upload_id") {
			return servers.Drop
		}
		return servers.Deliver
	})
	err := s.Create(t.Context(), "object", writing(noise()))
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "upload_id") {
		t.Fatalf("got %v, want a failure without the upload's id", err)
	}
}

func wantNoSecret(t *testing.T, d config.Durable, err error) {
	t.Helper()
	for _, secret := range []config.Secret{d.SecretKey, d.SessionToken, d.AccountKey} {
		if err != nil && secret != "" && strings.Contains(err.Error(), string(secret)) {
			t.Errorf("the error holds a secret: %v", err)
		}
	}
}
