package differential

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

// answer is what a broker did about a request.
type answer struct {
	resp    kmsg.Response // nil if there was none
	instead string        // what happened then
}

// What a broker may do instead of answering.
const (
	hungUp     = "closed the connection"
	keptSilent = "sent nothing"
)

func answerOf(resp kmsg.Response, err error) answer {
	switch {
	case err == nil:
		return answer{resp: resp}
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return answer{instead: hungUp}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return answer{instead: keptSilent}
	default:
		return answer{instead: err.Error()}
	}
}

// side is one sequence's view of one broker.
type side struct {
	*peer
	ids  ids
	conn *wire.Conn
	idle []*wire.Conn // for requests that may be parked
}

// dial returns a connection that the broker has already accepted.
func (p *peer) dial() (*wire.Conn, error) {
	conn, err := wire.Dial(p.Addr)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Do(kmsg.NewPtrApiVersionsRequest()); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (s *side) close() (err error) {
	for _, conn := range append(s.idle, s.conn) {
		err = errors.Join(err, conn.Close())
	}
	return err
}

// inOwnTerms returns a copy of req with this broker's ids.
func (s *side) inOwnTerms(req kmsg.Request) kmsg.Request {
	req = asSent(req)
	s.ids.translate(req, toBroker)
	return req
}

// ask returns the broker's answer once the request has had all of its effects.
func (s *side) ask(req kmsg.Request) (answer, error) {
	req = s.inOwnTerms(req)
	got, intact := s.exchange(req)
	if !intact {
		fresh, err := s.dial()
		if err != nil {
			return got, err
		}
		s.conn, fresh = fresh, s.conn
		return got, fresh.Close()
	}
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest, *kmsg.DeleteTopicsRequest, *kmsg.CreatePartitionsRequest,
		*kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest,
		*kmsg.AlterUserSCRAMCredentialsRequest, *kmsg.AlterClientQuotasRequest:
		return got, s.settle()
	case *kmsg.MetadataRequest:
		if s.Kafka && autoCreates(req) && hasCode(got.resp, kerr.UnknownTopicOrPartition) {
			err := s.settle()
			return answerOf(s.conn.Do(req)), err
		}
	case *kmsg.EndTxnRequest:
		if s.Kafka {
			return got, s.awaitMarkers(req.TransactionalID)
		}
	case *kmsg.InitProducerIDRequest:
		if hasCode(got.resp, kerr.ConcurrentTransactions) {
			return got, s.awaitMarkers(*req.TransactionalID)
		}
	}
	return got, nil
}

func autoCreates(req *kmsg.MetadataRequest) bool {
	return req.Version < 4 || req.AllowAutoTopicCreation
}

// exchange also reports whether the connection can be used again.
func (s *side) exchange(req kmsg.Request) (got answer, intact bool) {
	switch produce, isProduce := req.(*kmsg.ProduceRequest); {
	case isProduce && produce.Acks == 0:
		// The answer to the next request shows that this one has been handled.
		if got = answerOf(nil, s.conn.Send(req)); got.instead == "" {
			got = answerOf(s.conn.Do(kmsg.NewPtrApiVersionsRequest()))
		}
		if got.resp != nil {
			return answer{instead: keptSilent}, true
		}
	case s.Kafka && req.Key() == kmsg.InitProducerID.Int16():
		got = answerOf(askWhile(s.conn, req, kerr.CoordinatorLoadInProgress)) // it is out of producer ids
	default:
		got = answerOf(s.conn.Do(req))
	}
	return got, got.resp != nil
}

// errStuck says that Kafka could not write a transaction's markers, and has given up.
var errStuck = errors.New("a transaction does not end")

// awaitMarkers waits until a transaction that is being ended has its markers.
func (s *side) awaitMarkers(transactionalID string) error {
	// Nothing shows that Kafka has given up. If this is too short, a sequence merely ends early.
	const kafkaPatience = 10 * time.Second
	began, stuck := time.Now(), false
	_, err := askUntil(s.conn, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transactionalID}}, func(resp kmsg.Response) bool {
		ending := slices.ContainsFunc(all[kmsg.DescribeTransactionsResponseTransactionState](resp),
			func(t *kmsg.DescribeTransactionsResponseTransactionState) bool {
				return strings.HasPrefix(t.State, "Prepare")
			})
		stuck = ending && s.Kafka && time.Since(began) > kafkaPatience
		return !ending || stuck
	})
	if stuck {
		return errStuck
	}
	return err
}

// letClockTick keeps two appends from getting the same broker's timestamp on one
// side only, which a search by time would show.
func letClockTick(req kmsg.Request) {
	switch req.(type) {
	case *kmsg.ProduceRequest, *kmsg.EndTxnRequest, *kmsg.InitProducerIDRequest, *kmsg.WriteTxnMarkersRequest:
		time.Sleep(time.Millisecond)
	}
}
