package coordinator

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
)

// callTimeout bounds a call to a broker that is alive, but whose writes are stalled.
const callTimeout = 5 * time.Second

var errTopicNotKnown = errcode.New(kerr.CoordinatorNotAvailable, "the transaction's coordinator does not know the partition yet")

// peerRequest is what one broker asks of another. Exactly one field is set.
type peerRequest struct {
	Enrolment *remoteEnrolment
	Markers   *remoteMarkers
}

type remoteEnrolment struct {
	Enrolment txn.Enrolment
	TopicID   meta.TopicID
}

// remoteMarkers is all of one transaction's markers for one broker.
//
// Under version 1 of the transaction protocol, a marker that landed after its own
// retry could end the producer's next transaction. It cannot: a retry at the same
// broker stays behind it, and a retry elsewhere implies another leader epoch.
type remoteMarkers struct {
	Marker batch.Marker
	V2     bool
	To     []markerTarget
}

type markerTarget struct {
	Partition   txn.Partition
	TopicID     meta.TopicID
	LeaderEpoch int32
}

// peerResponse has the outcome of the enrolment, or of each marker.
type peerResponse struct{ Outcomes []outcome }

// outcome is an error as it travels.
type outcome struct {
	Code   int16
	Reason string
}

func outcomeOf(err error) outcome {
	if err == nil {
		return outcome{}
	}
	return outcome{Code: errcode.Of(err), Reason: err.Error()}
}

func (o outcome) err() error {
	if o.Code == 0 {
		return nil
	}
	return errcode.New(kerr.TypedErrorForCode(o.Code), o.Reason)
}

// call asks another broker, off the shard from, where done then gets count outcomes.
func (t *Transactions) call(from *shard.Shard, to meta.Member, req peerRequest, count int, done func([]error)) {
	outcomes := make([]error, count)
	from.Background(func() {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		resp, err := t.client.Call(ctx, to.PeerAddr, req)
		switch {
		case err != nil:
			resp.Outcomes = slices.Repeat([]outcome{{Code: kerr.CoordinatorNotAvailable.Code, Reason: err.Error()}}, count)
		case len(resp.Outcomes) != count:
			resp.Outcomes = slices.Repeat([]outcome{{Code: kerr.UnknownServerError.Code, Reason: "another broker did not understand this one"}}, count)
		}
		for i, o := range resp.Outcomes {
			outcomes[i] = o.err()
		}
	}, func() { done(outcomes) })
}

// servePeer starts a call from another broker.
func (t *Transactions) servePeer(req peerRequest, reply func(peerResponse)) {
	switch {
	case req.Enrolment != nil:
		t.serveEnrolment(req.Enrolment, func(err error) { reply(peerResponse{Outcomes: []outcome{outcomeOf(err)}}) })
	case req.Markers != nil && len(req.Markers.To) > 0:
		t.serveMarkers(req.Markers, reply)
	default:
		reply(peerResponse{})
	}
}

// serveEnrolment takes only a partition that this broker knows. Later on it would take another for deleted, and write no marker.
func (t *Transactions) serveEnrolment(req *remoteEnrolment, done func(error)) {
	asked := req.Enrolment
	enrol := func() bool {
		host := t.For(asked.TransactionalID)
		if host == nil || t.controller.Directory().ByID[req.TopicID].Partition(asked.Partition.Index) == nil {
			return false
		}
		host.Shard().Post(func() { ask(host, enrolOp(asked), flatten(done)) })
		return true
	}
	if !enrol() {
		t.catchingUp.Go(func() {
			if t.controller.CatchUp(); !enrol() {
				done(errTopicNotKnown)
			}
		})
	}
}

// serveMarkers posts every marker to its shard before it returns, which keeps them ahead of the caller's next.
func (t *Transactions) serveMarkers(req *remoteMarkers, reply func(peerResponse)) {
	topics, outcomes := t.controller.Directory(), make([]outcome, len(req.To))
	var finished atomic.Int64
	for i, target := range req.To {
		done := func(err error) {
			if outcomes[i] = outcomeOf(err); finished.Add(1) == int64(len(outcomes)) {
				reply(peerResponse{Outcomes: outcomes})
			}
		}
		if p := topics.ByID[target.TopicID].Partition(target.Partition.Index); p != nil {
			p.Owner().Post(func() { t.mark(p, target.LeaderEpoch, req.Marker, req.V2, done) })
		} else {
			done(kerr.UnknownTopicID)
		}
	}
}
