package floor

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstFlexibleProduce is where Produce stops having fields at fixed places.
const firstFlexibleProduce = 9

// answerCanned stores a flexible request whole. It decodes only a connection's
// first of each kind, and gives all later ones the same answer.
func (s *server) answerCanned(c *conn, key kmsg.Key, version int16, correlation int32, r *kbin.Reader) error {
	kmsg.SkipTags(r)
	answer, known := c.canned[key]
	if !known {
		req := key.Request()
		req.SetVersion(version)
		if err := req.ReadFrom(r.Src); err != nil {
			return fmt.Errorf("decode %s: %w", key.Name(), err)
		}
		answer = success(req).AppendTo([]byte{0}) // after the header's tags
		c.canned[key] = answer
	}
	c.output = kbin.AppendInt32(kbin.AppendInt32(c.output, int32(4+len(answer))), correlation)
	c.output = append(c.output, answer...)
	return s.store.addToGroup(r.Src)
}

// success has no error for as many partitions as the request names.
func success(req kmsg.Request) kmsg.Response {
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		partitions := make([]kmsg.ProduceResponseTopicPartition, len(req.Topics[0].Partitions))
		for i := range partitions {
			partitions[i].Default()
		}
		return &kmsg.ProduceResponse{Version: req.Version, Topics: []kmsg.ProduceResponseTopic{{Topic: req.Topics[0].Topic, Partitions: partitions}}}
	case *kmsg.OffsetCommitRequest:
		partitions := make([]kmsg.OffsetCommitResponseTopicPartition, len(req.Topics[0].Partitions))
		return &kmsg.OffsetCommitResponse{Version: req.Version, Topics: []kmsg.OffsetCommitResponseTopic{{Topic: req.Topics[0].Topic, Partitions: partitions}}}
	default:
		return req.ResponseKind()
	}
}
