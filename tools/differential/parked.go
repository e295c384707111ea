package differential

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

// A JoinGroup or a SyncGroup may wait for other members. Each gets a connection
// of its own, and the sequence goes on while it is parked there. A step is not over
// until both brokers have answered every parked call that it has ended.
//
// How soon an answer comes decides nothing. One that waits for a timer or for a
// write is foretold by its group's state. Any other is sent as the step is handled,
// so it is in its socket after drain.

// The states of a classic group.
const (
	stateEmpty      = "Empty"
	statePreparing  = "PreparingRebalance"
	stateCompleting = "CompletingRebalance"
	stateDead       = "Dead" // or it is a consumer group
)

// parkedCall is a request under way to both brokers.
type parkedCall struct {
	*exchange
	groupID string
	// waitsIn is the one state of its group in which it can wait for a later step. Empty: there is none.
	waitsIn string
	conns   [2]*wire.Conn
}

func mayPark(req kmsg.Request) bool {
	return req.Key() == kmsg.JoinGroup.Int16() || req.Key() == kmsg.SyncGroup.Int16()
}

func mayUnpark(req kmsg.Request) bool {
	return mayPark(req) || req.Key() == kmsg.LeaveGroup.Int16() || req.Key() == kmsg.ConsumerGroupHeartbeat.Int16()
}

func (s *sequence) park(x *exchange) error {
	call := &parkedCall{exchange: x}
	switch req := x.req.(type) {
	case *kmsg.SyncGroupRequest:
		call.groupID, call.waitsIn = req.Group, stateCompleting
	case *kmsg.JoinGroupRequest:
		before, err := s.sides[1].describeClassic(req.Group)
		if err != nil {
			return err
		}
		// A group's first member waits only for the initial delay. That is a timer, even if it is zero.
		if call.groupID = req.Group; before.State != stateEmpty && before.State != stateDead {
			call.waitsIn = statePreparing
		}
		s.everClassic[req.Group] = s.everClassic[req.Group] || req.MemberID == ""
	}
	for i, side := range s.sides {
		conn, err := side.launch(x.req)
		if err != nil {
			return err
		}
		call.conns[i] = conn
	}
	s.parked = append(s.parked, call)
	return nil
}

// launch returns once req has reached the broker, as the answer to a request in the same packet shows.
func (s *side) launch(req kmsg.Request) (*wire.Conn, error) {
	if len(s.idle) == 0 {
		conn, err := s.dial()
		if err != nil {
			return nil, err
		}
		s.idle = append(s.idle, conn)
	}
	conn := s.idle[0]
	if err := conn.WriteRaw(slices.Concat(conn.Frame(kmsg.NewPtrApiVersionsRequest()), conn.Frame(s.inOwnTerms(req)))); err != nil {
		return nil, err
	}
	if _, err := conn.Receive(); err != nil {
		return nil, err
	}
	s.idle = s.idle[1:]
	return conn, nil
}

// describeClassic also gives a new member its stand-in, while it is the only one
// without. Two that first showed in the same answer could not be told apart.
func (s *side) describeClassic(groupID string) (*kmsg.DescribeGroupsResponseGroup, error) {
	resp, err := s.conn.Do(&kmsg.DescribeGroupsRequest{Groups: []string{groupID}})
	if err != nil {
		return nil, err
	}
	s.ids.translate(resp, fromBroker)
	return &resp.(*kmsg.DescribeGroupsResponse).Groups[0], nil
}

// collectParked judges the calls that the latest step has ended, oldest first.
func (s *sequence) collectParked() error {
	if s.over || len(s.parked) == 0 || !mayUnpark(s.latest) {
		return nil
	}
	if err := s.drain(); err != nil {
		return err
	}
	var ended []*parkedCall
	for _, call := range s.parked {
		if waits, err := s.stillWaits(call); err != nil {
			return err
		} else if !waits {
			ended = append(ended, call)
		}
	}
	// All land before any is judged, since judging looks at the groups.
	answers := make([][2]answer, len(ended))
	for i, call := range ended {
		answers[i] = s.land(call)
	}
	for i, call := range ended {
		if s.over {
			break
		}
		s.parked = slices.DeleteFunc(s.parked, func(c *parkedCall) bool { return c == call })
		for j, side := range s.sides {
			if answers[i][j].resp != nil {
				side.idle = append(side.idle, call.conns[j])
			} else if err := call.conns[j].Close(); err != nil {
				return err
			}
		}
		s.judge(call.exchange, answers[i])
	}
	return nil
}

// stillWaits is false if either broker has answered, or has moved the group on.
func (s *sequence) stillWaits(call *parkedCall) (bool, error) {
	waits := call.waitsIn != ""
	for i, side := range s.sides {
		group, err := side.describeClassic(call.groupID)
		if err != nil {
			return false, err
		}
		waits = waits && group.State == call.waitsIn && !call.conns[i].Readable()
	}
	return waits, nil
}

// land waits for both answers, but not for one that Kafka is known never to send.
func (s *sequence) land(call *parkedCall) (answers [2]answer) {
	answers[1] = answerOf(call.conns[1].Receive())
	call.superseded = s.Reference.Kafka && supersedes(s.latest, call.req) && hasCode(answers[1].resp, kerr.RebalanceInProgress, kerr.UnknownMemberID)
	if call.superseded && !call.conns[0].Readable() {
		answers[0].instead = keptSilent
	} else {
		answers[0] = answerOf(call.conns[0].Receive())
	}
	return answers
}

// drain returns when both brokers have handled all that has reached them, on any
// connection, and have sent the answers that need no timer and no write.
//
// ListGroups queues behind what each thread that serves groups already has, so each
// round pushes a request one stage on: it leaves its connection's thread, its
// coordinator takes it, the answer leaves, the connection's thread takes that, and
// writes it.
func (s *sequence) drain() error {
	const stages = 5
	probe := &kmsg.ListGroupsRequest{Version: 4, StatesFilter: []string{stateDead}}
	for range stages {
		for _, side := range s.sides {
			if _, err := side.conn.Do(probe); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sequence) abandonParked() (err error) {
	for _, call := range s.parked {
		err = errors.Join(err, call.conns[0].Close(), call.conns[1].Close())
	}
	return err
}
