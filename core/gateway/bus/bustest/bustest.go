// Package bustest is the suite that every bus passes. Only tests import it.
package bustest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

const (
	patience = time.Minute
	// tooManyBytes is more than Pub/Sub takes, or a Kafka topic by default.
	tooManyBytes = 11 << 20
)

// Stored is a message as a consumer finds it.
type Stored struct {
	bus.Message
	bus.Receipt
}

// Harness is a bus, and a way round it.
type Harness struct {
	Bus bus.Bus
	// NewTarget creates an empty topic.
	NewTarget func(t *testing.T) string
	// Read waits for count messages, and returns all that there are, those of one key in order.
	Read           func(t *testing.T, target string, count int) []Stored
	CreatesTargets bool
}

// Run tests h.Bus, and leaves it open.
func Run(t *testing.T, h Harness) {
	for name, test := range map[string]func(*testing.T, Harness){
		"a message is stored where its receipt says": testReceipts,
		"keys stay in order":                         testOrder,
		"a failure stops its key and no other":       testFailure,
		"a missing target":                           testMissingTarget,
		"a context that has ended":                   testEndedContext,
	} {
		t.Run(name, func(t *testing.T) { test(t, h) })
	}
}

// Route returns a route to target with the default tuning.
func Route(target string) config.Route {
	return config.Route{Name: target, Target: target, Tuning: config.DefaultTuning()}
}

// Publisher returns b's for route.
func Publisher(t *testing.T, b bus.Bus, route config.Route) bus.Publisher {
	t.Helper()
	p, err := b.Publisher(route)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Message returns one without headers. An empty key is none.
func Message(key, value string) bus.Message {
	m := bus.Message{Value: []byte(value)}
	if key != "" {
		m.Key = []byte(key)
	}
	return m
}

// Publish returns the outcomes of messages.
func Publish(ctx context.Context, p bus.Publisher, messages ...bus.Message) ([]bus.Receipt, []error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	receipts, errs := make([]bus.Receipt, len(messages)), make([]error, len(messages))
	p.Publish(ctx, messages, receipts, errs)
	return receipts, errs
}

// MustPublish fails the test, from any goroutine, unless every message is written.
func MustPublish(t *testing.T, p bus.Publisher, messages ...bus.Message) []bus.Receipt {
	t.Helper()
	receipts, errs := Publish(t.Context(), p, messages...)
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
	return receipts
}

// ExpectErrors fails the test unless each error wraps the one that is wanted, or both are nil.
func ExpectErrors(t *testing.T, errs []error, want ...error) {
	t.Helper()
	if !slices.EqualFunc(errs, want, errors.Is) {
		t.Errorf("the errors are %v, want %v", errs, want)
	}
}

// ExpectValues fails the test unless stored has just these values, by key and in order. The empty key is none, whose
// values may come in any order.
func ExpectValues(t *testing.T, stored []Stored, want map[string][]string) {
	t.Helper()
	got := map[string][]string{}
	for _, s := range stored {
		got[string(s.Key)] = append(got[string(s.Key)], string(s.Value))
	}
	slices.Sort(got[""])
	if !reflect.DeepEqual(got, want) {
		t.Errorf("stored %.40q\n  want %.40q", got, want)
	}
}

func testReceipts(t *testing.T, h Harness) {
	target := h.NewTarget(t)
	sample := func() []bus.Message {
		return []bus.Message{
			Message("", "no key"), Message("k", "\x00\xff"), Message("ключ", "v"),
			{Value: []byte("headers"), Headers: []batch.Header{{Key: []byte("a"), Value: []byte("1")}, {Key: []byte("b"), Value: []byte("2")}}},
			{Value: bytes.Repeat([]byte("large"), 100_000)},
		}
	}
	sent := sample()
	receipts := MustPublish(t, Publisher(t, h.Bus, Route(target)), sent...)
	for _, m := range sent {
		clear(m.Value)
	}
	stored := h.Read(t, target, len(sent))
	if len(stored) != len(sent) {
		t.Errorf("%d messages are stored, want %d", len(stored), len(sent))
	}
	for i, want := range sample() {
		at := slices.IndexFunc(stored, func(s Stored) bool { return s.Receipt == receipts[i] })
		if at < 0 || !reflect.DeepEqual(stored[at].Message, want) {
			t.Errorf("message %d is not at %+v", i, receipts[i])
		}
	}
}

func testOrder(t *testing.T, h Harness) {
	target := h.NewTarget(t)
	p := Publisher(t, h.Bus, Route(target))
	want, total := map[string][]string{}, 0
	var senders sync.WaitGroup
	for sender := range 6 {
		var calls [][]bus.Message
		for _, length := range []int{1, 2, 250, 1, 7} {
			var call []bus.Message
			for i := range length {
				key := fmt.Sprint("key-", sender, "-", i%2)
				value := strconv.Itoa(len(want[key]))
				call, want[key] = append(call, Message(key, value)), append(want[key], value)
			}
			calls, total = append(calls, call), total+length
		}
		senders.Go(func() {
			for _, call := range calls {
				MustPublish(t, p, call...)
			}
		})
	}
	senders.Wait()
	ExpectValues(t, h.Read(t, target, total), want)
}

func testFailure(t *testing.T, h Harness) {
	target := h.NewTarget(t)
	p := Publisher(t, h.Bus, Route(target))
	huge := make([]byte, tooManyBytes)
	_, errs := Publish(t.Context(), p,
		Message("a", "1"), bus.Message{Key: []byte("a"), Value: huge}, Message("b", "1"), Message("a", "lost"),
		bus.Message{Value: huge}, Message("", "1"))
	ExpectErrors(t, errs, nil, bus.ErrTooLarge, nil, bus.ErrSkipped, bus.ErrTooLarge, nil)
	MustPublish(t, p, Message("a", "2"))
	ExpectValues(t, h.Read(t, target, 4), map[string][]string{"a": {"1", "2"}, "b": {"1"}, "": {"1"}})
}

func testMissingTarget(t *testing.T, h Harness) {
	target := h.NewTarget(t) + "-missing"
	p := Publisher(t, h.Bus, Route(target))
	if h.CreatesTargets {
		MustPublish(t, p, Message("k", "v"))
		ExpectValues(t, h.Read(t, target, 1), map[string][]string{"k": {"v"}})
		return
	}
	_, errs := Publish(t.Context(), p, Message("k", "v"), Message("", "v"))
	ExpectErrors(t, errs, bus.ErrNoTarget, bus.ErrNoTarget)
}

func testEndedContext(t *testing.T, h Harness) {
	target := h.NewTarget(t)
	p := Publisher(t, h.Bus, Route(target))
	ended, end := context.WithCancel(t.Context())
	end()
	_, errs := Publish(ended, p, Message("k", "doubtful"))
	MustPublish(t, p, Message("k", "later"))
	stored, want := h.Read(t, target, 1), []string{"later"}
	if errs[0] == nil || len(stored) > 1 {
		want = []string{"doubtful", "later"}
	}
	ExpectValues(t, stored, map[string][]string{"k": want})
}
