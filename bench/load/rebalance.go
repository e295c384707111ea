package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	joinGroupVersion = 9
	syncGroupVersion = 5
	sessionTimeoutMs = 45_000

	protocolType = "consumer"
	assignor     = "roundrobin"
)

// group is a classic consumer group, named after its topic.
type group struct {
	memberIDs  []string
	generation int32 // of the last complete rebalance
}

// newJoin subscribes to the topic. As in a real consumer's, the subscription
// holds the last generation, so the broker sees a change and must rebalance.
func newJoin(topic *Topic) kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{topic.Name}, Generation: topic.group.generation}
	return kmsg.JoinGroupRequest{
		Version: joinGroupVersion, Group: topic.Name, ProtocolType: protocolType,
		SessionTimeoutMillis: sessionTimeoutMs, RebalanceTimeoutMillis: sessionTimeoutMs,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: assignor, Metadata: subscription.AppendTo(nil)}},
	}
}

// formGroup joins the first member and gets ids for the others. A broker ends
// a new group's first rebalance with whoever has come, but in the next it waits
// for all to whom it gave an id.
func (c *Cluster) formGroup(ctx context.Context, topic *Topic) error {
	g := &topic.group
	join := func(memberID string, want error) (resp *kmsg.JoinGroupResponse, err error) {
		err = retry(ctx, func() error {
			req := newJoin(topic)
			req.MemberID = memberID
			if resp, err = req.RequestWith(ctx, c.client); err == nil && !errors.Is(kerr.ErrorForCode(resp.ErrorCode), want) {
				err = errors.Join(errors.New("an unexpected JoinGroup answer"), kerr.ErrorForCode(resp.ErrorCode))
			}
			return err
		})
		return resp, err
	}
	for len(g.memberIDs) < topic.shape.Producers {
		resp, err := join("", kerr.MemberIDRequired)
		if err == nil && len(g.memberIDs) == 0 {
			resp, err = join(resp.MemberID, nil)
		}
		if err != nil {
			return err
		}
		g.memberIDs, g.generation = append(g.memberIDs, resp.MemberID), max(g.generation, resp.Generation)
	}
	return nil
}

// disbandGroup keeps the members' sessions from expiring in a later run.
func (c *Cluster) disbandGroup(ctx context.Context, topic *Topic) error {
	req := kmsg.LeaveGroupRequest{Group: topic.Name}
	for _, id := range topic.group.memberIDs {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: id})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// rebalancer makes a group rebalance again and again. In each round all
// members join at once, as if their heartbeats had just told them to, and the
// round ends when the last has its assignment.
type rebalancer struct {
	*group
	run         *run
	assignments [][]byte // one for each partition

	join    kmsg.JoinGroupRequest
	due     time.Duration
	waiting int // members that have not finished this round
}

func newRebalancer(r *run) *rebalancer {
	b := &rebalancer{group: &r.topic.group, run: r}
	for partition := range int32(r.shape.Partitions) {
		assignment := kmsg.ConsumerMemberAssignment{
			Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: r.topic.Name, Partitions: []int32{partition}}},
		}
		b.assignments = append(b.assignments, assignment.AppendTo(nil))
	}
	return b
}

// assignment differs in every round, so that a stale one is noticed.
func (b *rebalancer) assignment(member int) []byte {
	return b.assignments[(member+int(b.generation))%len(b.assignments)]
}

// member is one of a rebalancer's members.
type member struct {
	*rebalancer
	index   int
	reached int32 // the generation whose assignment it has
	syncing bool

	joined kmsg.JoinGroupResponse
	sync   kmsg.SyncGroupRequest
	synced kmsg.SyncGroupResponse
}

func newMember(b *rebalancer, index int) *member {
	return &member{
		rebalancer: b, index: index, reached: b.generation,
		joined: kmsg.JoinGroupResponse{Version: joinGroupVersion},
		sync: kmsg.SyncGroupRequest{
			Version: syncGroupVersion, Group: b.run.topic.Name, MemberID: b.memberIDs[index],
			ProtocolType: new(protocolType), Protocol: new(assignor),
		},
		synced: kmsg.SyncGroupResponse{Version: syncGroupVersion},
	}
}

func (m *member) next() (kmsg.Request, kmsg.UnsafeReadFrom) {
	if m.waiting == 0 && m.run.begin(&m.due) {
		m.join, m.waiting = newJoin(m.run.topic), len(m.memberIDs)
	}
	switch {
	case m.waiting == 0 || m.reached > m.generation:
		return nil, nil
	case m.syncing:
		return &m.sync, &m.synced
	default:
		m.join.MemberID = m.sync.MemberID
		return &m.join, &m.joined
	}
}

func (m *member) answered() error {
	if m.syncing = !m.syncing; m.syncing {
		return m.prepareSync()
	}
	if err := kerr.ErrorForCode(m.synced.ErrorCode); err != nil {
		return fmt.Errorf("sync member %d: %w", m.index, err)
	}
	if !bytes.Equal(m.synced.MemberAssignment, m.assignment(m.index)) {
		return fmt.Errorf("member %d did not get its assignment in generation %d", m.index, m.sync.Generation)
	}
	m.reached++
	if m.waiting--; m.waiting == 0 {
		m.generation++
		m.run.acknowledge(m.due)
	}
	return nil
}

func (m *member) prepareSync() error {
	if err := kerr.ErrorForCode(m.joined.ErrorCode); err != nil {
		return fmt.Errorf("join member %d: %w", m.index, err)
	}
	if m.joined.Generation != m.generation+1 {
		return fmt.Errorf("member %d joined generation %d, not %d", m.index, m.joined.Generation, m.generation+1)
	}
	m.sync.Generation, m.sync.GroupAssignment = m.joined.Generation, m.sync.GroupAssignment[:0]
	if m.joined.LeaderID != m.sync.MemberID {
		return nil
	}
	if len(m.joined.Members) != len(m.memberIDs) {
		return fmt.Errorf("the leader was told of %d members, not %d", len(m.joined.Members), len(m.memberIDs))
	}
	for i, id := range m.memberIDs {
		m.sync.GroupAssignment = append(m.sync.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: m.assignment(i)})
	}
	return nil
}
