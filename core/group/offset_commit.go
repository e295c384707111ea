package group

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
)

const (
	// firstTopicIDVersion is where OffsetCommit and OffsetFetch start to name topics by id.
	firstTopicIDVersion = 10

	// maxCommitBytes bounds the records of one commit. Each repeats the group id, so they can be
	// thousands of times the size of the request.
	maxCommitBytes = 4 << 20
)

// OffsetCommit serves versions 2 to 10. The reply waits until the offsets are durable.
//
// As in Kafka, partitions that do not exist, or that the client may not read, are refused first,
// whatever the state of the group, and come first in the response. The others are written in one batch.
func (c *Coordinator) OffsetCommit(now time.Time, client Client, req *kmsg.OffsetCommitRequest, reply func(*kmsg.OffsetCommitResponse)) {
	c.commit(now, client, batch.NoProducer, req, reply)
}

func (c *Coordinator) commit(now time.Time, client Client, producer batch.Producer, req *kmsg.OffsetCommitRequest, reply func(*kmsg.OffsetCommitResponse)) {
	resp := &kmsg.OffsetCommitResponse{Version: req.Version, Topics: make([]kmsg.OffsetCommitResponseTopic, 0, len(req.Topics))}
	answers := commitAnswers{resp: resp}
	if !c.resolveCommitTopics(client, req, &answers) {
		reply(resp)
		return
	}
	code := c.admitCommit(now, req, producer.Transactional)
	if code == 0 {
		code = errcode.Of(c.makeRoom(req.Group, c.commitGrowthBytes(req, producer.Transactional)))
	}
	if code == 0 {
		c.reserveCommit(req)
	}
	c.answerAndStage(now, req, &answers, code)
	if len(c.staged.bytes) > maxCommitBytes {
		c.staged.reset()
		code = kerr.InvalidCommitOffsetSize.Code
	} else if len(c.staged.records) > 0 {
		code = errcode.Of(c.writeStagedAs(producer))
	}
	if code != 0 {
		c.releaseIfGone(req.Group)
		reply(failCommit(resp, code))
		return
	}
	c.ensureGroup(req.Group) // as in Kafka, even if every partition's metadata was too large
	c.log.AfterSafe(func(err error) {
		if err != nil {
			failCommit(resp, errcode.Of(err))
		}
		reply(resp)
	})
}

// resolveCommitTopics fills c.resolved with a Topic for each one in the request, which has no
// partitions if it is unknown or forbidden. It answers for those, and reports whether any others exist.
func (c *Coordinator) resolveCommitTopics(client Client, req *kmsg.OffsetCommitRequest, answers *commitAnswers) (anyExist bool) {
	c.resolved = c.resolved[:0]
	for i := range req.Topics {
		requested := &req.Topics[i]
		topic, code := c.readableTopic(client, req.Version, requested.Topic, requested.TopicID)
		if code != 0 {
			answers.refusalsFor(requested)
		}
		c.resolved = append(c.resolved, topic)
		for j := range requested.Partitions {
			if partition := requested.Partitions[j].Partition; topic.has(partition) {
				anyExist = true
			} else {
				addCommitAnswer(answers.refusalsFor(requested), partition, cmp.Or(code, kerr.UnknownTopicOrPartition.Code))
			}
		}
	}
	return anyExist
}

func (c *Coordinator) lookUpTopic(version int16, name string, id [16]byte) (Topic, bool) {
	if version >= firstTopicIDVersion {
		return c.topics.ByID(id)
	}
	return c.topics.ByName(name)
}

func (t *Topic) has(partition int32) bool {
	return partition >= 0 && partition < t.Partitions
}

// reserveCommit makes room for the records of a commit, but for their metadata. c.resolved is filled in.
func (c *Coordinator) reserveCommit(req *kmsg.OffsetCommitRequest) {
	const fixedBytes = 50 // of an offset's key and value
	records, bytes := 0, 0
	for i, topic := range c.resolved {
		count := min(len(req.Topics[i].Partitions), int(topic.Partitions))
		records += count
		bytes += count * (fixedBytes + len(req.Group) + len(topic.Name))
	}
	if bytes <= maxCommitBytes {
		c.staged.reserve(records, bytes)
	}
}

// answerAndStage answers for the partitions that exist, as if the write had succeeded, and stages
// a record for each that it accepts, until they pass maxCommitBytes. It accepts none if the group has
// refused with groupCode.
func (c *Coordinator) answerAndStage(now time.Time, req *kmsg.OffsetCommitRequest, answers *commitAnswers, groupCode int16) {
	offset := committedOffset{commitMs: now.UnixMilli(), expireMs: noExpiry}
	if req.Version <= 4 && req.RetentionTimeMillis != -1 {
		offset.expireMs = offset.commitMs + req.RetentionTimeMillis
	}
	for i, topic := range c.resolved {
		requested := &req.Topics[i]
		var section *kmsg.OffsetCommitResponseTopic
		for j := range requested.Partitions {
			p := &requested.Partitions[j]
			if !topic.has(p.Partition) {
				continue
			}
			if section == nil {
				section = answers.sectionFor(requested)
				section.Partitions = slices.Grow(section.Partitions, len(requested.Partitions))
			}
			offset.topicID, offset.offset, offset.leaderEpoch, offset.metadata = topic.ID, p.Offset, p.LeaderEpoch, ""
			if p.Metadata != nil {
				offset.metadata = *p.Metadata
			}
			code := groupCode
			if code == 0 && exceedsUTF16Length(offset.metadata, c.config.MaxOffsetMetadataLength) {
				code = kerr.OffsetMetadataTooLarge.Code
			}
			addCommitAnswer(section, p.Partition, code)
			if code == 0 && len(c.staged.bytes) <= maxCommitBytes {
				c.staged.addOffset(now, req.Group, topic.Name, p.Partition, &offset)
			}
		}
	}
}

func exceedsUTF16Length(s string, limit int) bool {
	if len(s) <= limit {
		return false
	}
	units := 0
	for _, r := range s {
		units += utf16.RuneLen(r)
	}
	return units > limit
}

// failCommit sets the error code of every partition that exists.
func failCommit(resp *kmsg.OffsetCommitResponse, code int16) *kmsg.OffsetCommitResponse {
	for i := range resp.Topics {
		for j := range resp.Topics[i].Partitions {
			if p := &resp.Topics[i].Partitions[j]; p.ErrorCode == 0 || p.ErrorCode == kerr.OffsetMetadataTooLarge.Code {
				p.ErrorCode = code
			}
		}
	}
	return resp
}

// commitAnswers groups a response's partitions by topic.
type commitAnswers struct {
	resp *kmsg.OffsetCommitResponse
	// sections indexes resp.Topics. It is nil until a partition is refused: before that, no topic
	// is visited twice.
	sections map[topicRef]int
}

func (a *commitAnswers) refusalsFor(requested *kmsg.OffsetCommitRequestTopic) *kmsg.OffsetCommitResponseTopic {
	if a.sections == nil {
		a.sections = make(map[topicRef]int)
	}
	return a.sectionFor(requested)
}

func (a *commitAnswers) sectionFor(requested *kmsg.OffsetCommitRequestTopic) *kmsg.OffsetCommitResponseTopic {
	ref := topicRef{requested.Topic, requested.TopicID}
	i, found := a.sections[ref]
	if !found {
		i = len(a.resp.Topics)
		a.resp.Topics = append(a.resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: ref.name, TopicID: ref.id})
		if a.sections != nil {
			a.sections[ref] = i
		}
	}
	return &a.resp.Topics[i]
}

func addCommitAnswer(section *kmsg.OffsetCommitResponseTopic, partition int32, code int16) {
	section.Partitions = append(section.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: partition, ErrorCode: code})
}
