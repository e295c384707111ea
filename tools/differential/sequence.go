package differential

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// sequence is one run of requests on its own names. It uses one goroutine.
type sequence struct {
	*run
	*rand.Rand
	number  int
	prefix  string // of the name of each of its topics, groups and transactional ids
	startMs int64
	theme   *theme
	// faultOdds is how unlikely each chance to get something wrong is taken.
	faultOdds int
	assignor  *string // that most members ask for

	sides  [2]*side
	parked []*parkedCall
	latest kmsg.Request
	over   bool // the brokers' states may have parted

	// What the reference's answers have shown, in stand-in ids.
	topics    []*topic
	producers []*producer
	groups    []*group
	session   fetchSession
	// topicsChanged says that topics is out of date.
	topicsChanged bool

	clues
}

// exchange is a request and, once they are in, both answers.
type exchange struct {
	step      int
	req       kmsg.Request
	want, got answer // the reference's and the subject's

	group      groupChange
	stuck      bool // Kafka cannot finish the transaction that it ends
	superseded bool // it was parked, and its member has gone on without its answer
}

func (x *exchange) key() kmsg.Key { return kmsg.Key(x.req.Key()) }

func (r *run) play(ctx context.Context, number int) (err error) {
	s := &sequence{
		run: r, Rand: rand.New(rand.NewPCG(r.Seed, uint64(number))), number: number,
		prefix: fmt.Sprintf("seq%d-%d-", r.Seed, number), startMs: time.Now().UnixMilli(),
		clues: newClues(),
	}
	for i, p := range r.peers {
		s.sides[i] = &side{peer: p, ids: newIDs(p.clusterID)}
		if s.sides[i].conn, err = p.dial(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.sides[i].close()) }()
	}
	s.begin()
	r.report.countSequence()
	for step := 1; step <= stepsPerSequence && !s.over; step++ {
		if err := errors.Join(ctx.Err(), s.take(&exchange{step: step, req: asSent(s.next())})); err != nil {
			return errors.Join(fmt.Errorf("seed %d, sequence %d, step %d: %w", r.Seed, number, step, err), s.abandonParked())
		}
	}
	return errors.Join(s.abandonParked(), s.cleanUp(s.sides[0]), s.cleanUp(s.sides[1]))
}

func (s *sequence) take(x *exchange) (err error) {
	s.latest = x.req
	if mayPark(x.req) {
		if err := s.park(x); err != nil {
			return err
		}
		return s.collectParked()
	}
	var answers [2]answer
	for i, side := range s.sides {
		if answers[i], err = side.ask(x.req); errors.Is(err, errStuck) {
			x.stuck = true
		} else if err != nil {
			return err
		}
	}
	letClockTick(x.req)
	s.judge(x, answers)
	return s.collectParked()
}

// judge compares the answers, and learns from them.
func (s *sequence) judge(x *exchange, answers [2]answer) {
	for i, a := range answers {
		if a.resp != nil {
			s.canonicalise(s.sides[i], x.req, a.resp)
		}
	}
	x.want, x.got = answers[0], answers[1]
	s.report.countRequest(x)
	if s.Trace != nil {
		fmt.Fprintf(s.Trace, "sequence %d, %s\n", s.number, s.report.describe(x))
	}
	m := s.excuse(x)
	if m != nil {
		s.report.addDifference(s.number, x, m)
		s.over = s.over || !onlyReads(x.key())
	}
	s.learn(x.req, x.want)
}

// cleanUp keeps listings of the cluster short, and what sequences share as it was.
func (s *sequence) cleanUp(side *side) error {
	req := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: patienceMs}
	for _, t := range s.topics {
		req.TopicNames = append(req.TopicNames, t.name)
	}
	if _, err := side.conn.Do(req); err != nil || !isSolo(s.number) {
		return err
	}
	if err := errors.Join(clearClusterDefaults(side.conn), side.settle()); err != nil {
		return err
	}
	_, err := side.conn.Do(&kmsg.DeleteGroupsRequest{Groups: []string{""}})
	return err
}
