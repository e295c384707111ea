package txn

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribe(t *testing.T) {
	type described = kmsg.DescribeTransactionsResponseTransactionState
	w := newWorld(t)
	w.open(v2, "idle")
	w.open(v2, "x", b0, a1, a0)
	for id, want := range map[string]described{
		"":     {ErrorCode: 42},
		"y":    {ErrorCode: 105},
		"idle": {State: "Empty", TimeoutMillis: 60_000, StartTimestamp: -1, ProducerID: 100},
		"x": {
			State: "Ongoing", TimeoutMillis: 60_000, StartTimestamp: w.now.UnixMilli(), ProducerID: 101,
			Topics: []kmsg.DescribeTransactionsResponseTransactionStateTopic{
				{Topic: "a", Partitions: []int32{0, 1}}, {Topic: "b", Partitions: []int32{0}},
			},
		},
	} {
		want.TransactionalID = id
		if got := w.describe(id); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestListFilters(t *testing.T) {
	w := newWorld(t)
	w.open(v2, "idle")
	w.open(v2, "old", a0)
	w.advance(time.Second)
	w.open(v2, "old-2", a0)
	w.end(v2, "done", w.open(v2, "done", a0), commit).want(nil)

	type request = kmsg.ListTransactionsRequest
	for _, test := range []struct {
		req           request
		want, unknown []string
	}{
		{req: request{}, want: []string{"done", "idle", "old", "old-2"}},
		{req: request{StateFilters: []string{"CompleteCommit", "Empty", "Dead"}}, want: []string{"done", "idle"}},
		{req: request{StateFilters: []string{"ongoing", "Unknown", "ongoing"}}, unknown: []string{"ongoing", "Unknown"}},
		{req: request{ProducerIDFilters: []int64{101, 7}}, want: []string{"old"}},
		{req: request{Version: 1, DurationFilterMillis: 999, StateFilters: []string{"Ongoing"}}, want: []string{"old"}},
		{req: request{Version: 1, DurationFilterMillis: 1000, StateFilters: []string{"Ongoing"}}},
		{req: request{TransactionalIDPattern: new("old|one|id|idle")}, want: []string{"idle", "old"}},
	} {
		filter, unknown, err := ParseFilter(&test.req)
		var got []string
		w.c.List(w.now, filter, func(listed []kmsg.ListTransactionsResponseTransactionState) {
			for _, l := range listed {
				got = append(got, l.TransactionalID)
			}
		})
		w.settle()
		if err != nil || !slices.Equal(got, test.want) || !slices.Equal(unknown, test.unknown) {
			t.Errorf("%+v: got %v, unknown %v, error %v", test, got, unknown, err)
		}
	}
	if _, _, err := ParseFilter(&request{TransactionalIDPattern: new("(")}); !errors.Is(err, kerr.InvalidRegularExpression) {
		t.Errorf("a bad pattern: %v", err)
	}
}
