package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// setting is a topic setting, and values to try for it.
type setting struct {
	name       string
	brokerName string // of its cluster default
	values     string // valid or not, split at '|'
}

// telling are the settings that later requests can feel. No value has a segment
// sealed by the clock.
var telling = []setting{
	{"cleanup.policy", "log.cleanup.policy", "compact|delete|compact,delete| delete , compact||delete,delete|compact,|Compact"},
	{"max.message.bytes", "message.max.bytes", "200|500|100000|2000000|0"},
	{"message.timestamp.type", "log.message.timestamp.type", "LogAppendTime|LogAppendTime|CreateTime|createtime"},
	{"message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", "3600000|9223372036854775807"},
	{"message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", "60000|9223372036854775807"},
	{"min.insync.replicas", "min.insync.replicas", "1|2|0"},
	{"internal.segment.bytes", "", "1000|4000"},
}

var quiet = []setting{
	{"compression.type", "compression.type", "producer|producer|producer|gzip|brotli"},
	{"compression.gzip.level", "compression.gzip.level", "1|9|0|10"},
	{"compression.lz4.level", "compression.lz4.level", "1|17|18"},
	{"compression.zstd.level", "compression.zstd.level", "-7|22|23"},
	{"delete.retention.ms", "log.cleaner.delete.retention.ms", "0|+1000"},
	{"errors.deadletterqueue.group.enable", "", "false"},
	{"file.delete.delay.ms", "log.segment.delete.delay.ms", "0|1000"},
	{"flush.messages", "log.flush.interval.messages", "100000|0"},
	{"flush.ms", "log.flush.interval.ms", "86400000"},
	{"follower.replication.throttled.replicas", "", "*|0:1|0:1,1:1||0|*,0:1"},
	{"index.interval.bytes", "log.index.interval.bytes", "0|100"},
	{"leader.replication.throttled.replicas", "", "*|0:1, 2:1|0:1,0:1"},
	{"local.retention.bytes", "log.local.retention.bytes", "-2|1000|-3"},
	{"local.retention.ms", "log.local.retention.ms", "-2|1000|-3"},
	{"max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", "86400000|172800000|0"},
	{"max.decompressed.message.bytes", "max.decompressed.message.bytes", "2147483639|0"},
	{"min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", "0|1|0.25|.0001|1e-1|1.5|NaN|0.5f"},
	{"min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", "0|1000|100000000"},
	{"preallocate", "log.preallocate", "false|FALSE|no"},
	{"remote.copy.lag.bytes", "log.remote.copy.lag.bytes", "0|1000|-2"},
	{"remote.copy.lag.ms", "log.remote.copy.lag.ms", "0|1000|-2"},
	{"remote.log.copy.disable", "", "true|false"},
	{"remote.log.delete.on.disable", "", "True|false"},
	{"remote.storage.enable", "", "false|true"},
	{"retention.bytes", "log.retention.bytes", "1000000|-2| 0 "},
	{"retention.ms", "log.retention.ms", "86400000|604800000|007200000000|-2"},
	{"segment.bytes", "log.segment.bytes", "1048576|2147483647|1048575"},
	{"segment.index.bytes", "log.index.size.max.bytes", "1000000|3"},
	{"segment.jitter.ms", "log.roll.jitter.ms", "0|1000"},
	{"segment.ms", "log.roll.ms", "604800001|6048000000|0"},
	{"unclean.leader.election.enable", "unclean.leader.election.enable", "true|false"},
}

func (s *sequence) someSettings() []setting {
	chosen := some(s, 3, pick(s, telling, quiet)...)
	if s.slips() {
		chosen = append(chosen, setting{name: pick(s, "no.such.setting", "log.retention.ms", "num.partitions", ""), values: "1"})
	}
	return chosen
}

func (s *sequence) valueFor(chosen setting) *string {
	s.smallSegments = s.smallSegments || chosen.name == "internal.segment.bytes"
	return mostly(s, new(pick(s, strings.Split(chosen.values, "|")...)), nil, new(""), new("x"), new("-1"), new("1.0"), new("9223372036854775808"))
}

// resource is something that has settings.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

var (
	clusterDefaults = resource{kmsg.ConfigResourceTypeBroker, ""}
	thisBroker      = resource{kmsg.ConfigResourceTypeBroker, "1"}
)

// someResources picks topics, and what all sequences share only if there is no other.
func (s *sequence) someResources(shared ...resource) (chosen []resource) {
	if isSolo(s.number) && s.oneIn(2) {
		chosen = append(chosen, pick(s, shared...))
	}
	for _, t := range s.someTopics(2) {
		chosen = append(chosen, resource{kmsg.ConfigResourceTypeTopic, t.name})
	}
	if s.slips() {
		chosen = append(chosen, pick(s,
			resource{kmsg.ConfigResourceTypeBroker, "7"}, resource{kmsg.ConfigResourceTypeBroker, "x"},
			resource{kmsg.ConfigResourceTypeUnknown, "x"}, resource{99, "x"}))
	}
	return chosen
}

// settingsFor picks settings under the names that they have in r.
func (s *sequence) settingsFor(r resource) (chosen []setting) {
	for _, each := range s.someSettings() {
		if r.kind == kmsg.ConfigResourceTypeBroker {
			if each.name = each.brokerName; each.name == "" {
				continue
			}
			s.batchLimitDefault = s.batchLimitDefault || each.name == "message.max.bytes"
			s.tieringDefaults = s.tieringDefaults || strings.HasPrefix(each.name, "log.local.") || strings.HasPrefix(each.name, "log.remote.")
		}
		chosen = append(chosen, each)
	}
	return chosen
}

func (s *sequence) describeConfigs() kmsg.Request {
	req := &kmsg.DescribeConfigsRequest{Version: s.version(kmsg.DescribeConfigs), IncludeSynonyms: s.oneIn(2), IncludeDocumentation: s.oneIn(4)}
	for _, r := range s.someResources(clusterDefaults, thisBroker) {
		asked := kmsg.DescribeConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
		if s.oneIn(3) {
			asked.ConfigNames = []string{}
			for _, chosen := range s.settingsFor(r) {
				asked.ConfigNames = append(asked.ConfigNames, chosen.name)
			}
		}
		req.Resources = append(req.Resources, asked)
	}
	return req
}

func (s *sequence) alterConfigs() kmsg.Request {
	req := &kmsg.AlterConfigsRequest{Version: s.version(kmsg.AlterConfigs), ValidateOnly: s.oneIn(5)}
	for _, r := range s.someResources(clusterDefaults) {
		asked := kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
		for _, chosen := range s.settingsFor(r) {
			asked.Configs = append(asked.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: chosen.name, Value: s.valueFor(chosen)})
		}
		req.Resources = append(req.Resources, asked)
	}
	return req
}

func (s *sequence) incrementalAlterConfigs() kmsg.Request {
	const set, remove, appendTo, subtract = kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete,
		kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract

	req := &kmsg.IncrementalAlterConfigsRequest{Version: s.version(kmsg.IncrementalAlterConfigs), ValidateOnly: s.oneIn(5)}
	for _, r := range s.someResources(clusterDefaults) {
		asked := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
		for _, chosen := range s.settingsFor(r) {
			op := mostly(s, pick(s, set, set, remove), appendTo, subtract, 9)
			if strings.Contains(chosen.values, ",") && s.oneIn(2) {
				op = pick(s, appendTo, subtract)
			}
			change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: chosen.name, Op: op}
			if op != remove || s.slips() {
				change.Value = s.valueFor(chosen)
			}
			asked.Configs = append(asked.Configs, change)
		}
		req.Resources = append(req.Resources, asked)
	}
	return req
}

func (s *sequence) listConfigResources() kmsg.Request {
	return &kmsg.ListConfigResourcesRequest{
		Version:       s.version(kmsg.ListConfigResources),
		ResourceTypes: some(s, 3, 2, 4, 8, 16, 32, mostly[int8](s, 2, 0, 99)),
	}
}
