package group

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// player is a client of testGroup, on either protocol, that keeps track of what it consumes.
type player interface {
	// act takes the next step that a well-behaved client would.
	act()
	leave()
	// forget is a restart of the client, or its finding out that it was removed.
	forget()
	memberID() string
	consuming() holdings
}

// peer is a player on the consumer protocol. It takes up new partitions at once, but lets go of old
// ones only in act.
type peer struct {
	w          *world
	id         string
	instanceID *string
	topics     []string
	regex      *string
	assignor   *string
	rights     Rights

	epoch          int32
	granted, owned holdings
	mustRestate    bool
}

func (w *world) peer(id string, topics ...string) *peer {
	return &peer{w: w, id: id, topics: append([]string{}, topics...), owned: holdings{}}
}

func (w *world) staticPeer(id, instanceID string, topics ...string) *peer {
	p := w.peer(id, topics...)
	p.instanceID = &instanceID
	return p
}

func (p *peer) memberID() string    { return p.id }
func (p *peer) consuming() holdings { return p.owned }
func (p *peer) forget()             { p.epoch, p.granted, p.owned = joinEpoch, nil, holdings{} }

// bareRequest says only who is sending it.
func (p *peer) bareRequest(epoch int32) *beatRequest {
	return &beatRequest{Version: 1, Group: testGroup, MemberID: p.id, MemberEpoch: epoch, InstanceID: p.instanceID, RebalanceTimeoutMillis: -1}
}

func (p *peer) request() *beatRequest {
	req := p.bareRequest(p.epoch)
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for _, run := range byTopic(p.owned.sorted()) {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: run.topic, Partitions: run.indexes})
	}
	if p.epoch == joinEpoch || p.mustRestate {
		req.RebalanceTimeoutMillis = int32(rebalanceTimeout.Milliseconds())
		req.SubscribedTopicNames, req.SubscribedTopicRegex, req.ServerAssignor = p.topics, p.regex, p.assignor
	}
	return req
}

func (w *world) beat(req *beatRequest) *beatResponse {
	w.t.Helper()
	return call(w, w.c.ConsumerGroupHeartbeat, req).get()
}

func (p *peer) beat() *beatResponse {
	resp := call(p.w, p.heartbeat, p.request()).get()
	p.mustRestate = resp.ErrorCode != 0
	switch resp.ErrorCode {
	case 0:
		p.epoch = resp.MemberEpoch
	case kerr.FencedMemberEpoch.Code, kerr.UnknownMemberID.Code, kerr.GroupIDNotFound.Code:
		p.forget()
	}
	if resp.Assignment != nil {
		p.granted = holdings{}
		for _, topic := range resp.Assignment.Topics {
			for _, index := range topic.Partitions {
				p.granted[partition{Topic: topic.TopicID, Index: index}] = 0
			}
		}
		maps.Copy(p.owned, p.granted)
	}
	return resp
}

func (p *peer) act() {
	maps.DeleteFunc(p.owned, func(each partition, _ int32) bool { return !p.granted.has(each) })
	p.beat()
}

func (p *peer) subscribe(topics ...string) {
	p.topics, p.mustRestate = append([]string{}, topics...), true
}

func (p *peer) leave() {
	p.forget()
	epoch := int32(leaveEpoch)
	if p.instanceID != nil {
		epoch = awayEpoch
	}
	p.w.beat(p.bareRequest(epoch))
}

// veteran is a player on the classic protocol, with real subscriptions and assignments.
type veteran struct {
	w           *world
	instanceID  *string
	topics      []string
	cooperative bool

	id         string
	generation int32
	owned      holdings
	mustJoin   bool
	joined     *joinAnswer // at most one of these two is set, while it rebalances
	synced     *syncAnswer
}

func (w *world) veteran(topics ...string) *veteran {
	return &veteran{w: w, topics: topics, mustJoin: true}
}

func (v *veteran) memberID() string    { return v.id }
func (v *veteran) consuming() holdings { return v.owned }

func (v *veteran) forget() { v.id, v.owned, v.mustJoin, v.joined, v.synced = "", nil, true, nil, nil }

func (v *veteran) leave() {
	req := &kmsg.LeaveGroupRequest{Version: 5, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{{MemberID: v.id}}}
	v.forget()
	call(v.w, v.w.c.LeaveGroup, req)
}

func (v *veteran) act() {
	switch {
	case v.joined != nil && v.joined.arrived:
		resp := v.joined.resp
		if v.joined = nil; resp.ErrorCode == 0 || resp.ErrorCode == kerr.MemberIDRequired.Code {
			v.id, v.generation = resp.MemberID, resp.Generation
		}
		if v.succeeded(resp.ErrorCode) {
			v.sync(resp)
		}
	case v.synced != nil && v.synced.arrived:
		resp := v.synced.resp
		if v.synced = nil; v.succeeded(resp.ErrorCode) {
			v.takeUp(resp.MemberAssignment)
		}
	case v.joined != nil || v.synced != nil:
	case v.mustJoin:
		v.mustJoin, v.joined = false, call(v.w, v.w.c.JoinGroup, v.joinRequest())
		if v.joined.arrived {
			v.act()
		}
	default:
		v.succeeded(v.heartbeat())
	}
}

func (v *veteran) heartbeat() int16 {
	req := &kmsg.HeartbeatRequest{Version: 4, Group: testGroup, Generation: v.generation, MemberID: v.id, InstanceID: v.instanceID}
	return call(v.w, v.w.c.Heartbeat, req).get().ErrorCode
}

func (v *veteran) succeeded(code int16) bool {
	switch code {
	case 0:
		return true
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
		v.forget()
	case kerr.IllegalGeneration.Code:
		v.owned = nil
	}
	v.mustJoin = true
	return false
}

func (v *veteran) joinRequest() *kmsg.JoinGroupRequest {
	if !v.cooperative {
		v.owned = nil
	}
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: v.topics}
	for _, t := range v.w.c.named(v.owned.sorted()) {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: t.Topic, Partitions: t.Partitions})
	}
	return &kmsg.JoinGroupRequest{
		Version: 9, Group: testGroup, MemberID: v.id, InstanceID: v.instanceID, ProtocolType: consumerProtocolType,
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "dealt", Metadata: subscription.AppendTo(nil)}},
	}
}

func (v *veteran) sync(joined *kmsg.JoinGroupResponse) {
	v.synced = call(v.w, v.w.c.SyncGroup, &kmsg.SyncGroupRequest{
		Version: 5, Group: testGroup, Generation: v.generation, MemberID: v.id, InstanceID: v.instanceID,
		ProtocolType: joined.ProtocolType, Protocol: joined.Protocol, GroupAssignment: v.deal(joined.Members),
	})
}

// deal is the leader's work: round robin, but a partition that another member claims waits a round.
func (v *veteran) deal(members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	takers, claimants := make(map[string][]int), make(map[partition]int)
	for i, m := range members {
		subscription, err := parseSubscription(m.ProtocolMetadata)
		wantEqual(v.w.t, err, nil)
		for _, name := range subscription.Topics {
			takers[name] = append(takers[name], i)
		}
		for _, p := range v.w.c.claimed(&subscription) {
			claimants[p] = i
		}
	}
	assignments := make([]kmsg.ConsumerMemberAssignment, len(members))
	for _, name := range slices.Sorted(maps.Keys(takers)) {
		for index := range v.w.topics[name].Partitions {
			i := takers[name][int(index)%len(takers[name])]
			if claimant, claimed := claimants[partition{Topic: v.w.topics[name].ID, Index: index}]; !claimed || claimant == i {
				assignments[i].Topics = append(assignments[i].Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: []int32{index}})
			}
		}
	}
	dealt := make([]kmsg.SyncGroupRequestGroupAssignment, len(members))
	for i, m := range members {
		dealt[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignments[i].AppendTo(nil)}
	}
	return dealt
}

func (v *veteran) takeUp(assignment []byte) {
	partitions, err := v.w.c.parseAssignment(assignment)
	wantEqual(v.w.t, err, nil)
	before := v.owned
	v.owned = holdings{}
	for _, p := range partitions {
		v.owned[p] = 0
	}
	for p := range before {
		v.mustJoin = v.mustJoin || !v.owned.has(p)
	}
}

// converge lets the players act until any rebalance is over.
func (w *world) converge(players ...player) {
	w.t.Helper()
	for range 30 {
		for _, p := range players {
			p.act()
			w.owners(players)
		}
		w.advance(0)
	}
}

// owners fails if two players consume one partition.
func (w *world) owners(players []player) map[partition]player {
	w.t.Helper()
	owners := make(map[partition]player)
	for _, p := range players {
		for each := range p.consuming() {
			if other := owners[each]; other != nil {
				w.t.Fatalf("%s and %s both consume %v", other.memberID(), p.memberID(), each)
			}
			owners[each] = p
		}
	}
	return owners
}

// show writes partitions as "orders[0 1] payments[0]".
func (w *world) show(h holdings) string {
	var parts []string
	for _, t := range w.c.named(h.sorted()) {
		parts = append(parts, fmt.Sprint(t.Topic, t.Partitions))
	}
	return strings.ReplaceAll(strings.Join(parts, " "), " [", "[")
}

func (w *world) wantConsuming(p player, want string) {
	w.t.Helper()
	wantEqual(w.t, w.show(p.consuming()), want)
}

// list describes each group as "<id> <type> <state>".
func (w *world) list(req *kmsg.ListGroupsRequest) (lines []string) {
	w.c.ListGroups(w.now, req, func(groups []kmsg.ListGroupsResponseGroup) {
		for _, g := range groups {
			lines = append(lines, g.Group+" "+g.GroupType+" "+g.GroupState)
		}
	})
	return lines
}

func (w *world) wantGroups(want ...string) {
	w.t.Helper()
	wantEqual(w.t, w.list(&kmsg.ListGroupsRequest{}), want)
}

func (w *world) setTopic(topic Topic) {
	w.topics[topic.Name] = topic
	w.c.TopicsChanged(w.now)
}

// advancePlaying moves the clock while beat keeps members alive.
func (w *world) advancePlaying(d time.Duration, beat func()) {
	for ; d > 0; d -= time.Second {
		beat()
		w.advance(min(d, time.Second))
	}
}

// snapshot is all that a consumer group's records should restore.
func snapshot(g *consumerGroup) []string {
	if g == nil {
		return nil
	}
	lines := []string{fmt.Sprint(g.epoch, g.targetEpoch, g.topicsHash, g.subscriptions.names, g.assignorVotes, g.supporters, g.classicMembers)}
	for _, m := range g.members {
		p := m.profile
		p.instanceID, p.rackID = nil, nil
		lines = append(lines, fmt.Sprint(m.id, p, m.target, m.progress))
	}
	for id, m := range g.byInstanceID {
		lines = append(lines, fmt.Sprint("instance ", id, m.id, *m.instanceID))
	}
	for p, m := range g.owners {
		lines = append(lines, fmt.Sprint("owner ", p, m.id))
	}
	for regex, p := range g.subscriptions.patterns {
		lines = append(lines, fmt.Sprint("pattern ", regex, p.subscribers))
	}
	slices.Sort(lines)
	return lines
}

// wantReplayable checks that the log, whole or compacted, gives the live offsets and consumer group.
func (w *world) wantReplayable() {
	w.t.Helper()
	for _, batches := range [][]batch.Batch{w.log.batches, w.compacted()} {
		loaded := w.load(batches)
		wantEqual(w.t, loaded.offsets, w.c.offsets)
		wantEqual(w.t, loaded.pending, w.c.pending)
		wantEqual(w.t, snapshot(loaded.consumerGroups[testGroup]), snapshot(w.c.consumerGroups[testGroup]))
		wantEqual(w.t, loaded.consumerGroups[testGroup] != nil && loaded.classicGroups[testGroup] != nil, false)
	}
}
