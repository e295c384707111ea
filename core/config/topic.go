package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Topic holds the values in force of the settings that Penstock honours.
type Topic struct {
	NumPartitions int32 // for a topic created without a count; not the count of any existing topic

	Delete                      bool  // cleanup.policy includes delete
	RetentionMs, RetentionBytes int64 // -1: no limit
	SegmentBytes, SegmentMs     int64

	MaxMessageBytes, MinInsyncReplicas        int
	WriteCaching, LogAppendTime               bool
	TimestampBeforeMaxMs, TimestampAfterMaxMs int64
	ValidateReject                            bool // penstock.validate.mode is reject

	Compact                                bool // cleanup.policy includes compact
	DeleteRetentionMs                      int64
	MinCompactionLagMs, MaxCompactionLagMs int64
	MinCleanableDirtyRatio                 float64

	Archive Archive

	internalSegmentBytes int64 // wins over segment.bytes from any layer; 0: not set
}

// SettingError says why a topic setting is refused. It wraps kerr.InvalidConfig.
type SettingError struct {
	Name   string
	Reason string
}

func (e *SettingError) Error() string { return fmt.Sprintf("%.100s: %s", e.Name, e.Reason) }

// Unwrap returns the Kafka error to answer with.
func (e *SettingError) Unwrap() error { return kerr.InvalidConfig }

// Settings yields every topic setting, in order of name.
func Settings() iter.Seq[*Setting] {
	return slices.Values(settings)
}

// lookupSetting finds a setting by its topic-level name. The error is a *SettingError with the nearest valid name.
func lookupSetting(name string) (*Setting, error) {
	i, found := slices.BinarySearchFunc(settings, name, func(s *Setting, name string) int { return strings.Compare(s.Name, name) })
	if found {
		return settings[i], nil
	}
	var names []string
	for _, s := range settings {
		if s.Synonym == name && name != "" || s.aliases[name] != 0 {
			return nil, &SettingError{Name: name, Reason: "this is a broker's setting; a topic's is " + s.Name}
		}
		names = append(names, s.Name)
	}
	return nil, &SettingError{Name: name, Reason: "unknown topic setting; the nearest valid name is " + nearest(name, names)}
}

// resolveTopic lays settings over the built-in defaults; later layers win. It leaves out the rules for archives, which
// depend on which layer is the topic's own: see Defaults.Resolve. The error is a *SettingError.
func resolveTopic(layers ...map[string]string) (Topic, error) {
	var topic Topic
	for _, s := range settings {
		if s.apply != nil && !s.Internal {
			s.apply(&topic, s.Default)
		}
	}
	for _, layer := range layers {
		err := eachCanonical(layer, func(s *Setting, value string) error {
			if s.apply != nil {
				s.apply(&topic, value)
			}
			return nil
		})
		if err != nil {
			return Topic{}, err
		}
	}
	if topic.internalSegmentBytes != 0 {
		topic.SegmentBytes = topic.internalSegmentBytes
	}
	if topic.MinCompactionLagMs > topic.MaxCompactionLagMs {
		return Topic{}, &SettingError{Name: "min.compaction.lag.ms", Reason: "must not exceed max.compaction.lag.ms"}
	}
	return topic, nil
}

// CheckOverrides checks the settings that a client wants for one topic, alone and on top of the cluster's defaults. It
// returns them in canonical form. The error is a *SettingError.
func CheckOverrides(defaults Defaults, overrides map[string]string) (map[string]string, error) {
	canonical := make(map[string]string, len(overrides))
	err := eachCanonical(overrides, func(s *Setting, value string) error {
		if s.ClusterOnly {
			return &SettingError{Name: s.Name, Reason: "this is a cluster default, which a topic cannot set"}
		}
		canonical[s.Name] = value
		return nil
	})
	if err != nil {
		return nil, err
	}
	topic, err := defaults.Resolve(canonical)
	if err == nil && (canonical[catalogSetting] != "" || topic.Archive.Kind == Iceberg) {
		err = defaults.checkCatalog(topic.Archive.Catalog)
	}
	if err != nil {
		return nil, err
	}
	return canonical, nil
}

// eachCanonical goes in order of name, so that the same bad layer always gives the same error.
func eachCanonical(layer map[string]string, visit func(s *Setting, canonical string) error) error {
	for _, name := range slices.Sorted(maps.Keys(layer)) {
		s, err := lookupSetting(name)
		if err != nil {
			return err
		}
		value, err := s.Canonical(layer[name])
		if err != nil {
			return err
		}
		if err := visit(s, value); err != nil {
			return err
		}
	}
	return nil
}
