package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/peer"
)

// forwardTimeout ends an attempt at a stalled broker, so that the next can go to its successor.
const forwardTimeout = 5 * time.Second

// forwarded is a batch for a partition's owner. Its sender's rights have been checked where it was published.
type forwarded struct {
	Topic     meta.TopicID
	Partition int32
	Batch     []byte // as a producer sends it
	AcksAll   bool
}

type forwardOutcome struct {
	Offset int64
	Code   int16 // Kafka's
	Reason string
}

// joinPeers lets the bus reach the other brokers, and them reach it.
func (b *Bus) joinPeers(peers *peer.Server) {
	token := b.controller.Directory().PeerToken
	b.owners = peer.NewClient[forwarded, forwardOutcome](peers, peer.Publishes, token)
	peer.Serve(peers, peer.Publishes, token, func(req forwarded, reply func(forwardOutcome)) {
		// A lane has one batch in flight, and its sequence and epoch deal with any that it has given up on.
		go func() {
			offset, err := b.appendForwarded(req)
			outcome := forwardOutcome{Offset: offset, Code: errcode.Of(err)}
			if err != nil {
				outcome.Reason = err.Error()
			}
			reply(outcome)
		}()
	})
}

// forward makes one attempt at the broker at addr, and returns the batch's first offset.
func (b *Bus) forward(ctx context.Context, addr string, req forwarded) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	req.Batch = slices.Clone(req.Batch) // the client may still read a request after its context has ended
	switch outcome, err := b.owners.Call(ctx, addr, req); {
	case err != nil:
		return 0, fmt.Errorf("%w: reach the partition's owner: %w", kerr.NetworkException, err)
	case outcome.Code != 0:
		return 0, errcode.New(kerr.TypedErrorForCode(outcome.Code), outcome.Reason)
	default:
		return outcome.Offset, nil
	}
}

// appendForwarded does what a Produce request would. It never forwards again: the lane looks for the owner.
func (b *Bus) appendForwarded(req forwarded) (offset int64, err error) {
	topic := b.controller.Directory().ByID[req.Topic]
	to := topic.Partition(req.Partition)
	if to == nil || b.ctx.Err() != nil {
		return 0, errcode.New(kerr.NotLeaderForPartition, "the partition's owner does not serve it")
	}
	f := newFlight(nil)
	defer f.release()
	if f.Batch, err = b.admit(&f.checker, topic, req.Batch, f.nowMs); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), forwardTimeout)
	defer cancel()
	if offset, err = b.appendHere(ctx, f, to, req.AcksAll); f.abandoned {
		return 0, errcode.Newf(kerr.RequestTimedOut, "the partition's owner gave up waiting: %v", err)
	}
	return offset, err
}
