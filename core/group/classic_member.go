package group

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/timers"
)

// protocol is an assignment strategy that a member offers. Its metadata is opaque to the broker.
type protocol struct {
	name     string
	metadata []byte
}

// terms is what a member states each time it joins.
type terms struct {
	sessionTimeoutMs   int32
	rebalanceTimeoutMs int32
	protocols          []protocol // most preferred first, each name once
}

func termsOf(req *kmsg.JoinGroupRequest) terms {
	t := terms{
		sessionTimeoutMs:   req.SessionTimeoutMillis,
		rebalanceTimeoutMs: req.RebalanceTimeoutMillis,
		protocols:          make([]protocol, 0, len(req.Protocols)),
	}
	if req.Version == 0 {
		t.rebalanceTimeoutMs = req.SessionTimeoutMillis
	}
	seen := make(map[string]bool)
	for _, p := range req.Protocols {
		if !seen[p.Name] {
			seen[p.Name] = true
			t.protocols = append(t.protocols, protocol{p.Name, bytes.Clone(p.Metadata)})
		}
	}
	return t
}

func sameProtocols(these, those []protocol) bool {
	return slices.EqualFunc(these, those, func(a, b protocol) bool {
		return a.name == b.name && bytes.Equal(a.metadata, b.metadata)
	})
}

func (t *terms) metadataFor(name string) (metadata []byte, offered bool) {
	for _, p := range t.protocols {
		if p.name == name {
			return p.metadata, true
		}
	}
	return nil, false
}

// classicMember is one member of a classicGroup. Responses share its byte slices and pointers, so
// those are replaced and never written through.
type classicMember struct {
	id         string
	instanceID *string // nil unless the member is static
	client     Client
	terms
	assignment []byte

	index    int          // in classicGroup.members
	session  timers.Timer // stays stopped if it fires while the member is parked
	isNew    bool         // has not yet seen a rebalance complete
	mustSync bool         // has sent no SyncGroup in this generation

	// Parked requests. Neither is set while the group is stable or empty.
	join joinReply
	sync syncReply
}
