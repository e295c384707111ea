package group

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// OffsetDelete serves version 0. It deletes offsets, pending ones too, in topics that no member
// subscribes to. As in Kafka, partitions that do not exist or may not be read come first in the response.
func (c *Coordinator) OffsetDelete(now time.Time, client Client, req *kmsg.OffsetDeleteRequest, reply func(*kmsg.OffsetDeleteResponse)) {
	resp := &kmsg.OffsetDeleteResponse{Version: req.Version}
	c.replyWhenSafe(c.deleteOffsets(now, client, req, resp), func(err error) {
		if err != nil {
			resp.ErrorCode, resp.Topics = errcode.Of(err), nil
		}
		reply(resp)
	})
}

func (c *Coordinator) deleteOffsets(now time.Time, client Client, req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) error {
	g, classic := c.group(req.Group), c.classicGroups[req.Group]
	switch {
	case req.Group == "":
		return kerr.InvalidGroupID
	case g == nil:
		return kerr.GroupIDNotFound
	case classic != nil && !classic.isEmpty() && classic.protocolType != consumerProtocolType:
		return kerr.NonEmptyGroup // there is no telling what its members use
	}

	answers, subscribed := deleteAnswers{resp, make(map[string]int)}, g.subscription()
	existing := make([][]offsetKey, len(req.Topics))
	for i, requested := range req.Topics {
		topic, code := c.readableTopic(client, req.Version, requested.Topic, [16]byte{})
		if code != 0 {
			answers.section(requested.Topic)
		}
		for _, p := range requested.Partitions {
			if key := (offsetKey{req.Group, requested.Topic, p.Partition}); topic.has(p.Partition) {
				existing[i] = append(existing[i], key)
			} else {
				answers.add(key, cmp.Or(code, kerr.UnknownTopicOrPartition.Code))
			}
		}
	}
	allExist := len(resp.Topics) == 0
	for _, keys := range existing {
		if allExist {
			clear(answers.sections) // Kafka then answers a topic as often as it was named
		}
		for _, key := range keys {
			if subscribed(key.topic) {
				answers.add(key, kerr.GroupSubscribedToTopic.Code)
				continue
			}
			answers.add(key, 0)
			if _, committed := c.offsets.byGroup[key.group][key.topic][key.partition]; committed || c.pending.has(key) {
				if err := c.stageOffsetTombstone(now, key); err != nil {
					return err
				}
			}
		}
	}
	return c.writeStaged()
}

// deleteAnswers groups a response's partitions by topic.
type deleteAnswers struct {
	resp     *kmsg.OffsetDeleteResponse
	sections map[string]int // indexes resp.Topics
}

func (a deleteAnswers) section(topic string) *kmsg.OffsetDeleteResponseTopic {
	i, found := a.sections[topic]
	if !found {
		i = len(a.resp.Topics)
		a.sections[topic] = i
		a.resp.Topics = append(a.resp.Topics, kmsg.OffsetDeleteResponseTopic{Topic: topic})
	}
	return &a.resp.Topics[i]
}

func (a deleteAnswers) add(key offsetKey, code int16) {
	section := a.section(key.topic)
	section.Partitions = append(section.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: key.partition, ErrorCode: code})
}
