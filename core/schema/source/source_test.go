package source

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/meta/metatest"
	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

const password = "s3cr3t"

var (
	orders = Topic{Target: "orders"}
	// A record of the first is one number, and of the second two.
	oneField  = sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"a","type":"int"}]}`}
	twoFields = sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"b","type":"int","default":0}]}`}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatal("it never happened that " + what)
		}
	}
}

func framed(id int, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + payload
}

// outcome names how a contract, or the failure to get one, takes a body.
func outcome(contract *schema.Contract, err error, body string) string {
	if err == nil {
		err = contract.Validate([]byte(body))
	}
	if _, invalid := errors.AsType[*model.ViolationError](err); invalid {
		return "invalid"
	} else if errors.Is(err, schema.ErrUnavailable) {
		return "unavailable"
	} else if err != nil {
		return err.Error()
	}
	return "valid"
}

func judge(t *testing.T, w *Watch, body string) string {
	contract, err := w.Contract(t.Context())
	return outcome(contract, err, body)
}

func judgeCached(w *Watch, body string) string {
	contract, err := w.Cached()
	return outcome(contract, err, body)
}

func expect(t *testing.T, w *Watch, body, want string) {
	t.Helper()
	if got := judge(t, w, body); got != want {
		t.Errorf("%q is %s, want %s", body, got, want)
	}
}

// open makes sources whose answers grow old only when a test says so.
func open(t *testing.T, opts Options) *Sources {
	t.Helper()
	s, err := Open(opts)
	check(t, err)
	s.refreshInterval = time.Hour
	return s
}

// server is a real registry behind a password, which counts its callers and can be made to fail.
type server struct {
	*sr.Client
	t       *testing.T
	store   *embedded.Store
	builtin *registry.Registry
	url     string
	calls   atomic.Int32
	down    atomic.Bool
}

func serve(t *testing.T) *server {
	store, err := embedded.Open(t.TempDir(), 1)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	s := &server{t: t, store: store, builtin: registry.New(store)}
	handler := guardtest.Handler(t, s.builtin.API())
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, given, _ := r.BasicAuth()
		if user != "admin" {
			s.calls.Add(1)
		}
		if given != password || s.down.Load() && user != "admin" {
			http.Error(w, "not now, "+given, http.StatusForbidden)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL
	s.Client, err = sr.NewClient(sr.URLs(s.url), sr.BasicAuth("admin", password))
	check(t, err)
	return s
}

func (s *server) outside() Options {
	return Options{RegistryURL: s.url, RegistryAuth: config.BasicAuth{Username: "reader", Password: password}}
}

func (s *server) create(subject string, what sr.Schema) int {
	s.t.Helper()
	id, err := s.RegisterSchema(s.t.Context(), subject, what, -1, -1)
	check(s.t, err)
	return id
}

func forBothRegistries(t *testing.T, test func(*testing.T, *server, *Sources)) {
	t.Run("built-in", func(t *testing.T) {
		s := serve(t)
		test(t, s, open(t, Options{Builtin: s.builtin}))
	})
	t.Run("outside", func(t *testing.T) {
		s := serve(t)
		test(t, s, open(t, s.outside()))
	})
}

func TestAnIDMustBeOneOfTheSubjects(t *testing.T) {
	forBothRegistries(t, func(t *testing.T, s *server, sources *Sources) {
		w := sources.Watch(orders)
		expect(t, w, `{}`, "valid")
		expect(t, w, "\x02", "invalid")

		first := s.create("orders-value", oneField)
		expect(t, w, framed(first, "\x02"), "valid")
		expect(t, w, framed(first, "\x02\x02"), "invalid")
		expect(t, w, "\x02", "valid")
		expect(t, w, framed(s.create("other-value", sr.Schema{Schema: `"int"`}), "\x02"), "invalid")

		second := s.create("orders-value", twoFields)
		if got := judgeCached(w, framed(second, "\x02\x02")); got != "unavailable" {
			t.Errorf("before the load a shard finds the new id %s", got)
		}
		eventually(t, "a shard knows the new id", func() bool { return judgeCached(w, framed(second, "\x02\x02")) == "valid" })
		eventually(t, "a shard refuses an unknown one", func() bool { return judgeCached(w, framed(99, "\x02")) == "invalid" })
		expect(t, w, framed(first, "\x02"), "valid")
		expect(t, w, "\x02", "invalid")
	})
}

func TestBundleHasEveryVersionWithItsReferences(t *testing.T) {
	forBothRegistries(t, func(t *testing.T, s *server, sources *Sources) {
		topic := Topic{Target: "a/b?c %é", Key: true}
		ids := func() (ids []int32) {
			bundle, err := sources.Bundle(t.Context(), topic)
			check(t, err)
			for _, v := range bundle.Versions {
				_, err := schema.Compile(v.Definition)
				check(t, err)
				ids = append(ids, v.ID)
			}
			return ids
		}
		if got := ids(); got != nil {
			t.Errorf("with no subject: %v", got)
		}
		s.create("part", oneField)
		for _, union := range []string{`["R"]`, `["R","null"]`, `["R","null","int"]`} {
			s.create(topic.subject(), sr.Schema{Schema: union, References: []sr.SchemaReference{{Name: "R", Subject: "part", Version: 1}}})
		}
		if got := ids(); !slices.Equal(got, []int32{2, 3, 4}) {
			t.Errorf("the ids are %v", got)
		}
		check(t, s.DeleteSchema(t.Context(), topic.subject(), 3, sr.SoftDelete))
		if got := ids(); !slices.Equal(got, []int32{2, 4, 3}) {
			t.Errorf("with the last deleted the ids are %v", got)
		}
		expect(t, sources.Watch(topic), framed(3, "\x02"), "valid")
		expect(t, sources.Watch(topic), framed(4, "\x02"), "invalid")
	})
}

func TestOtherSubjectsDoNotDisturbAWatch(t *testing.T) {
	s := serve(t)
	s.create("orders-value", oneField)
	w := open(t, Options{Builtin: s.builtin}).Watch(orders)
	before, err := w.Contract(t.Context())
	check(t, err)
	s.create("other-value", twoFields)
	_, err = w.Cached()
	check(t, err)
	ctx := t.Context()
	if allocations := testing.AllocsPerRun(100, func() {
		if after, _ := w.Contract(ctx); after != before {
			t.Error("the contract was made anew")
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestALaggingBrokerCatchesUpOnAnUnknownID(t *testing.T) {
	s := serve(t)
	store := metatest.Lag(s.store)
	w := open(t, Options{Builtin: registry.New(store)}).Watch(orders)
	first := s.create("orders-value", oneField)
	expect(t, w, "\x02", "valid")
	expect(t, w, framed(s.create("orders-value", twoFields), "\x02\x02"), "valid")
	expect(t, w, framed(98, "\x02"), "invalid")

	store.CutOff.Store(true)
	expect(t, w, framed(99, "\x02"), "unavailable")
	expect(t, w, framed(first, "\x02"), "valid")
}

func TestARequiredFieldThatTheSchemaLacksIsNoPass(t *testing.T) {
	s := serve(t)
	s.create("orders-value", oneField)
	w := open(t, Options{Builtin: s.builtin}).Watch(Topic{Target: "orders", Required: []string{"b"}})
	expect(t, w, "\x02", "unavailable")
	s.create("orders-value", twoFields)
	expect(t, w, "\x02\x02", "valid")
}

func TestAnOutageLetsNothingPassForWantOfASchema(t *testing.T) {
	s := serve(t)
	w := open(t, s.outside()).Watch(orders)
	expect(t, w, `{}`, "valid")

	s.down.Store(true)
	w.state.Load().due.Store(true)
	eventually(t, "it refuses", func() bool { return judge(t, w, `{}`) == "unavailable" })

	s.down.Store(false)
	w.state.Load().due.Store(true)
	expect(t, w, `{}`, "valid")
}

func TestAnOutageKeepsTheLastGoodAnswer(t *testing.T) {
	s := serve(t)
	first, sources := s.create("orders-value", oneField), open(t, s.outside())
	w := sources.Watch(orders)
	s.down.Store(true)
	for range 20 {
		expect(t, w, `{}`, "unavailable")
	}
	if _, err := sources.Bundle(t.Context(), orders); !errors.Is(err, schema.ErrUnavailable) || s.calls.Load() != 1 {
		t.Errorf("the bundle: %v, after %d calls", err, s.calls.Load())
	}

	s.down.Store(false)
	w.state.Load().due.Store(true)
	expect(t, w, "\x02", "valid")

	s.down.Store(true)
	second := s.create("orders-value", twoFields)
	expect(t, w, framed(second, "\x02\x02"), "unavailable")
	expect(t, w, framed(first, "\x02"), "valid")
	if bundle, err := sources.Bundle(t.Context(), orders); !errors.Is(err, schema.ErrUnavailable) {
		t.Errorf("an archive would be written without the newest version: %+v, %v", bundle, err)
	}

	s.down.Store(false)
	w.state.Load().due.Store(true)
	eventually(t, "it has the new version", func() bool { return judge(t, w, "\x02\x02") == "valid" })
}

func TestCallersDoNotDecideHowOftenTheRegistryIsAsked(t *testing.T) {
	s := serve(t)
	s.create("orders-value", oneField)
	w := open(t, s.outside()).Watch(orders)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { expect(t, w, "\x02", "valid") })
	}
	group.Wait()
	if calls := s.calls.Swap(0); calls > 6 {
		t.Errorf("%d calls for the first load", calls)
	}
	began := time.Now()
	for id := range 20_000 {
		expect(t, w, framed(id+2, "\x02"), "invalid")
	}
	allowed := 2 * (doubtBurst + doubtsInSecond*time.Since(began).Seconds())
	if calls := s.calls.Load(); float64(calls) > allowed || len(w.doubts.since) > maxDoubts {
		t.Errorf("%d calls where %v are allowed, and %d ids kept", calls, allowed, len(w.doubts.since))
	}
}

func TestErrorsAndLogsHoldNoSecret(t *testing.T) {
	s := serve(t)
	expect(t, open(t, Options{RegistryURL: s.url, RegistryAuth: config.BasicAuth{Username: "reader", Password: password}}).Watch(orders), `{}`, "valid")
	for url, secret := range map[string]config.Secret{s.url: password + "x", s.url + "/wrong/path": password} {
		var log strings.Builder
		opts := Options{RegistryURL: url, RegistryAuth: config.BasicAuth{Username: "reader", Password: secret}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		_, err := open(t, opts).Watch(orders).Contract(t.Context())
		if said := fmt.Sprint(err, log.String()); !errors.Is(err, schema.ErrUnavailable) || strings.Contains(said, password) || !strings.Contains(said, "status 40") {
			t.Errorf("got %s", said)
		}
	}
}

func TestAttachedSchemaIsFollowed(t *testing.T) {
	var text atomic.Pointer[string]
	sources := open(t, Options{Attached: func(_ context.Context, target string) (model.Definition, bool, error) {
		if target != "orders" {
			return model.Definition{}, false, errors.New("no such topic")
		} else if text.Load() == nil {
			return model.Definition{}, false, nil
		}
		return model.Definition{Format: model.Avro, Text: *text.Load()}, true, nil
	}})
	sources.refreshInterval = 10 * time.Millisecond
	expect(t, sources.Watch(Topic{Target: "other"}), `{}`, "unavailable")
	w := sources.Watch(orders)
	expect(t, w, `{}`, "valid")
	text.Store(&oneField.Schema)
	eventually(t, "it has the schema", func() bool { return judge(t, w, "\x02") == "valid" })
	expect(t, w, `{}`, "invalid")
}
