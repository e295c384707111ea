package conformance

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// change is one step of IncrementalAlterConfigs.
type change = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(name, value string) change { return change{Name: name, Value: &value} }
func unset(name string) change      { return change{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete} }

func add(name, item string) change {
	return change{Name: name, Op: kmsg.IncrementalAlterConfigOpAppend, Value: &item}
}

func remove(name, item string) change {
	return change{Name: name, Op: kmsg.IncrementalAlterConfigOpSubtract, Value: &item}
}

func alterRequest(t topic, changes ...change) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name, Configs: changes},
	}}
}

// alterDefaultsRequest names the broker "", which stands for the cluster.
func alterDefaultsRequest(changes ...change) *kmsg.IncrementalAlterConfigsRequest {
	req := alterRequest(topic{}, changes...)
	req.Resources[0].ResourceType = kmsg.ConfigResourceTypeBroker
	return req
}

// replaceRequest takes settings in the form "name=value".
func replaceRequest(t topic, settings ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func (c *client) tryAlter(req *kmsg.IncrementalAlterConfigsRequest) int16 {
	c.Helper()
	return only(c, do[*kmsg.IncrementalAlterConfigsResponse](c, req).Resources).ErrorCode
}

func (c *client) tryReplace(req *kmsg.AlterConfigsRequest) int16 {
	c.Helper()
	return only(c, do[*kmsg.AlterConfigsResponse](c, req).Resources).ErrorCode
}

func (c *client) alter(t topic, changes ...change) {
	c.Helper()
	c.wantOK("IncrementalAlterConfigs", c.tryAlter(alterRequest(t, changes...)))
}

// awaitOverrides waits, as Kafka's brokers learn of a change after it is
// answered, until the topic's own settings are exactly those given.
func (c *client) awaitOverrides(t topic, settings ...string) {
	c.Helper()
	want := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		want[name] = value
	}
	eventually(c, "the topic's own settings", func() map[string]string {
		own := map[string]string{}
		for name, s := range c.settings(topicConfigsRequest(t)) {
			if s.source == kmsg.ConfigSourceDynamicTopicConfig {
				own[name] = s.value
			}
		}
		return own
	}, want)
}

func (c *client) awaitSetting(t topic, name string, want setting) {
	c.Helper()
	eventually(c, name, func() setting { return c.settings(topicConfigsRequest(t, name))[name] }, want)
}

// awaitLargeBatch waits until a batch of over 1000 bytes gets the wanted error code.
func (c *client) awaitLargeBatch(t topic, want int16) {
	c.Helper()
	eventually(c, "Produce error of a large batch", func() int16 {
		return c.tryProduce(produceRequest(t, 0, plain(bulky(1000, recentMs)))).ErrorCode
	}, want)
}

func TestIncrementalAlterConfigsChangesOnlyWhatItNamesAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.IncrementalAlterConfigs, 0, func(c *client, version int16) {
			topic := c.createTopic(1, keepOneHour, smallSegments)
			c.wantOK("IncrementalAlterConfigs", c.tryAlter(at(version, alterRequest(topic, set("retention.bytes", "5000"), unset("segment.bytes")))))
			c.awaitOverrides(topic, keepOneHour, "retention.bytes=5000")
		})
	})
}

func TestAlterConfigsReplacesAllOfATopicsSettingsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.AlterConfigs, 0, func(c *client, version int16) {
			topic := c.createTopic(1, keepOneHour)
			c.wantOK("AlterConfigs", c.tryReplace(at(version, replaceRequest(topic, "retention.bytes=5000"))))
			c.awaitOverrides(topic, "retention.bytes=5000")
		})
	})
}

func TestListSettingIsAppendedToAndSubtractedFromStartingAtItsDefault(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for range 2 {
			c.alter(topic, add("cleanup.policy", "compact"))
			c.awaitOverrides(topic, "cleanup.policy=delete,compact")
		}
		c.alter(topic, remove("cleanup.policy", "delete"))
		c.awaitOverrides(topic, "cleanup.policy=compact")
	})
}

func TestInvalidOrValidateOnlyAlterationChangesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, valid := c.createTopic(1, keepOneHour), set("retention.bytes", "5000")
		for name, bad := range map[string]struct {
			change change
			wanted *kerr.Error
		}{
			"unknown name":       {set("no.such.setting", "1"), kerr.InvalidConfig},
			"not a number":       {set("retention.ms", "soon"), kerr.InvalidConfig},
			"out of range":       {set("segment.bytes", "1"), kerr.InvalidConfig},
			"unknown list item":  {add("cleanup.policy", "shred"), kerr.InvalidConfig},
			"append to a number": {add("retention.ms", "1"), kerr.InvalidConfig},
			"null value":         {change{Name: "retention.ms"}, kerr.InvalidRequest},
			"named twice":        {valid, kerr.InvalidRequest},
		} {
			c.wantCode(name, c.tryAlter(alterRequest(topic, valid, bad.change)), bad.wanted)
		}
		c.wantCode("an unknown topic", c.tryAlter(alterRequest(missingTopic(), valid)), kerr.UnknownTopicOrPartition)
		c.wantCode("AlterConfigs", c.tryReplace(replaceRequest(topic, "retention.ms=soon")), kerr.InvalidConfig)
		c.wantCode("AlterConfigs of an unknown topic", c.tryReplace(replaceRequest(missingTopic(), keepOneHour)), kerr.UnknownTopicOrPartition)

		incremental, whole := alterRequest(topic, valid), replaceRequest(topic)
		incremental.ValidateOnly, whole.ValidateOnly = true, true
		c.wantOK("IncrementalAlterConfigs, validate only", c.tryAlter(incremental))
		c.wantOK("AlterConfigs, validate only", c.tryReplace(whole))

		c.alter(topic, set("segment.ms", "5000")) // shows that the broker has caught up
		c.awaitOverrides(topic, keepOneHour, "segment.ms=5000")
	})
}

func TestAlteredSettingsTakeEffectOnALiveTopic(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.run("max.message.bytes", func(c *client) {
			topic := c.createTopic(1)
			c.alter(topic, set("max.message.bytes", "1000"))
			c.awaitLargeBatch(topic, kerr.MessageTooLarge.Code)
			c.alter(topic, unset("max.message.bytes"))
			c.awaitLargeBatch(topic, 0)
		})
		c.run("retention.ms", func(c *client) {
			topic := c.createTopic(1)
			c.produce(topic, 0, plain(timed(expiredMs)))
			c.alter(topic, set("retention.ms", "3600000"))
			c.awaitStartOffset(topic, 1)
		})
		c.run("cleanup.policy", func(c *client) {
			topic := c.createTopic(1, tinySegments, "min.cleanable.dirty.ratio=0")
			c.produce(topic, 0, plain(numbered(1))) // has no key
			c.put(topic, "k=1", "k=2")
			c.seal(topic)
			c.alter(topic, set("cleanup.policy", "compact"))
			c.awaitContents(topic, "2:k=2")
		})
		c.run("message.timestamp.type", func(c *client) {
			topic, before := c.createTopic(1), time.Now()
			c.alter(topic, set("message.timestamp.type", "LogAppendTime"))
			var appendedMs int64
			eventually(c, "Produce reports an append time", func() bool {
				appendedMs = c.tryProduce(produceRequest(topic, 0, plain(numbered(1)))).LogAppendTime
				return appendedMs != -1
			}, true)
			c.wantBetween("append time", appendedMs, before, time.Now())
		})
	})
}

func TestClusterDefaultAppliesToEveryTopicWithNoValueOfItsOwn(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		const name, brokerName = "max.message.bytes", "message.max.bytes"
		older, own := c.createTopic(1), c.createTopic(1, name+"=5000")
		c.wantOK("IncrementalAlterConfigs", c.tryAlter(alterDefaultsRequest(set(brokerName, "1000"))))
		defer func() {
			c.wantOK("IncrementalAlterConfigs", c.tryAlter(alterDefaultsRequest(unset(brokerName))))
			c.awaitSetting(older, name, setting{"1048588", kmsg.ConfigSourceDefaultConfig})
			c.awaitLargeBatch(older, 0)
		}()

		inherited := setting{"1000", kmsg.ConfigSourceDynamicDefaultBrokerConfig}
		for _, t := range []topic{older, c.createTopic(1)} {
			c.awaitSetting(t, name, inherited)
			c.awaitLargeBatch(t, kerr.MessageTooLarge.Code)
		}
		c.awaitSetting(own, name, setting{"5000", kmsg.ConfigSourceDynamicTopicConfig})
		c.awaitLargeBatch(own, 0)
		for _, broker := range []string{"", "1"} {
			equal(c, "as broker "+broker+" describes it", c.settings(describeConfigsRequest(kmsg.ConfigResourceTypeBroker, broker))[brokerName], inherited)
		}
	})
}

func TestInvalidClusterDefaultIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.wantCode("not a number", c.tryAlter(alterDefaultsRequest(set("log.retention.ms", "soon"))), kerr.InvalidRequest)
		c.wantCode("fixed at the start", c.tryAlter(alterDefaultsRequest(set("node.id", "2"))), kerr.InvalidRequest)
	})
}

// No other test looks at the cluster default that this one sets.
func alteredSettingsSurvive(c *client) func(*client) {
	const name, brokerName, yearMs = "max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", "31536000000"
	topic := c.createTopic(1, keepOneHour)
	c.alter(topic, set("max.message.bytes", "1000"), unset("retention.ms"))
	c.wantOK("IncrementalAlterConfigs", c.tryAlter(alterDefaultsRequest(set(brokerName, yearMs))))
	return func(c *client) {
		c.awaitTopic(topic, 1)
		c.awaitOverrides(topic, "max.message.bytes=1000")
		c.wantRefused(topic, plain(bulky(1000, recentMs)), kerr.MessageTooLarge)
		c.awaitSetting(topic, name, setting{yearMs, kmsg.ConfigSourceDynamicDefaultBrokerConfig})
		c.wantOK("IncrementalAlterConfigs", c.tryAlter(alterDefaultsRequest(unset(brokerName))))
		c.awaitSetting(topic, name, setting{"9223372036854775807", kmsg.ConfigSourceDefaultConfig})
	}
}
