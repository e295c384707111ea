// Package console is the read-only web console on the admin listener: embedded pages, and the JSON routes that they poll.
// Any broker shows the whole cluster, by asking each partition's owner over core/peer.
//
// core/broker wires it. It must never change anything, hold a shard for longer than a small copy takes, show a user what
// their rights hide, or pass off a figure that it could not get as zero.
package console

import (
	"context"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/peer"
)

// Options is what a Console looks at.
type Options struct {
	Controller *cluster.Controller
	Groups     *coordinator.Groups
	Peers      *peer.Server // nil for a single broker
	// ShardMetrics is gathered every sampleInterval, so it should hold the shards' metrics and no others.
	ShardMetrics prometheus.Gatherer
}

// Console answers the pages' questions, and those of other brokers' consoles.
type Console struct {
	controller *cluster.Controller
	groups     *coordinator.Groups
	peers      *peer.Client[question, answer] // nil for a single broker
	history    history

	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	sampling sync.WaitGroup
	// slots bound the answers that are being made. Each subject has its own, so a stuck disk or store spoils only its own views.
	slots [subjectCount]chan struct{}
}

// New starts to sample the metrics, and to answer the other brokers.
func New(opts Options) *Console {
	c := &Console{controller: opts.Controller, groups: opts.Groups}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for i := range c.slots {
		c.slots[i] = make(chan struct{}, slotsPerSubject)
	}
	c.sampling.Go(func() { c.history.follow(c.ctx, opts.ShardMetrics) })
	if opts.Peers != nil {
		token := c.controller.Directory().PeerToken
		c.peers = peer.NewClient[question, answer](opts.Peers, peer.Console, token)
		peer.Serve(opts.Peers, peer.Console, token, func(q question, reply func(answer)) {
			go func() { reply(c.askSelf(c.ctx, q)) }()
		})
	}
	return c
}

// Close returns once nothing waits for a shard. The shards must still run.
func (c *Console) Close() {
	c.cancel()
	c.sampling.Wait()
	if c.peers != nil {
		c.peers.Close()
	}
	for _, slots := range c.slots {
		for range cap(slots) {
			slots <- struct{}{}
		}
	}
}

// API is the JSON routes. They serve the pages, and may change with them in any release.
func (c *Console) API() guard.API {
	const describe = kmsg.ACLOperationDescribe
	return guard.API{Refuse: refuse, Routes: []guard.Route{
		{Pattern: "GET /console/api/session", Needs: guard.AnyUser, Serve: serveJSON(c.session)},
		{Pattern: "GET /console/api/overview", Needs: guard.OnCluster(describe), Serve: serveJSON(c.overview)},
		{Pattern: "GET /console/api/brokers", Needs: guard.OnCluster(describe), Serve: serveJSON(c.brokers)},
		{Pattern: "GET /console/api/topics", Needs: guard.AnyUser, Serve: serveJSON(c.topics)},
		{Pattern: "GET /console/api/topics/{topic}", Needs: guard.OnPathTopic(describe), Serve: serveJSON(c.topic)},
		{Pattern: "GET /console/api/topics/{topic}/settings", Needs: guard.OnPathTopic(kmsg.ACLOperationDescribeConfigs), Serve: serveJSON(c.settings)},
		{Pattern: "GET /console/api/topics/{topic}/records", Needs: guard.OnPathTopic(kmsg.ACLOperationRead), Serve: serveJSON(c.records)},
		{Pattern: "GET /console/api/groups", Needs: guard.AnyUser, Serve: serveJSON(c.groupList)},
		{Pattern: "GET /console/api/group", Needs: guard.OnQueryGroup(describe), Serve: serveJSON(c.group)},
	}}
}

// sessionView is what the pages need before they show anything.
type sessionView struct {
	User       string `json:"user,omitempty"` // empty without logins
	NodeID     int32  `json:"node_id"`
	ClusterID  string `json:"cluster_id"`
	Clustered  bool   `json:"clustered"`
	MayCluster bool   `json:"may_cluster"`
}

func (c *Console) session(r *http.Request) (sessionView, error) {
	sender := auth.SubjectOf(r.Context())
	view := sessionView{
		NodeID: c.controller.NodeID(), ClusterID: c.controller.ClusterID(), Clustered: c.controller.Clustered(),
		MayCluster: sender.MayCluster(kmsg.ACLOperationDescribe),
	}
	if sender.Name() != auth.Anonymous {
		view.User = sender.Name()
	}
	return view, nil
}
