package differential

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	noEpoch    = -1
	consumerID = -1

	fetchSessionsFrom = 7
	topicIDsFrom      = 13

	roomyFetchBytes = 1 << 20
)

// fetchSession is the one that the sequence last opened.
type fetchSession struct {
	id, nextEpoch int32
	version       int16
	// orphaned says that the connection that opened it has closed.
	orphaned bool
	// negativeLimit says that some partition has been given one.
	negativeLimit bool
}

func (s *sequence) loseConnection() { s.session.orphaned = true }

func (s *sequence) leaderEpoch() int32 { return mostly(s, pick[int32](s, noEpoch, 0), 1, -2) }

func (s *sequence) isolationLevel() int8 { return mostly(s, pick[int8](s, 0, 1), 0, 1, 2) }

func (s *sequence) offsetIn(t *topic, index int32) int64 {
	end := t.end(index)
	return mostly(s, pick(s, 0, end, s.Int64N(end+1), s.Int64N(end+1)), -1, -2, end+1, end+100)
}

func (s *sequence) byteLimit() int32 {
	return mostly(s, pick(s, roomyFetchBytes, roomyFetchBytes, math.MaxInt32, s.Int32N(600)), 0, 1, -1)
}

func (s *sequence) fetch() kmsg.Request { return s.fetchAt(s.version(kmsg.Fetch), s.someTargets(3)) }

func (s *sequence) fetchAt(version int16, targets []target) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxBytes, req.IsolationLevel = version, s.byteLimit(), s.isolationLevel()
	req.MinBytes, req.MaxWaitMillis = pick[int32](s, 0, 1, 1, 500), mostly[int32](s, 0, 5, -1)
	if req.ReplicaID = consumerID; s.slips() && s.oneIn(4) {
		if req.ReplicaID = pick[int32](s, 5, -2); version >= 15 {
			req.ReplicaState.ID = req.ReplicaID
		}
	}
	for _, t := range targets {
		asked := kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id}
		for _, index := range t.indexes {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = index, s.offsetIn(t.topic, index), s.byteLimit()
			p.CurrentLeaderEpoch, p.LastFetchedEpoch = s.leaderEpoch(), mostly[int32](s, noEpoch, 0, 0, 3, -2)
			asked.Partitions = append(asked.Partitions, p)
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) fetchInSession() kmsg.Request {
	const open, closeIt = 0, -1
	session := s.session
	if session.id == 0 || s.oneIn(15) {
		req := s.fetchAt(s.versionIn(kmsg.Fetch, fetchSessionsFrom, math.MaxInt16), s.someTargets(3))
		req.SessionID, req.SessionEpoch = mostly(s, session.id, madeUpSessionID), open
		return req
	}
	var changed []target
	if s.oneIn(2) {
		changed = s.someTargets(2)
	}
	req := s.fetchAt(mostly(s, session.version, topicIDsFrom-1, topicIDsFrom), changed)
	req.SessionID = mostly(s, session.id, 0, madeUpSessionID)
	req.SessionEpoch = mostly(s, session.nextEpoch, closeIt, session.nextEpoch+1, session.nextEpoch-1)
	if s.oneIn(6) {
		for _, t := range s.someTargets(2) {
			req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: t.name, TopicID: t.id, Partitions: t.indexes})
		}
	}
	return req
}

func (s *sequence) learnFetch(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) {
	switch {
	case resp.SessionID != 0 && req.SessionEpoch == 0:
		s.session = fetchSession{id: resp.SessionID, nextEpoch: 1, version: req.Version}
	case resp.SessionID != 0:
		s.session.nextEpoch++
	case req.SessionID == s.session.id && s.oneIn(2):
		s.session.id = 0 // or else the next request finds out whether it is still there
	}
	s.session.negativeLimit = s.session.negativeLimit || resp.SessionID != 0 && hasNegativeLimit(req)
	for _, answered := range resp.Topics {
		t := s.topicBy(answered.Topic, answered.TopicID)
		for _, p := range answered.Partitions {
			if p.ErrorCode == 0 && int(p.Partition) < len(t.ends) {
				t.ends[p.Partition] = p.HighWatermark
			}
		}
	}
}

func (s *sequence) listOffsets() kmsg.Request {
	req := &kmsg.ListOffsetsRequest{
		Version: s.version(kmsg.ListOffsets), ReplicaID: consumerID, IsolationLevel: s.isolationLevel(), TimeoutMillis: patienceMs,
	}
	for _, t := range s.someTargets(3) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: t.name}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{
				Partition: index, CurrentLeaderEpoch: s.leaderEpoch(),
				Timestamp: pick(s, -1, -2, -3, -1-s.Int64N(7), 0, s.timestampMs(), s.timestampMs(), s.startMs-5*60_000),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) offsetForLeaderEpoch() kmsg.Request {
	req := &kmsg.OffsetForLeaderEpochRequest{Version: s.version(kmsg.OffsetForLeaderEpoch), ReplicaID: pick[int32](s, consumerID, -2)}
	for _, t := range s.someTargets(3) {
		asked := kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.name}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: index, CurrentLeaderEpoch: s.leaderEpoch(), LeaderEpoch: pick[int32](s, 0, 0, 1, -1, -2),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) deleteRecords() kmsg.Request {
	req := &kmsg.DeleteRecordsRequest{Version: s.version(kmsg.DeleteRecords), TimeoutMillis: patienceMs}
	targets := s.someTargets(2)
	if s.slips() {
		targets = append(targets, target{&topic{name: offsetsTopic}, []int32{0}})
	}
	for _, t := range targets {
		asked := kmsg.DeleteRecordsRequestTopic{Topic: t.name}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, kmsg.DeleteRecordsRequestTopicPartition{
				Partition: index, Offset: s.offsetIn(t.topic, index) / pick[int64](s, 1, 2, 3),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) learnDeletion(resp *kmsg.DeleteRecordsResponse) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				s.logStarts[logKey{s.topicBy(t.Topic, topicID{}).id, p.Partition}] = p.LowWatermark
			}
		}
	}
}

// logKey names a partition of one life of a topic.
type logKey struct {
	topic topicID
	index int32
}

func (s *sequence) logStart(name string, id topicID, index int32) int64 {
	return s.logStarts[logKey{s.topicBy(name, id).id, index}]
}
