package group

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// unchangedTimeout is the rebalance timeout of a heartbeat that does not state one.
const unchangedTimeout = -1

type (
	beatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	beatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// ConsumerGroupHeartbeat serves versions 0 and 1. The reply waits only until what it shows is
// durable. A heartbeat that changes nothing writes nothing, and looks at no other member.
func (c *Coordinator) ConsumerGroupHeartbeat(now time.Time, client Client, req *kmsg.ConsumerGroupHeartbeatRequest, reply func(*kmsg.ConsumerGroupHeartbeatResponse)) {
	resp := &beatResponse{Version: req.Version}
	c.replyWhenSafe(c.beat(now, client, req, resp), func(err error) {
		if err != nil {
			*resp = beatResponse{Version: resp.Version, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		}
		reply(resp)
	})
}

func (c *Coordinator) beat(now time.Time, client Client, req *beatRequest, resp *beatResponse) error {
	if err := checkBeat(req); err != nil {
		return err
	}
	if req.MemberEpoch == joinEpoch {
		return c.joinConsumerGroup(now, client, req, resp)
	}
	g := c.consumerGroups[req.Group]
	if g == nil {
		return c.notFound(req.Group, "consumer")
	}
	m, err := g.findMember(req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	resp.MemberID, resp.MemberEpoch = &m.id, req.MemberEpoch
	switch req.MemberEpoch {
	case leaveEpoch:
		return g.remove(now, m)
	case awayEpoch:
		return g.stepAway(now, m)
	}
	if err := cmp.Or(m.checkEpoch(req), checkRegex(req, m.regex)); err != nil {
		return err
	}
	return g.beat(now, client, m.id, m, req, resp)
}

func checkBeat(req *beatRequest) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	tooLong := func(s *string) bool { return s != nil && len(*s) > maxStringBytes }
	joining := req.MemberEpoch == joinEpoch
	var problem string
	switch {
	case blank(&req.MemberID) && (req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == leaveEpoch):
		problem = "The member id is empty."
	case blank(&req.Group), blank(req.InstanceID), blank(req.RackID):
		problem = "The group id, instance id or rack id is empty."
	case tooLong(&req.Group), tooLong(&req.MemberID), tooLong(req.InstanceID), tooLong(req.RackID),
		slices.ContainsFunc(req.SubscribedTopicNames, func(name string) bool { return tooLong(&name) }):
		problem = "An id or a topic name is too long."
	case joining && req.RebalanceTimeoutMillis == unchangedTimeout:
		problem = "A member that joins must give its rebalance timeout."
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		problem = "A member that joins must give an empty list of owned partitions."
	case joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		problem = "A member that joins must give topic names or a regular expression."
	case req.MemberEpoch == awayEpoch && req.InstanceID == nil:
		problem = "Only a member with an instance id can leave for a while."
	case req.MemberEpoch < awayEpoch:
		problem = "The member epoch is below -2."
	case req.ServerAssignor != nil && assignors[*req.ServerAssignor] == nil:
		return errcode.Newf(kerr.UnsupportedAssignor, "Assignor %s is not supported; uniform and range are.", *req.ServerAssignor)
	default:
		return nil
	}
	return errcode.New(kerr.InvalidRequest, problem)
}

func checkRegex(req *beatRequest, knownGood string) error {
	if req.SubscribedTopicRegex == nil || *req.SubscribedTopicRegex == knownGood {
		return nil
	}
	_, err := compilePattern(*req.SubscribedTopicRegex)
	return err
}

// checkEpoch accepts the previous epoch from a member that owns nothing it should not, since the
// response that raised its epoch may have been lost.
func (m *consumerMember) checkEpoch(req *beatRequest) error {
	epoch := req.MemberEpoch
	if epoch == m.epoch || (epoch < m.epoch && epoch == m.previousEpoch && reportOf(req).ownsOnly(m.assigned)) {
		return nil
	}
	return errcode.Newf(kerr.FencedMemberEpoch, "The member's epoch is %d, not %d. It must give up its partitions and join again.", m.epoch, epoch)
}

func reportOf(req *beatRequest) report {
	r := report{given: req.Topics != nil}
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			r.partitions = append(r.partitions, partition{Topic: topic.TopicID, Index: index})
		}
	}
	return r
}

func (c *Coordinator) joinConsumerGroup(now time.Time, client Client, req *beatRequest, resp *beatResponse) error {
	badRegex := checkRegex(req, "") // as in Kafka, the last thing to be reported
	if c.consumerGroups[req.Group] == nil {
		if err := c.createConsumerGroup(now, req, badRegex); err != nil {
			return err
		}
	}
	g, id := c.consumerGroups[req.Group], req.MemberID
	if id == "" {
		id = newMemberID()
	}
	if req.InstanceID != nil {
		if holder := g.byInstanceID[*req.InstanceID]; holder != nil && !holder.yieldsTo(id) {
			return errcode.Newf(kerr.UnreleasedInstanceID, "Instance id %s still belongs to member %s.", *req.InstanceID, holder.id)
		}
	}
	place, err := g.findPlace(id, req.InstanceID)
	if err := cmp.Or(err, badRegex); err != nil {
		return err
	}
	return g.beat(now, client, id, place, req, resp)
}

// yieldsTo reports whether a client that joins under m's instance id may have its place. A classic
// static member never says that it leaves, and one still at joinEpoch had its first attempt fail.
func (m *consumerMember) yieldsTo(id string) bool {
	return m.epoch == awayEpoch || m.isClassic() || (m.epoch == joinEpoch && m.id == id)
}

// beat serves a heartbeat that has passed every check. See update for id and place.
func (g *consumerGroup) beat(now time.Time, client Client, id string, place *consumerMember, req *beatRequest, resp *beatResponse) error {
	var old profile
	if place != nil {
		old = place.profile
	}
	p := old.amendedBy(client, req)
	g.lastRights = client.Rights
	m, err := g.update(now, id, place, &p)
	if err != nil {
		return err
	}
	if old.isClassic() && m.state != memberRevoking { // it no longer owes a JoinGroup or SyncGroup
		g.c.timers.Stop(&m.rebalance)
	}
	rightsChanged, err := g.review(now, m, client.Rights)
	if err != nil {
		return err
	}
	reassigned, err := g.reconcile(now, m, reportOf(req), rightsChanged || !p.sameSubscription(&old))
	if err != nil {
		return err
	}

	resp.MemberID, resp.MemberEpoch = &m.id, m.epoch
	resp.HeartbeatIntervalMillis = int32(g.c.config.ConsumerHeartbeatInterval.Milliseconds())
	// A client states everything when it joins and after any error, when it may have missed a reply.
	full := req.RebalanceTimeoutMillis != unchangedTimeout && req.Topics != nil &&
		(req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	if full || reassigned {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for _, run := range m.assigned.runs() {
			topic := kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: run.topic, Partitions: run.indexes}
			resp.Assignment.Topics = append(resp.Assignment.Topics, topic)
		}
	}
	return nil
}

// amendedBy returns the profile after a heartbeat, in which null means unchanged.
func (p *profile) amendedBy(client Client, req *beatRequest) profile {
	next := *p
	next.client, next.sessionTimeoutMs, next.protocols = client, 0, nil
	next.instanceID, next.rackID = cmp.Or(req.InstanceID, p.instanceID), cmp.Or(req.RackID, p.rackID)
	if req.SubscribedTopicNames != nil {
		next.topics = sortedSet(req.SubscribedTopicNames)
	}
	if req.SubscribedTopicRegex != nil {
		next.regex = *req.SubscribedTopicRegex
	}
	if req.ServerAssignor != nil {
		next.assignor = *req.ServerAssignor
	}
	if req.RebalanceTimeoutMillis != unchangedTimeout {
		next.rebalanceTimeoutMs = req.RebalanceTimeoutMillis
	}
	return next
}

// stepAway keeps a static member's assignment for its next incarnation, whose epochs start afresh.
func (g *consumerGroup) stepAway(now time.Time, m *consumerMember) error {
	away := progress{epoch: awayEpoch, previousEpoch: m.previousEpoch, state: m.state, assigned: make(holdings, len(m.assigned))}
	for p := range m.assigned {
		away.assigned[p] = joinEpoch
	}
	g.records(now).progress(m.id, &away)
	if err := g.c.writeStaged(); err != nil {
		return err
	}
	g.c.timers.Stop(&m.rebalance)
	return nil
}
