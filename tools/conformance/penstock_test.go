package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
)

// startOwnPenstock runs a broker for one test and connects to it.
func startOwnPenstock(t *testing.T, opts servers.PenstockOptions) *client {
	t.Helper()
	process, err := servers.StartPenstock(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := process.Stop(); err != nil {
			t.Error(err)
		}
	})
	return connect(t, process)
}

func TestPenstockServesTheSameStateAfterAKillWithAnotherShardCount(t *testing.T) {
	t.Parallel()
	for name, shards := range map[string][2]int{"more": {1, 2}, "fewer": {2, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := servers.PenstockOptions{Dir: t.TempDir(), Shards: shards[0], Config: promptRetention}
			c := startOwnPenstock(t, opts)
			wantSurvival(c, func() *client {
				c.must(c.broker.Kill())
				opts.Shards = shards[1]
				return startOwnPenstock(t, opts)
			}, survivals, cleanSurvivals, penstockSurvivals)
		})
	}
}

func TestPenstockAppliesConfiguredTopicDefaultsAndMayRefuseToAutoCreate(t *testing.T) {
	t.Parallel()
	c := startOwnPenstock(t, servers.PenstockOptions{Dir: t.TempDir(), Config: `
kafka: {auto_create_topics: false}
topic_defaults: {num.partitions: 3, max.message.bytes: 1000}
`})
	topic := topic{name: uniqueName()}
	req := metadataRequest(topic.name)
	req.AllowAutoTopicCreation = true
	c.wantCode("Metadata", c.metadata(req).ErrorCode, kerr.UnknownTopicOrPartition)
	equal(c, "partitions", c.tryCreate(createTopicRequest(topic.name, -1)).NumPartitions, 3)
	c.wantRefused(topic, plain(bulky(1000, recentMs)), kerr.MessageTooLarge)
	equal(c, "setting", c.settings(topicConfigsRequest(topic))["max.message.bytes"], setting{"1000", kmsg.ConfigSourceStaticBrokerConfig})
}

// Kafka's answer comes from its controller, and the broker catches up later.
func TestPenstockTopicChangesHoldAsSoonAsTheyAreAnswered(t *testing.T) {
	const partitions = 4
	onEachBroker(t, func(c *client) {
		name, other, sent := uniqueName(), c.another(), plain(numbered(1))
		for range 3 {
			created := topic{name, c.tryCreate(createTopicRequest(name, partitions)).TopicID}
			for partition := range int32(partitions) {
				equal(c, "offset", other.produce(created, partition, sent), 0)
			}
			c.wantOK("DeleteTopics", c.tryDelete(deleteTopicsRequest(topic{id: created.id})).ErrorCode)
			c.wantCode("Produce", other.tryProduce(produceRequest(created, 0, sent)).ErrorCode, kerr.UnknownTopicOrPartition)
		}
	})
}

// Kafka never answers this request.
func TestPenstockRefusesNullRecords(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.wantRefused(c.createTopic(1), nil, kerr.InvalidRecord)
	})
}

func TestPenstockWriteCachingTopicServesWhatItAcknowledges(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1, "write.caching=true"), sequenced(c.newProducer(), 0, 3)
		for range 2 {
			equal(c, "offset", c.produce(topic, 0, sent), 0)
			c.wantLog(topic, 0, sent)
		}
	})
}
