package txn

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

func TestEnrolmentsThatArriveTogetherShareARecord(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x")
	var results []*result
	for index := range int32(1000) {
		results = append(results, w.enrol("x", p, Partition{"wide", 999 - index}, true))
	}
	w.tick()
	results = append(results, w.enrol("x", p, Partition{"wide", 0}, true), w.enrol("x", p, Partition{"wide", 0}, false))
	for _, r := range results {
		r.wantNoReply()
	}
	for _, r := range results {
		r.want(nil)
	}
	if got := w.describe("x").Topics; len(w.batches) != 2 || len(got) != 1 || len(got[0].Partitions) != 1000 {
		t.Errorf("%d batches enrolled %v", len(w.batches), got)
	}
}

func TestVerificationDoesNotWaitForOtherTransactions(t *testing.T) {
	w := newWorld(t)
	other, p := w.open(v1, "other"), w.open(v1, "x", a0)
	w.init("other", other)
	if r := w.enrol("x", p, a0, false); r.replies != 1 || r.code != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestWriteOutsideATransactionIsRefused(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x", a0)
	w.enrol("x", p, a0, false).want(nil)
	w.enrol("x", p, a1, false).want(kerr.TransactionAbortable)
	w.enrol("x", producer{7, 0}, a0, false).want(kerr.InvalidProducerIDMapping)
	w.enrol("y", p, a0, true).want(kerr.InvalidProducerIDMapping)
	w.enrol("", p, a0, true).want(kerr.InvalidRequest)

	w.end(v1, "x", p, commit)
	w.enrol("x", p, a0, false).want(kerr.TransactionAbortable)
}

func TestLateWriteCannotJoinTheNextTransaction(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x", a0)
	w.end(v2, "x", p, commit)
	w.enrol("x", p, a1, true).want(kerr.ProducerFenced)
	w.wantState("x", "CompleteCommit")
}

func TestUnwrittenEnrolmentGetsItsMarker(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x")
	enrolled := w.enrol("x", p, a0, true)
	w.end(v2, "x", p, abort).want(nil)
	enrolled.want(nil)
	w.wantMarkers(a0, p.bumped().marker(abort))
}

func TestFailedEnrolmentOpensNothing(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x")
	w.appendErr = errUnavailable
	w.enrol("x", p, a0, true).want(kerr.CoordinatorNotAvailable)
	w.wantState("x", "Empty")
}

func TestOneBadPartitionAddsNone(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x")
	got := map[Partition]int16{}
	w.c.AddPartitionsToTxn(w.now, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: "x", ProducerID: p.id, Topics: []kmsg.AddPartitionsToTxnRequestTopic{
			{Topic: "a", Partitions: []int32{9, 0, 0}}, {Topic: "__transaction_state", Partitions: []int32{0}},
		},
	}, func(resp *kmsg.AddPartitionsToTxnResponse) {
		for _, topic := range resp.Topics {
			for _, answer := range topic.Partitions {
				got[Partition{topic.Topic, answer.Partition}] += answer.ErrorCode
			}
		}
	})
	if want := (map[Partition]int16{a0: 55, {"a", 9}: 3, {"__transaction_state", 0}: 29}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	w.wantState("x", "Empty")
}

func TestOffsetsJoinTheTransaction(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x")
	addOffsets := func(version int16, p producer) *result {
		r := &result{w: w}
		req := &kmsg.AddOffsetsToTxnRequest{Version: version, TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch}
		w.c.AddOffsetsToTxn(w.now, req, b0, func(resp *kmsg.AddOffsetsToTxnResponse) { r.set(resp.ErrorCode, p) })
		return r
	}
	addOffsets(1, p.bumped()).want(kerr.InvalidProducerEpoch)
	addOffsets(2, p.bumped()).want(kerr.ProducerFenced)
	addOffsets(4, p).want(nil)
	w.end(v1, "x", p, commit).want(nil)
	w.wantMarkers(b0, p.marker(commit))
}

func TestWritersGetErrorsThatTheyKnow(t *testing.T) {
	for _, test := range []struct {
		translate     func(error, int16) error
		err           error
		version, want int16
	}{
		{ProduceError, nil, 12, 0}, {ProduceError, kerr.ProducerFenced, 12, 47}, {ProduceError, kerr.InvalidProducerIDMapping, 12, 49},
		{ProduceError, kerr.TransactionAbortable, 10, 48}, {ProduceError, kerr.TransactionAbortable, 11, 120},
		{ProduceError, kerr.ConcurrentTransactions, 11, 19}, {ProduceError, kerr.ConcurrentTransactions, 12, 51},
		{ProduceError, kerr.NotCoordinator, 12, 19}, {ProduceError, errUnavailable, 3, 19},
		{OffsetCommitError, nil, 5, 0}, {OffsetCommitError, kerr.ProducerFenced, 5, 47}, {OffsetCommitError, errUnavailable, 5, 15},
		{OffsetCommitError, kerr.TransactionAbortable, 3, 48}, {OffsetCommitError, kerr.TransactionAbortable, 4, 120},
		{OffsetCommitError, kerr.CoordinatorLoadInProgress, 1, 15}, {OffsetCommitError, kerr.CoordinatorLoadInProgress, 2, 14},
	} {
		if got := errcode.Of(test.translate(test.err, test.version)); got != test.want {
			t.Errorf("%v in version %d: got %d, want %d", test.err, test.version, got, test.want)
		}
	}
}
