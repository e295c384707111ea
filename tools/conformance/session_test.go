package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fetch session epochs with a special meaning.
const (
	openingEpoch = 0
	closingEpoch = -1
)

// session is the client's side of a fetch session.
type session struct {
	*client
	id, epoch int32
}

// listed maps each partition in an answer to the base offsets of its batches.
type listed map[int32][]int64

func openSession(c *client, req *kmsg.FetchRequest) *session {
	c.Helper()
	req.SessionEpoch = openingEpoch
	response := do[*kmsg.FetchResponse](c, req)
	c.wantOK("Fetch that opens a session", response.ErrorCode)
	if response.SessionID == 0 {
		c.Fatal("got no session")
	}
	equal(c, "partitions in the first answer", len(fetchedPartitions(response)), len(req.Topics[0].Partitions))
	return &session{c, response.SessionID, 1}
}

// next makes req the session's next request.
func (s *session) next(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	s.epoch++
	return req
}

func (s *session) receiveListed() listed {
	s.Helper()
	response := receive[*kmsg.FetchResponse](s.client)
	s.wantOK("incremental Fetch", response.ErrorCode)
	equal(s.client, "session id", response.SessionID, s.id)
	got := listed{}
	for _, p := range fetchedPartitions(response) {
		s.wantOK("partition", p.ErrorCode)
		got[p.Partition] = baseOffsets(p.RecordBatches)
	}
	return got
}

func (s *session) poll(req *kmsg.FetchRequest) listed {
	s.Helper()
	s.send(s.next(req))
	return s.receiveListed()
}

func (s *session) wantSessionError(req *kmsg.FetchRequest, wanted *kerr.Error) {
	s.Helper()
	response := do[*kmsg.FetchResponse](s.client, req)
	s.wantCode("Fetch", response.ErrorCode, wanted)
	equal(s.client, "session id", response.SessionID, 0)
	equal(s.client, "topics", len(response.Topics), 0)
}

func forgetting(t topic, partition int32) *kmsg.FetchRequest {
	req := fetchRequest(t)
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{partition}}}
	return req
}

func TestIncrementalFetchListsOnlyWhatChangedAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		c.atEachVersion(kmsg.Fetch, 7, func(c *client, version int16) {
			end := c.endOffset(topic, 1)
			s := openSession(c, at(version, fetchRequest(topic, from(0, 0), from(1, end))))
			equal(c, "while idle", s.poll(at(version, fetchRequest(topic))), listed{})
			c.produce(topic, 1, plain(numbered(2)))
			equal(c, "after a produce", s.poll(at(version, fetchRequest(topic))), listed{1: {end}})
			equal(c, "with the offset unchanged", s.poll(at(version, fetchRequest(topic))), listed{1: {end}})
			equal(c, "with the offset advanced", s.poll(at(version, fetchRequest(topic, from(1, end+2)))), listed{})
			c.produce(topic, 1, plain(numbered(1)))
			equal(c, "with the partition forgotten", s.poll(at(version, forgetting(topic, 1))), listed{})
		})
	})
}

func TestPartitionsJoinAndLeaveAFetchSession(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		s := openSession(c, fetchRequest(topic, from(0, 0)))
		equal(c, "a new partition, though idle", s.poll(fetchRequest(topic, from(1, 0))), listed{1: nil})
		equal(c, "on forgetting one", s.poll(forgetting(topic, 0)), listed{})
		c.produce(topic, 0, plain(numbered(1)))
		c.produce(topic, 1, plain(numbered(1)))
		equal(c, "after producing to both", s.poll(fetchRequest(topic)), listed{1: {0}})
		equal(c, "on adding it again", s.poll(fetchRequest(topic, from(0, 0), from(1, 1))), listed{0: {0}})
	})
}

func TestIncrementalFetchLongPollsThePartitionsItDoesNotName(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		s := openSession(c, fetchRequest(topic, from(0, 0), from(1, 0)))
		c.send(s.next(waiting(foreverMs, fetchRequest(topic))))
		c.wantSilence()
		c.another().produce(topic, 1, plain(numbered(1)))
		equal(c, "on waking", s.receiveListed(), listed{1: {0}})
	})
}

// The client cannot reorder a session's partitions, so the broker must.
func TestFetchSessionStarvesNoPartitionUnderATightLimit(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(3)
		s := openSession(c, fetchRequest(topic, from(0, 0), from(1, 0), from(2, 0)))
		for partition := range int32(3) {
			c.produce(topic, partition, plain(numbered(1)))
		}
		served := listed{}
		for range 3 {
			req := fetchRequest(topic)
			req.MaxBytes = 1
			for partition, offsets := range s.poll(req) {
				served[partition] = append(served[partition], offsets...)
			}
		}
		equal(c, "served in three fetches", served, listed{0: {0}, 1: {0}, 2: {0}})
	})
}

func TestFetchSessionReportsAFailingPartitionEveryTime(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		s := openSession(c, fetchRequest(topic, from(0, 0), from(1, 5)))
		for range 2 {
			c.wantCode("partition", c.fetch(s.next(fetchRequest(topic))).ErrorCode, kerr.OffsetOutOfRange)
		}
	})
}

// A broker may drop a session at any time, but must then say so.
func TestFetchSessionOnANewConnectionIsContinuedOrRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, first := c.createTopic(1), c.another()
		s := openSession(first, fetchRequest(topic, from(0, 0)))
		c.must(first.conn.Close())
		c.produce(topic, 0, plain(numbered(1)))

		response := do[*kmsg.FetchResponse](c, s.next(fetchRequest(topic)))
		c.wantCode("Fetch", response.ErrorCode, nil, kerr.FetchSessionIDNotFound)
		if response.ErrorCode == 0 {
			equal(c, "fetched", baseOffsets(only(c, fetchedPartitions(response)).RecordBatches), []int64{0})
		}
	})
}

func TestWrongFetchSessionEpochIsRefusedAndChangesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		s := openSession(c, fetchRequest(topic, from(0, 0)))
		s.poll(fetchRequest(topic))
		for _, epoch := range []int32{s.epoch - 1, s.epoch + 1} {
			wrong := session{c, s.id, epoch}
			s.wantSessionError(wrong.next(forgetting(topic, 0)), kerr.InvalidFetchSessionEpoch)
		}
		c.produce(topic, 0, plain(numbered(1)))
		equal(c, "at the right epoch", s.poll(fetchRequest(topic)), listed{0: {0}})
	})
}

func TestUnknownFetchSessionIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, id := range []int32{0, 0x7654_3210} {
			s := session{c, id, 1}
			s.wantSessionError(s.next(fetchRequest(missingTopic())), kerr.FetchSessionIDNotFound)
		}
	})
}

func TestClosedFetchSessionIsGone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for name, closing := range map[string]func(*session) *kmsg.FetchRequest{
			"by its epoch": func(s *session) *kmsg.FetchRequest {
				s.epoch = closingEpoch
				return s.next(fetchRequest(topic, from(0, 0)))
			},
			"by forgetting its last partition": func(s *session) *kmsg.FetchRequest { return s.next(forgetting(topic, 0)) },
		} {
			c.run(name, func(c *client) {
				s := openSession(c, fetchRequest(topic, from(0, 0)))
				response := do[*kmsg.FetchResponse](c, closing(s))
				c.wantOK("Fetch", response.ErrorCode)
				equal(c, "session id", response.SessionID, 0)
				s.epoch = 1
				s.wantSessionError(s.next(fetchRequest(topic)), kerr.FetchSessionIDNotFound)
			})
		}
	})
}

func TestFetchSessionCannotSwitchBetweenNamesAndIDs(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		s := openSession(c, at(12, fetchRequest(topic, from(0, 0))))
		s.wantSessionError(s.next(at(13, fetchRequest(topic))), kerr.FetchSessionTopicIDError)
	})
}

func TestFetchSessionNeverServesARecreatedTopicUnderTheOldID(t *testing.T) {
	onEachBroker(t, func(c *client) {
		old := c.createTopic(1)
		s := openSession(c, fetchRequest(old, from(0, 0)))
		c.deleteTopic(old)
		c.produce(c.createNamedTopic(old.name, 1), 0, plain(numbered(1)))
		p := c.fetch(s.next(fetchRequest(old)))
		c.wantCode("partition", p.ErrorCode, kerr.InconsistentTopicID, kerr.UnknownTopicID)
		wantNoRecords(c, p)
	})
}
