package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

var describeConfigsAPI = api{min: 1, max: 4, serve: caughtUp(forSettings(opDescribeConfigs, caller.describeConfigs))}

type describedConfig = kmsg.DescribeConfigsResponseResourceConfig

// resourceTypes are those that Kafka knows.
var resourceTypes = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
}

func (c caller) describeConfigs(allow settingsGuard, req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	keyOf := func(r kmsg.DescribeConfigsRequestResource) resourceKey {
		return resourceKey{r.ResourceType, r.ResourceName}
	}
	unknown := slices.IndexFunc(req.Resources, func(r kmsg.DescribeConfigsRequestResource) bool {
		return !slices.Contains(resourceTypes, r.ResourceType)
	})
	configsOf := func(kind kmsg.ConfigResourceType, name string) ([]describedConfig, error) {
		if err := allow(kind, name); err != nil {
			return nil, err
		}
		return c.configsOf(kind, name)
	}
	if unknown >= 0 {
		// As in Kafka, this fails the whole request.
		refusal := errNoSettings(req.Resources[unknown].ResourceType)
		configsOf = func(kmsg.ConfigResourceType, string) ([]describedConfig, error) { return nil, refusal }
	}
	for _, asked := range distinctBy(req.Resources, keyOf) {
		configs, err := configsOf(asked.ResourceType, asked.ResourceName)
		configs = slices.DeleteFunc(configs, func(described describedConfig) bool {
			return len(asked.ConfigNames) > 0 && !slices.Contains(asked.ConfigNames, described.Name)
		})
		for i := range configs {
			if !req.IncludeSynonyms {
				configs[i].ConfigSynonyms = nil
			}
			if !req.IncludeDocumentation {
				configs[i].Documentation = nil
			}
		}
		resp.Resources = append(resp.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, Configs: configs,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func (s *Server) configsOf(kind kmsg.ConfigResourceType, name string) ([]describedConfig, error) {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		return s.topicConfigs(name)
	case kind != kmsg.ConfigResourceTypeBroker:
		return nil, errNoSettings(kind)
	case name == "":
		return s.clusterConfigs(), nil
	default:
		if _, err := s.brokerScope(name); err != nil {
			return nil, err
		}
		return s.brokerConfigs(), nil
	}
}

// brokerScope reads the name of a broker resource: an id, or empty for all brokers.
func (s *Server) brokerScope(name string) (meta.Scope, error) {
	switch self := s.Controller.NodeID(); name {
	case "":
		return meta.AllBrokers, nil
	case strconv.Itoa(int(self)):
		return meta.Scope(self), nil
	default:
		return 0, errcode.Newf(kerr.InvalidRequest, "this is broker %d, not %q", self, name)
	}
}

// clusterConfigs shows only what has been set for all brokers, as it was spelled.
func (s *Server) clusterConfigs() (configs []describedConfig) {
	set := config.Defaults{Cluster: s.Controller.TopicDefaults().Cluster}
	for setting := range config.Settings() {
		if _, isSet := set.Cluster[setting.Name]; isSet {
			values := setting.Values(set, nil)
			described := describeSetting(values[0].Name, setting, values)
			described.Value, described.ConfigSynonyms = &values[0].Value, described.ConfigSynonyms[:1]
			configs = append(configs, described)
		}
	}
	return configs
}

func (s *Server) topicConfigs(name string) (configs []describedConfig, err error) {
	if err := cluster.CheckTopicName(name); err != nil {
		return nil, err
	}
	topic := s.Controller.Directory().ByName[name]
	if topic == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	for setting, values := range config.DescribeTopic(s.Controller.TopicDefaults(), topic.Overrides) {
		configs = append(configs, describeSetting(setting.Name, setting, values))
	}
	return configs, nil
}

// brokerConfigs shows the cluster's topic defaults under their broker-level
// names, and the few facts that tools look for on a broker.
func (s *Server) brokerConfigs() (configs []describedConfig) {
	for setting := range config.Settings() {
		if values := setting.Values(s.Controller.TopicDefaults(), nil); len(values) > 0 {
			described := describeSetting(values[0].Name, setting, values)
			described.ReadOnly = setting.ClusterOnly
			if byAlias, held := setting.AliasDefault(); held {
				if values[0].Source == config.SourceDefault {
					described.Value = nil
				}
				configs = append(configs, describedConfig{
					Name: byAlias.Name, Value: &byAlias.Value, ConfigType: described.ConfigType, ReadOnly: true, Source: kmsg.ConfigSourceDefaultConfig,
				})
			}
			configs = append(configs, described)
		}
	}
	fact := func(name string, kind kmsg.ConfigType, value string) describedConfig {
		return describedConfig{Name: name, Value: &value, ConfigType: kind, ReadOnly: true, Source: kmsg.ConfigSourceStaticBrokerConfig}
	}
	return append(configs,
		fact("auto.create.topics.enable", kmsg.ConfigTypeBoolean, strconv.FormatBool(s.Config.AutoCreateTopics)),
		fact("broker.id", kmsg.ConfigTypeInt, strconv.Itoa(int(s.Controller.NodeID()))),
		fact("default.replication.factor", kmsg.ConfigTypeInt, "1"),
		fact("delete.topic.enable", kmsg.ConfigTypeBoolean, "true"),
		fact("group.initial.rebalance.delay.ms", kmsg.ConfigTypeInt, strconv.FormatInt(s.Config.GroupInitialRebalanceDelayMs, 10)),
		fact("offsets.retention.minutes", kmsg.ConfigTypeInt, strconv.FormatInt(s.Config.OffsetsRetentionMinutes, 10)),
		fact("node.id", kmsg.ConfigTypeInt, strconv.Itoa(int(s.Controller.NodeID()))),
	)
}

// describeSetting spells values as Kafka does: canonically, but for the synonyms
// that a topic inherits.
func describeSetting(name string, setting *config.Setting, values []config.Value) describedConfig {
	inForce, err := setting.Canonical(values[0].Value)
	if err != nil {
		panic("kafka: a stored setting is invalid: " + err.Error())
	}
	described := describedConfig{
		Name: name, Value: &inForce, Source: kmsg.ConfigSource(values[0].Source),
		ConfigType: kmsg.ConfigType(setting.Type), Documentation: new(setting.Documentation()),
	}
	for _, v := range setting.Synonyms(values) {
		if v.Source == config.SourceTopic {
			v.Value = inForce
		}
		described.ConfigSynonyms = append(described.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
			Name: v.Name, Value: &v.Value, Source: kmsg.ConfigSource(v.Source),
		})
	}
	return described
}
