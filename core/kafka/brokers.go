package kafka

import (
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
)

// endpoint is where clients reach a broker.
type endpoint struct {
	host string
	port int32
}

func parseEndpoint(addr string) (endpoint, error) {
	host, portText, splitErr := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err := errors.Join(splitErr, err); err != nil {
		return endpoint{}, err
	}
	return endpoint{host: host, port: int32(port)}, nil
}

// memberEndpoint is where this listener's clients reach a broker of a cluster. It reports false for one that is not live,
// or has no listener of that name.
func (l *Listener) memberEndpoint(topics *cluster.Directory, node int32) (endpoint, bool) {
	member := topics.Members[node]
	addr := member.Listeners[l.Name]
	if l.Name == config.DefaultListener {
		addr = member.KafkaAddr
	}
	at, err := parseEndpoint(addr)
	return at, err == nil
}

// endpointOf is memberEndpoint, but a single broker goes by what suits this client.
func (c caller) endpointOf(topics *cluster.Directory, node int32) (endpoint, bool) {
	if !c.Controller.Clustered() {
		return c.self, true
	}
	return c.listener.memberEndpoint(topics, node)
}

// eachBroker visits the live brokers in order of id.
func (c caller) eachBroker(topics *cluster.Directory, visit func(node int32, at endpoint)) {
	for _, node := range slices.Sorted(maps.Keys(topics.Members)) {
		if at, live := c.endpointOf(topics, node); live {
			visit(node, at)
		}
	}
}

// checkReplicas checks a partition's replicas. The first will own it; the write buffer stands in for the others.
func (s *Server) checkReplicas(replicas []int32) error {
	if len(replicas) == 0 || len(distinct(slices.Clone(replicas))) < len(replicas) {
		return errcode.New(kerr.InvalidReplicaAssignment, "a partition needs at least one replica, and each on another broker")
	}
	for _, node := range replicas {
		if _, live := s.Controller.Directory().Members[node]; !live {
			return errcode.Newf(kerr.InvalidReplicaAssignment, "there is no live broker %d", node)
		}
	}
	if len(replicas) > 1 && !s.Controller.Replicated() {
		return errcode.New(kerr.InvalidReplicaAssignment, "more than one replica needs "+replicationNeeds)
	}
	return nil
}

const replicationNeeds = "a cluster with storage.write_buffer"
