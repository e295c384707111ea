package config

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
)

// Defaults are what a topic inherits, by topic setting name. Later fields win.
type Defaults struct {
	File    map[string]string // topic_defaults, which Kafka calls the static broker configuration
	Cluster map[string]string // set through the admin API for all brokers
	Broker  map[string]string // set through the admin API for this one

	Catalogs []string // the outside Iceberg catalogs that a topic may name
}

// Resolve returns the values in force for a topic with these overrides. It accepts a catalog that is not known, so that
// a broker whose configuration has lost one still starts. The error is a *SettingError.
func (d Defaults) Resolve(overrides map[string]string) (Topic, error) {
	topic, err := resolveTopic(d.File, d.Cluster, d.Broker, overrides)
	if err == nil {
		err = d.settleArchive(&topic, overrides)
	}
	if err != nil {
		return Topic{}, err
	}
	return topic, nil
}

// Check holds the defaults against each other. Unlike a topic, they may have the kind ICEBERG and no catalog or table,
// which each topic then supplies. The error is a *SettingError.
func (d Defaults) Check() error {
	inherited, err := resolveTopic(d.File, d.Cluster, d.Broker)
	if err != nil {
		return err
	}
	return d.checkCatalog(inherited.Archive.Catalog)
}

// NumPartitions returns the partition count of a topic that is created without one.
func (d Defaults) NumPartitions() int32 {
	return int32(whole(d.inForce("num.partitions", nil)))
}

// inForce returns the strongest value of a setting that has a default, as it was spelled.
func (d Defaults) inForce(name string, overrides map[string]string) string {
	s, err := lookupSetting(name)
	if err != nil {
		panic("config: " + err.Error())
	}
	return s.Values(d, overrides)[0].Value
}

// Source says where a setting's value comes from. The values are those of DescribeConfigs' ConfigSource field.
type Source int8

// The sources, from the strongest to the weakest.
const (
	SourceTopic   Source = 1 // the topic's own override
	SourceBroker  Source = 2
	SourceCluster Source = 3
	SourceFile    Source = 4
	SourceDefault Source = 5
)

// Value is what one source says about a setting.
type Value struct {
	Name   string // below the topic's own level, the setting's Synonym if it has one
	Value  string // as it was spelled
	Source Source
}

// DescribeTopic yields each setting that a topic shows, in order of name, with the values that its sources give it.
// The first value is the one in force, and Setting.Synonyms turns the list into DescribeConfigs' synonyms.
func DescribeTopic(defaults Defaults, overrides map[string]string) iter.Seq2[*Setting, []Value] {
	return func(yield func(*Setting, []Value) bool) {
		for _, s := range settings {
			values := s.Values(defaults, overrides)
			if s.Name == kindSetting && defaults.inheritsFlat(overrides) {
				values = s.Values(Defaults{}, nil)
			}
			if !s.ClusterOnly && len(values) > 0 && !yield(s, values) {
				return
			}
		}
	}
}

// Values returns what each source says about s, the strongest first. To describe the broker, pass no overrides.
func (s *Setting) Values(defaults Defaults, overrides map[string]string) []Value {
	var values []Value
	if value, set := overrides[s.Name]; set {
		values = append(values, Value{Name: s.Name, Value: value, Source: SourceTopic})
	}
	brokerName := cmp.Or(s.Synonym, s.Name)
	inherit := func(layer map[string]string, source Source) {
		if value, set := layer[s.Name]; set {
			values = append(values, Value{Name: brokerName, Value: value, Source: source})
		}
	}
	inherit(defaults.Broker, SourceBroker)
	inherit(defaults.Cluster, SourceCluster)
	inherit(defaults.File, SourceFile)
	if !s.Internal {
		values = append(values, Value{Name: brokerName, Value: s.Default, Source: SourceDefault})
	}
	return values
}

// Synonyms returns s's values as DescribeConfigs lists them. Kafka lists no default where there is no Synonym. Where an
// alias such as log.retention.hours holds the default, it lists that, but only after a value for the Synonym.
func (s *Setting) Synonyms(values []Value) []Value {
	if s.Synonym != "" && s.aliases == nil {
		return values
	}
	set := slices.DeleteFunc(slices.Clone(values), func(v Value) bool { return v.Source == SourceDefault })
	if byAlias, held := s.AliasDefault(); held && len(set) > 0 && set[len(set)-1].Source != SourceTopic {
		return append(set, byAlias)
	}
	return set
}

// AliasDefault returns the default under the broker-level alias that holds it in Kafka, if one does. The Synonym then
// has none.
func (s *Setting) AliasDefault() (byAlias Value, held bool) {
	var largest millisecondsEach
	for name, unit := range s.aliases {
		if unit > largest {
			largest, byAlias = unit, Value{Name: name, Value: strconv.FormatInt(whole(s.Default)/int64(unit), 10), Source: SourceDefault}
		}
	}
	return byAlias, largest > 0
}
