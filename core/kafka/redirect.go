package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
)

// The first versions whose refusals name a partition's leader, and the tag of that field.
const (
	produceRedirectsFrom, produceLeaderTag = 10, 0
	fetchRedirectsFrom, fetchLeaderTag     = 16, 1
)

// redirects tells a client that came to the wrong broker which is the right one
// (KIP-951), and so spares it a back-off and a Metadata request. It serves one response.
type redirects struct {
	call    *call
	from    int16 // the version
	topics  *cluster.Directory
	leaders []int32 // those that have been named
}

// endPartition writes the tagged fields of a partition that was refused with err.
func (r *redirects) endPartition(e encoder, tag int, ref *topicRef, index int32, err error) {
	node, epoch := r.leader(ref, index, err)
	if node == meta.NoNode {
		e.noTags()
		return
	}
	if !slices.Contains(r.leaders, node) {
		r.leaders = append(r.leaders, node)
	}
	const leaderBytes = 4 + 4 + 1
	e.onlyTag(tag, leaderBytes)
	e.int32(node)
	e.int32(epoch)
	e.noTags()
}

// leader is meta.NoNode if there is nothing to tell.
func (r *redirects) leader(ref *topicRef, index int32, err error) (node, epoch int32) {
	moved := errors.Is(err, kerr.NotLeaderForPartition)
	if r.call.version < r.from || (!moved && !errors.Is(err, kerr.FencedLeaderEpoch)) {
		return meta.NoNode, 0
	}
	controller := r.call.conn.server.Controller
	if r.topics == nil {
		r.topics = controller.Directory()
	}
	topic := ref.lookup(r.topics)
	if !controller.Clustered() || topic.Partition(index) == nil {
		return meta.NoNode, 0
	}
	// This broker may be about to serve it. A client that was sent back here would not wait for that.
	if node, epoch = r.topics.Leader(topic, index); moved && node == controller.NodeID() {
		return meta.NoNode, 0
	}
	if _, reachable := r.call.conn.listener.memberEndpoint(r.topics, node); !reachable {
		return meta.NoNode, 0
	}
	return node, epoch
}

// endResponse writes the response's tagged fields: where the leaders are.
func (r *redirects) endResponse(e encoder) {
	if len(r.leaders) == 0 {
		e.noTags()
		return
	}
	const endpointsTag, nullRack, noTags = 0, 0, 0
	field := kbin.AppendCompactArrayLen(nil, len(r.leaders))
	for _, node := range r.leaders {
		at, _ := r.call.conn.listener.memberEndpoint(r.topics, node) // leader has checked
		field = kbin.AppendCompactString(kbin.AppendInt32(field, node), at.host)
		field = append(kbin.AppendInt32(field, at.port), nullRack, noTags)
	}
	e.onlyTag(endpointsTag, len(field))
	e.out.Bytes = append(e.out.Bytes, field...)
}
