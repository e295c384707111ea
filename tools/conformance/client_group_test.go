package conformance

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// newGroup returns a group of the test's own, once its coordinator serves.
func (c *client) newGroup() string {
	c.Helper()
	group := uniqueName()
	c.awaitCoordinator(group)
	return group
}

func (c *client) awaitCoordinator(group string) {
	c.Helper()
	eventually(c, "FindCoordinator error", func() int16 {
		return only(c, do[*kmsg.FindCoordinatorResponse](c, findCoordinatorRequest(group)).Coordinators).ErrorCode
	}, 0)
	eventually(c, "OffsetFetch error", func() int16 {
		return only(c, do[*kmsg.OffsetFetchResponse](c, offsetFetchRequest(group, missingTopic(), 0)).Groups).ErrorCode
	}, 0)
}

func (c *client) heartbeat(who identity) int16 {
	c.Helper()
	return do[*kmsg.HeartbeatResponse](c, heartbeatRequest(who)).ErrorCode
}

func (c *client) leave(who identity) int16 {
	c.Helper()
	response := do[*kmsg.LeaveGroupResponse](c, leaveRequest(who))
	c.wantOK("LeaveGroup", response.ErrorCode)
	return only(c, response.Members).ErrorCode
}

func (c *client) commit(req *kmsg.OffsetCommitRequest) int16 {
	c.Helper()
	return only(c, only(c, do[*kmsg.OffsetCommitResponse](c, req).Topics).Partitions).ErrorCode
}

// committed is an answer of OffsetFetch.
type committed struct {
	offset      int64
	leaderEpoch int32
	metadata    string
}

var notCommitted = committed{-1, noEpoch, ""}

func (c *client) fetchCommitted(req *kmsg.OffsetFetchRequest) committed {
	c.Helper()
	response := do[*kmsg.OffsetFetchResponse](c, req)
	if req.Version < 8 {
		c.wantOK("OffsetFetch", response.ErrorCode)
		p := only(c, only(c, response.Topics).Partitions)
		c.wantOK("OffsetFetch partition", p.ErrorCode)
		return committed{p.Offset, p.LeaderEpoch, text(p.Metadata)}
	}
	group := only(c, response.Groups)
	c.wantOK("OffsetFetch", group.ErrorCode)
	p := only(c, only(c, group.Topics).Partitions)
	c.wantOK("OffsetFetch partition", p.ErrorCode)
	return committed{p.Offset, p.LeaderEpoch, text(p.Metadata)}
}

func (c *client) committedOffset(group string, t topic, partition int32) int64 {
	c.Helper()
	return c.fetchCommitted(offsetFetchRequest(group, t, partition)).offset
}

// member plays one member of a classic group. It has its own connection, since
// JoinGroup and SyncGroup hold up whatever follows them.
type member struct {
	*client
	identity
	label  string                  // names its metadata and is its assignment
	offer  *kmsg.JoinGroupRequest  // what it joins with, but for its identity
	joined *kmsg.JoinGroupResponse // the last successful answer
}

// newMember offers the protocol "range" unless told others.
func (c *client) newMember(group, label string, protocols ...string) *member {
	c.Helper()
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	who := identity{group: group}
	return &member{client: c.another(), identity: who, label: label, offer: joinRequest(who, label, protocols...)}
}

// newStaticMember has label as its instance id.
func (c *client) newStaticMember(group, label string) *member {
	c.Helper()
	m := c.newMember(group, label)
	m.instanceID = &label
	return m
}

func (m *member) joinRequest() *kmsg.JoinGroupRequest {
	req := *m.offer
	req.MemberID, req.InstanceID = m.memberID, m.instanceID
	return &req
}

// startJoin gets a member id if one is needed, and sends the join that counts.
func (m *member) startJoin() {
	m.Helper()
	if m.memberID == "" && m.instanceID == nil && m.offer.Version >= 4 {
		response := do[*kmsg.JoinGroupResponse](m.client, m.joinRequest())
		m.wantCode("JoinGroup with no member id", response.ErrorCode, kerr.MemberIDRequired)
		m.memberID = response.MemberID
	}
	m.send(m.joinRequest())
}

func (m *member) finishJoin() {
	m.Helper()
	m.joined = receive[*kmsg.JoinGroupResponse](m.client)
	m.wantOK("JoinGroup of "+m.label, m.joined.ErrorCode)
	m.memberID, m.generation = m.joined.MemberID, m.joined.Generation
}

func (m *member) join() {
	m.Helper()
	m.startJoin()
	m.finishJoin()
}

func (m *member) leads() bool { return m.joined.LeaderID == m.memberID }

// syncRequest assigns each of the assignees its label.
func (m *member) syncRequest(assignees ...*member) *kmsg.SyncGroupRequest {
	var assignments []kmsg.SyncGroupRequestGroupAssignment
	for _, a := range assignees {
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: a.memberID, MemberAssignment: []byte(a.label)})
	}
	return syncRequest(m.identity, text(m.joined.Protocol), assignments...)
}

// finishSync checks that the member was assigned its label.
func (m *member) finishSync() {
	m.Helper()
	response := receive[*kmsg.SyncGroupResponse](m.client)
	m.wantOK("SyncGroup of "+m.label, response.ErrorCode)
	equal(m.client, "assignment", string(response.MemberAssignment), m.label)
}

func (m *member) sync(assignees ...*member) {
	m.Helper()
	m.send(m.syncRequest(assignees...))
	m.finishSync()
}

// awaitHeartbeat sends heartbeats until one gets the wanted error.
func (m *member) awaitHeartbeat(wanted *kerr.Error) {
	m.Helper()
	eventually(m.client, "Heartbeat error of "+m.label, func() int16 { return m.heartbeat(m.identity) }, wanted.Code)
}

// admit takes a stable group through the join phase with one member more.
func admit(newcomer *member, members ...*member) {
	newcomer.Helper()
	newcomer.startJoin()
	for _, m := range members {
		m.awaitHeartbeat(kerr.RebalanceInProgress)
		m.startJoin()
	}
	for _, m := range members {
		m.finishJoin()
	}
	newcomer.finishJoin()
}

// stabilise forms a stable group by admitting members one at a time. The first
// leads, and the generation is their number.
func stabilise(members ...*member) {
	leader := members[0]
	leader.Helper()
	for i, m := range members {
		admit(m, members[:i]...)
		equal(leader.client, "the first member leads", leader.leads(), true)
		leader.sync(members[:i+1]...)
		for _, follower := range members[1 : i+1] {
			follower.sync()
		}
	}
}

// roster lists the metadata that a JoinGroup answer shows, sorted.
func roster(response *kmsg.JoinGroupResponse) []string {
	var metadata []string
	for _, m := range response.Members {
		metadata = append(metadata, string(m.ProtocolMetadata))
	}
	slices.Sort(metadata)
	return metadata
}
