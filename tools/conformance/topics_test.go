package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var illegalTopicNames = []string{"", ".", "..", "two words", "../up", "naïve", strings.Repeat("x", 250)}

func TestCreateTopicsWorksAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.CreateTopics, 0, func(c *client, version int16) {
			topic := topic{name: uniqueName()}
			req := at(version, createTopicRequest(topic.name, 2))
			created := c.tryCreate(req)
			c.wantOK("CreateTopics", created.ErrorCode)
			equal(c, "name", created.Topic, topic.name)
			if version >= 5 {
				equal(c, "partitions and replicas", []int32{created.NumPartitions, int32(created.ReplicationFactor)}, []int32{2, 1})
			}
			c.awaitTopic(topic, 2)
			listed := c.metadata(metadataRequest(topic.name))
			equal(c, "partitions in Metadata", len(listed.Partitions), 2)
			equal(c, "has the id in Metadata", created.TopicID == listed.TopicID, version >= 7)
			c.wantCode("CreateTopics again", c.tryCreate(req).ErrorCode, kerr.TopicAlreadyExists)
		})
	})
}

// placed makes req assign partitions by hand: each list is a partition and then its replicas.
func placed(req *kmsg.CreateTopicsRequest, placements ...[]int32) *kmsg.CreateTopicsRequest {
	t := &req.Topics[0]
	t.NumPartitions, t.ReplicationFactor = -1, -1
	for _, p := range placements {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p[0], Replicas: p[1:]})
	}
	return req
}

func TestCreateTopicsTakesDefaultsOrAnAssignment(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for req, partitions := range map[*kmsg.CreateTopicsRequest]int32{
			placed(createTopicRequest(uniqueName(), 0)):                                         1,
			placed(createTopicRequest(uniqueName(), 0), []int32{1, nodeID}, []int32{0, nodeID}): 2,
		} {
			created := c.tryCreate(req)
			c.wantOK("CreateTopics", created.ErrorCode)
			equal(c, "partitions and replicas", []int32{created.NumPartitions, int32(created.ReplicationFactor)}, []int32{partitions, 1})
		}
	})
}

func TestInvalidCreateTopicsIsRefusedAndCreatesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		name := uniqueName()
		with := func(settings ...string) *kmsg.CreateTopicsRequest { return createTopicRequest(name, 1, settings...) }
		edit := func(req *kmsg.CreateTopicsRequest, change func(*kmsg.CreateTopicsRequestTopic)) *kmsg.CreateTopicsRequest {
			change(&req.Topics[0])
			return req
		}
		replicated := func(factor int16) *kmsg.CreateTopicsRequest {
			return edit(with(), func(t *kmsg.CreateTopicsRequestTopic) { t.ReplicationFactor = factor })
		}
		twice := with()
		twice.Topics = append(twice.Topics, twice.Topics[0])

		for _, bad := range []struct {
			name string
			req  *kmsg.CreateTopicsRequest
			want *kerr.Error
		}{
			{"named twice", twice, kerr.InvalidRequest},
			{"no partitions", createTopicRequest(name, 0), kerr.InvalidPartitions},
			{"negative partitions", createTopicRequest(name, -2), kerr.InvalidPartitions},
			{"two billion partitions", createTopicRequest(name, 2e9), kerr.PolicyViolation},
			{"no replicas", replicated(0), kerr.InvalidReplicationFactor},
			{"more replicas than brokers", replicated(3), kerr.InvalidReplicationFactor},
			{"assignment with a gap", placed(with(), []int32{1, nodeID}), kerr.InvalidReplicaAssignment},
			{"partition assigned twice", placed(with(), []int32{0, nodeID}, []int32{0, nodeID}), kerr.InvalidReplicaAssignment},
			{"assignment to an unknown broker", placed(with(), []int32{0, 7}), kerr.InvalidReplicaAssignment},
			{"assignment to one broker twice", placed(with(), []int32{0, nodeID, nodeID}), kerr.InvalidReplicaAssignment},
			{"assignment to no broker", placed(with(), []int32{0}), kerr.InvalidReplicaAssignment},
			{"assignment and a count", edit(placed(with(), []int32{0, nodeID}), func(t *kmsg.CreateTopicsRequestTopic) { t.NumPartitions = 1 }), kerr.InvalidRequest},
			{"unknown setting", with("no.such.setting=1"), kerr.InvalidConfig},
			{"null setting", edit(with("retention.ms"), func(t *kmsg.CreateTopicsRequestTopic) { t.Configs[0].Value = nil }), kerr.InvalidConfig},
			{"setting of the wrong type", with("retention.ms=soon"), kerr.InvalidConfig},
			{"retention out of range", with("retention.ms=-2"), kerr.InvalidConfig},
			{"tiny segments", with("segment.bytes=1000"), kerr.InvalidConfig},
			{"unknown cleanup policy", with("cleanup.policy=shred"), kerr.InvalidConfig},
		} {
			c.run(bad.name, func(c *client) {
				for _, bad.req.ValidateOnly = range []bool{true, false} {
					refusal := c.tryCreate(bad.req)
					c.wantCode("CreateTopics", refusal.ErrorCode, bad.want)
					equal(c, "says why", refusal.ErrorMessage != nil && *refusal.ErrorMessage != "", true)
					equal(c, "partitions and replicas", []int32{refusal.NumPartitions, int32(refusal.ReplicationFactor)}, []int32{-1, -1})
				}
			})
		}
		c.createNamedTopic(name, 1)
	})
}

func TestTopicNamesFollowKafkasRules(t *testing.T) {
	onEachBroker(t, func(c *client) {
		// Metrics do not tell a dot from an underscore, so such names collide.
		stem := uniqueName()
		c.createNamedTopic(stem+".A", 1)
		for _, name := range append([]string{stem + "_A"}, illegalTopicNames...) {
			c.wantCode(fmt.Sprintf("CreateTopics %q", name), c.tryCreate(createTopicRequest(name, 1)).ErrorCode, kerr.InvalidTopicException)
		}
		longest := c.createNamedTopic(stem+strings.Repeat("x", 249-len(stem)), 1)
		c.produce(longest, 0, plain(numbered(1)))
	})
}

func TestValidateOnlyCreatesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		name := uniqueName()
		req := createTopicRequest(name, 3)
		req.ValidateOnly = true
		validated := c.tryCreate(req)
		c.wantOK("CreateTopics", validated.ErrorCode)
		equal(c, "partitions", validated.NumPartitions, 3)
		c.createNamedTopic(name, 1)
		c.wantCode("validating once it exists", c.tryCreate(req).ErrorCode, kerr.TopicAlreadyExists)
	})
}

func TestTopicsOfOneCreateSucceedOrFailAlone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		bad, good := uniqueName(), uniqueName()
		req := createTopicRequest(bad, 0)
		req.Topics = append(req.Topics, createTopicRequest(good, 1).Topics...)
		codes := map[string]int16{}
		for _, created := range do[*kmsg.CreateTopicsResponse](c, req).Topics {
			codes[created.Topic] = created.ErrorCode
		}
		equal(c, "errors", codes, map[string]int16{bad: kerr.InvalidPartitions.Code, good: 0})
		c.awaitTopic(topic{name: good}, 1)
	})
}

func TestOneOfManyRacingCreatesWins(t *testing.T) {
	onEachBroker(t, func(c *client) {
		req := createTopicRequest(uniqueName(), 2)
		racers := []*client{c.another(), c.another(), c.another(), c.another()}
		for _, racer := range racers {
			racer.send(req)
		}
		outcomes := map[int16]int{}
		for _, racer := range racers {
			outcomes[only(c, receive[*kmsg.CreateTopicsResponse](racer).Topics).ErrorCode]++
		}
		equal(c, "answers by error", outcomes, map[int16]int{0: 1, kerr.TopicAlreadyExists.Code: 3})
	})
}

func TestDeleteTopicsWorksAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.DeleteTopics, 0, func(c *client, version int16) {
			doomed := c.createTopic(2)
			c.produce(doomed, 0, plain(numbered(1)))
			req := at(version, deleteTopicsRequest(topic{name: doomed.name}))
			deleted := c.tryDelete(req)
			c.wantOK("DeleteTopics", deleted.ErrorCode)
			equal(c, "name", text(deleted.Topic), doomed.name)
			equal(c, "has the id", deleted.TopicID == doomed.id, version >= 6)
			c.awaitDeletion(doomed)
			c.wantCode("Produce", c.tryProduce(produceRequest(doomed, 0, plain(numbered(1)))).ErrorCode, kerr.UnknownTopicOrPartition)
			c.wantCode("DeleteTopics again", c.tryDelete(req).ErrorCode, kerr.UnknownTopicOrPartition)
		})
	})
}

func TestDeleteTopicsByID(t *testing.T) {
	onEachBroker(t, func(c *client) {
		doomed := c.createTopic(1)
		req := deleteTopicsRequest(topic{id: doomed.id})
		deleted := c.tryDelete(req)
		c.wantOK("DeleteTopics", deleted.ErrorCode)
		equal(c, "topic", topic{text(deleted.Topic), deleted.TopicID}, doomed)
		c.awaitDeletion(doomed)
		c.wantCode("DeleteTopics again", c.tryDelete(req).ErrorCode, kerr.UnknownTopicID)
	})
}

func TestAmbiguousDeleteTopicsIsRefusedAndDeletesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		kept := c.createTopic(1)
		byName, byID := topic{name: kept.name}, topic{id: kept.id}
		for name, topics := range map[string][]topic{
			"neither name nor id": {{}},
			"both name and id":    {kept},
			"the name twice":      {byName, byName},
			"the id twice":        {byID, byID},
			"the name and its id": {byName, byID},
		} {
			c.run(name, func(c *client) {
				c.wantCode("DeleteTopics", c.tryDelete(deleteTopicsRequest(topics...)).ErrorCode, kerr.InvalidRequest)
			})
		}
		c.wantOK("a plain DeleteTopics", c.tryDelete(deleteTopicsRequest(byID)).ErrorCode)
	})
}

func TestRecreatedTopicInheritsNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		old, group, producer := c.createTopic(1, "max.message.bytes=1000"), c.newGroup(), c.newProducer()
		c.produce(old, 0, sequenced(producer, 0, 10))
		c.wantOK("OffsetCommit", c.commit(commitRequest(outsider(group), old, 0, 10)))
		c.deleteTopic(old)
		recreated := c.createNamedTopic(old.name, 1)

		equal(c, "the ids are the same", recreated.id == old.id, false)
		fresh, large := sequenced(producer, 0, 5), plain(bulky(2000, recentMs))
		equal(c, "first offset", c.produce(recreated, 0, fresh), 0)
		c.produce(recreated, 0, large)
		c.wantLog(recreated, 0, fresh, large)
		eventually(c, "committed offset", func() int64 { return c.committedOffset(group, recreated, 0) }, -1)

		c.wantCode("Metadata by the old id", c.metadata(metadataByIDRequest(old)).ErrorCode, kerr.UnknownTopicID)
		c.wantCode("Fetch by the old id", c.fetch(fetchRequest(old, from(0, 0))).ErrorCode, kerr.UnknownTopicID)
		c.atEachVersion(kmsg.Produce, 13, func(c *client, version int16) {
			c.wantCode("Produce by the old id", c.tryProduce(at(version, produceRequest(old, 0, large))).ErrorCode, kerr.UnknownTopicID)
		})
	})
}
