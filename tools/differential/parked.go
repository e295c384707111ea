package differential

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

// A JoinGroup or a SyncGroup may wait for other members. Each gets a connection
// of its own, and the sequence goes on while it is parked there. After each step,
// what either broker has answered the other must answer too.

// flight is a request under way to one broker.
type flight struct {
	conn   *wire.Conn
	answer chan answer
}

// parkedCall is a request under way to both.
type parkedCall struct {
	*exchange
	flights [2]flight
}

func mayPark(req kmsg.Request) bool {
	return req.Key() == kmsg.JoinGroup.Int16() || req.Key() == kmsg.SyncGroup.Int16()
}

func (c *parkedCall) answered() bool { return len(c.flights[0].answer)+len(c.flights[1].answer) > 0 }

func (s *sequence) park(x *exchange) (err error) {
	call := &parkedCall{exchange: x}
	for i, side := range s.sides {
		if call.flights[i], err = side.launch(x.req); err != nil {
			return err
		}
	}
	s.parked = append(s.parked, call)
	if join, ok := x.req.(*kmsg.JoinGroupRequest); ok && join.MemberID == "" {
		s.everClassic[join.Group] = true
		return s.meetNewMember(join.Group)
	}
	return nil
}

// meetNewMember gives a member its stand-in while it is the only one without. Two
// that first showed in the same answer could not be told apart.
func (s *sequence) meetNewMember(group string) error {
	if err := s.drain(); err != nil {
		return err
	}
	for _, side := range s.sides {
		resp, err := side.conn.Do(&kmsg.DescribeGroupsRequest{Groups: []string{group}})
		if err != nil {
			return err
		}
		side.ids.translate(resp, fromBroker)
	}
	return nil
}

func (s *side) launch(req kmsg.Request) (flight, error) {
	if len(s.idle) == 0 {
		conn, err := s.dial()
		if err != nil {
			return flight{}, err
		}
		s.idle = append(s.idle, conn)
	}
	f := flight{conn: s.idle[0], answer: make(chan answer, 1)}
	if err := f.conn.Send(s.inOwnTerms(req)); err != nil {
		return flight{}, err
	}
	s.idle = s.idle[1:]
	go func() { f.answer <- answerOf(f.conn.Receive()) }()
	return f, nil
}

// collectParked judges the parked requests that have been answered, oldest first.
func (s *sequence) collectParked() error {
	for !s.over && len(s.parked) > 0 {
		if !s.parked[0].answered() {
			if err := s.drain(); err != nil {
				return err
			}
		}
		i := slices.IndexFunc(s.parked, (*parkedCall).answered)
		if i < 0 {
			break
		}
		call := s.parked[i]
		s.parked = slices.Delete(s.parked, i, i+1)
		answers, err := s.land(call)
		if err != nil {
			return err
		}
		for i, side := range s.sides {
			if f := call.flights[i]; answers[i].resp != nil {
				side.idle = append(side.idle, f.conn)
			} else if err := f.conn.Close(); err != nil {
				return err
			}
		}
		s.judge(call.exchange, answers)
	}
	return nil
}

// land waits for both answers, but not for one that Kafka is known never to send.
func (s *sequence) land(call *parkedCall) (answers [2]answer, err error) {
	answers[1] = <-call.flights[1].answer
	call.superseded = s.Reference.Kafka && supersedes(s.latest, call.req) && hasCode(answers[1].resp, kerr.RebalanceInProgress, kerr.UnknownMemberID)
	if call.superseded {
		if err := s.drain(); err != nil || len(call.flights[0].answer) == 0 {
			answers[0].instead = keptSilent
			return answers, err
		}
	}
	answers[0] = <-call.flights[0].answer
	return answers, nil
}

// drain returns when both brokers have handled all that they have been sent, on
// any connection. ListGroups passes through every thread that serves groups. The
// first round sees a request read, the second sees it handled, and the third sees
// its answer sent.
func (s *sequence) drain() error {
	const rounds = 3
	probe := &kmsg.ListGroupsRequest{Version: 4, StatesFilter: []string{"Dead"}}
	for range rounds {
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
		err = errors.Join(err, call.flights[0].conn.Close(), call.flights[1].conn.Close())
	}
	return err
}
