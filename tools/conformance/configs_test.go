package conformance

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// setting is what DescribeConfigs and CreateTopics both say about one setting.
type setting struct {
	value  string
	source kmsg.ConfigSource
}

func topicConfigsRequest(t topic, names ...string) *kmsg.DescribeConfigsRequest {
	return describeConfigsRequest(kmsg.ConfigResourceTypeTopic, t.name, names...)
}

func (c *client) settings(req *kmsg.DescribeConfigsRequest) map[string]setting {
	c.Helper()
	resource := c.describeConfigs(req)
	c.wantOK("DescribeConfigs", resource.ErrorCode)
	settings := map[string]setting{}
	for _, config := range resource.Configs {
		settings[config.Name] = setting{text(config.Value), config.Source}
	}
	return settings
}

func TestDefaultTopicHasKafkasSettings(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for name, want := range map[string]struct {
			value string
			kind  kmsg.ConfigType
		}{
			"cleanup.policy":                  {"delete", kmsg.ConfigTypeList},
			"compression.type":                {"producer", kmsg.ConfigTypeString},
			"delete.retention.ms":             {"86400000", kmsg.ConfigTypeLong},
			"max.message.bytes":               {"1048588", kmsg.ConfigTypeInt},
			"message.timestamp.after.max.ms":  {"3600000", kmsg.ConfigTypeLong},
			"message.timestamp.before.max.ms": {"9223372036854775807", kmsg.ConfigTypeLong},
			"message.timestamp.type":          {"CreateTime", kmsg.ConfigTypeString},
			"min.cleanable.dirty.ratio":       {"0.5", kmsg.ConfigTypeDouble},
			"min.insync.replicas":             {"1", kmsg.ConfigTypeInt},
			"retention.bytes":                 {"-1", kmsg.ConfigTypeLong},
			"retention.ms":                    {"604800000", kmsg.ConfigTypeLong},
			"segment.bytes":                   {"1073741824", kmsg.ConfigTypeInt},
			"segment.ms":                      {"604800000", kmsg.ConfigTypeLong},
			"unclean.leader.election.enable":  {"false", kmsg.ConfigTypeBoolean},
		} {
			c.run(name, func(c *client) {
				got := only(c, c.describeConfigs(topicConfigsRequest(topic, name)).Configs)
				equal(c, "value", text(got.Value), want.value)
				equal(c, "type", got.ConfigType, want.kind)
				equal(c, "read-only or sensitive", got.ReadOnly || got.IsSensitive, false)
			})
		}
	})
}

// Java's admin client throws on an unknown source.
func TestEverySettingHasAValueAndAValidSourceAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "retention.ms=604800000")
		c.atEachVersion(kmsg.DescribeConfigs, 1, func(c *client, version int16) {
			settings := c.settings(at(version, topicConfigsRequest(topic)))
			equal(c, "one set to its default", settings["retention.ms"], setting{"604800000", kmsg.ConfigSourceDynamicTopicConfig})
			equal(c, "one left alone", settings["cleanup.policy"], setting{"delete", kmsg.ConfigSourceDefaultConfig})
			for name, s := range settings {
				if s.value == text(nil) || s.source < kmsg.ConfigSourceDynamicTopicConfig || s.source > kmsg.ConfigSourceDefaultConfig {
					c.Errorf("%s is %+v", name, s)
				}
			}
		})
	})
}

func TestCreateTopicsReturnsTheSettingsThatDescribeConfigsDoes(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := topic{name: uniqueName()}
		returned := map[string]setting{}
		for _, config := range c.tryCreate(createTopicRequest(topic.name, 1, "retention.bytes=5000000")).Configs {
			returned[config.Name] = setting{text(config.Value), kmsg.ConfigSource(config.Source)}
		}
		c.awaitTopic(topic, 1)
		equal(c, "settings", returned, c.settings(topicConfigsRequest(topic)))
	})
}

func TestDescribeConfigsListsOnlyTheKnownNamesAskedFor(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "cleanup.policy= compact , delete")
		equal(c, "settings", c.settings(topicConfigsRequest(topic, "cleanup.policy", "no.such.setting")),
			map[string]setting{"cleanup.policy": {"compact,delete", kmsg.ConfigSourceDynamicTopicConfig}})
	})
}

func TestSynonymsShowWhatASettingOverridesWhenAskedFor(t *testing.T) {
	onEachBroker(t, func(c *client) {
		req := topicConfigsRequest(c.createTopic(1, "max.message.bytes=5000"), "max.message.bytes")
		equal(c, "synonyms not asked for", len(only(c, c.describeConfigs(req).Configs).ConfigSynonyms), 0)
		req.IncludeSynonyms = true
		var got []string
		for _, s := range only(c, c.describeConfigs(req).Configs).ConfigSynonyms {
			got = append(got, fmt.Sprintf("%s=%s %v", s.Name, text(s.Value), s.Source))
		}
		equal(c, "synonyms", got, []string{"max.message.bytes=5000 DYNAMIC_TOPIC_CONFIG", "message.max.bytes=1048588 DEFAULT_CONFIG"})
	})
}

func TestBrokerDescribesItsDefaultPartitionCount(t *testing.T) {
	onEachBroker(t, func(c *client) {
		settings := c.settings(describeConfigsRequest(kmsg.ConfigResourceTypeBroker, fmt.Sprint(nodeID)))
		equal(c, "num.partitions", settings["num.partitions"], setting{"1", kmsg.ConfigSourceDefaultConfig})
	})
}

func TestDescribeConfigsRefusesAnUnknownResource(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for req, wanted := range map[*kmsg.DescribeConfigsRequest]*kerr.Error{
			topicConfigsRequest(missingTopic()):                          kerr.UnknownTopicOrPartition,
			topicConfigsRequest(topic{name: "two words"}):                kerr.InvalidTopicException,
			describeConfigsRequest(kmsg.ConfigResourceTypeBroker, "7"):   kerr.InvalidRequest,
			describeConfigsRequest(kmsg.ConfigResourceTypeBroker, "one"): kerr.InvalidRequest,
			describeConfigsRequest(kmsg.ConfigResourceTypeUnknown, "x"):  kerr.InvalidRequest,
		} {
			name, resource := req.Resources[0].ResourceName, c.describeConfigs(req)
			c.wantCode("DescribeConfigs of "+name, resource.ErrorCode, wanted)
			equal(c, "name", resource.ResourceName, name)
			equal(c, "settings", len(resource.Configs), 0)
		}
	})
}
