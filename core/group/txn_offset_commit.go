package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
)

// firstTxnTopicIDVersion is where TxnOffsetCommit starts to name topics by id, and gains the error
// codes GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH.
const firstTxnTopicIDVersion = 6

// TxnOffsetCommit serves versions 0 to 6. The caller has made sure that the Coordinator's partition
// is in the producer's transaction. The offsets stay pending until Replay sees its marker.
func (c *Coordinator) TxnOffsetCommit(now time.Time, client Client, req *kmsg.TxnOffsetCommitRequest, reply func(*kmsg.TxnOffsetCommitResponse)) {
	version := req.Version
	producer := batch.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch, Transactional: true}
	c.commit(now, client, producer, asOffsetCommit(req), func(resp *kmsg.OffsetCommitResponse) {
		reply(asTxnResponse(version, resp))
	})
}

// NeedsEnrolment is false of a request that TxnOffsetCommit refuses whatever its transaction.
func (c *Coordinator) NeedsEnrolment(client Client, req *kmsg.TxnOffsetCommitRequest) bool {
	return req.Group != "" && c.resolveCommitTopics(client, asOffsetCommit(req), &commitAnswers{resp: new(kmsg.OffsetCommitResponse)})
}

// RefuseTxnOffsetCommit answers with cause's code for the partitions that exist.
func (c *Coordinator) RefuseTxnOffsetCommit(now time.Time, client Client, req *kmsg.TxnOffsetCommitRequest, cause error) *kmsg.TxnOffsetCommitResponse {
	plain, answers := asOffsetCommit(req), commitAnswers{resp: new(kmsg.OffsetCommitResponse)}
	c.resolveCommitTopics(client, plain, &answers)
	c.answerAndStage(now, plain, &answers, errcode.Of(cause))
	return asTxnResponse(req.Version, answers.resp)
}

// asOffsetCommit restates req in the version of OffsetCommit that has the same rules.
func asOffsetCommit(req *kmsg.TxnOffsetCommitRequest) *kmsg.OffsetCommitRequest {
	plain := &kmsg.OffsetCommitRequest{
		Version: firstMemberEpochVersion - 1, Group: req.Group,
		Generation: req.Generation, MemberID: req.MemberID, InstanceID: req.InstanceID,
		Topics: make([]kmsg.OffsetCommitRequestTopic, len(req.Topics)),
	}
	if req.Version >= firstTxnTopicIDVersion {
		plain.Version = firstTopicIDVersion
	}
	for i, t := range req.Topics {
		partitions := make([]kmsg.OffsetCommitRequestTopicPartition, len(t.Partitions))
		for j, p := range t.Partitions {
			partitions[j] = kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
		}
		plain.Topics[i] = kmsg.OffsetCommitRequestTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
	}
	return plain
}

func asTxnResponse(version int16, plain *kmsg.OffsetCommitResponse) *kmsg.TxnOffsetCommitResponse {
	resp := &kmsg.TxnOffsetCommitResponse{Version: version, Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(plain.Topics))}
	for i, t := range plain.Topics {
		partitions := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		for j, p := range t.Partitions {
			if p.ErrorCode == kerr.StaleMemberEpoch.Code && version < firstTxnTopicIDVersion {
				p.ErrorCode = kerr.IllegalGeneration.Code
			}
			partitions[j] = kmsg.TxnOffsetCommitResponseTopicPartition(p)
		}
		resp.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
	}
	return resp
}
