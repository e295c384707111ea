package config

import (
	"errors"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func mustResolve(t *testing.T, layers ...map[string]string) Topic {
	t.Helper()
	topic, err := resolveTopic(layers...)
	if err != nil {
		t.Fatal(err)
	}
	return topic
}

func TestDefaultsAreKafkas(t *testing.T) {
	expectEqual(t, "defaults", mustResolve(t), Topic{
		NumPartitions: 1, Delete: true, RetentionMs: 604800000, RetentionBytes: -1, SegmentBytes: 1073741824, SegmentMs: 604800000,
		MaxMessageBytes: 1048588, MinInsyncReplicas: 1, TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: 3600000,
		DeleteRetentionMs: 86400000, MaxCompactionLagMs: math.MaxInt64, MinCleanableDirtyRatio: 0.5,
		Archive: Archive{Kind: Flat, MaxBytes: 4294975493, CompleteDelayMs: 3600000, IdleMs: 300000, Granularity: Daily, FetchSync: true},
	})
	for s := range Settings() {
		if canonical, err := s.Canonical(s.Default); !s.Internal && (err != nil || canonical != s.Default) {
			t.Errorf("%s: the default %q reads as %q, %v", s.Name, s.Default, canonical, err)
		}
		if s.doc == "" || (s.Support == Honoured) != (s.apply != nil) {
			t.Errorf("%s is neither honoured nor explained", s.Name)
		}
	}
}

func TestEveryHonouredSettingReachesItsField(t *testing.T) {
	cluster := map[string]string{"num.partitions": "2", "retention.ms": "99", "segment.ms": "5", "flush.ms": "1"}
	topic := map[string]string{
		"cleanup.policy": "compact", "retention.ms": "3", "retention.bytes": "4", "segment.bytes": "2000000",
		"max.message.bytes": "6", "min.insync.replicas": "7", "write.caching": "True", "message.timestamp.type": "LogAppendTime",
		"message.timestamp.before.max.ms": "8", "message.timestamp.after.max.ms": "9", "delete.retention.ms": "10",
		"min.compaction.lag.ms": "11", "max.compaction.lag.ms": "12", "min.cleanable.dirty.ratio": ".25",
		"penstock.validate.mode": "reject",
	}
	expectEqual(t, "resolved", mustResolve(t, cluster, topic), Topic{
		ValidateReject: true, NumPartitions: 2, Compact: true, RetentionMs: 3, RetentionBytes: 4, SegmentBytes: 2000000, SegmentMs: 5,
		MaxMessageBytes: 6, MinInsyncReplicas: 7, WriteCaching: true, LogAppendTime: true, TimestampBeforeMaxMs: 8, TimestampAfterMaxMs: 9,
		DeleteRetentionMs: 10, MinCompactionLagMs: 11, MaxCompactionLagMs: 12, MinCleanableDirtyRatio: 0.25, Archive: mustResolve(t).Archive,
	})
	got := mustResolve(t, map[string]string{"internal.segment.bytes": "100", "retention.bytes": "-7", "cleanup.policy": ""})
	if got.SegmentBytes != 100 || got.RetentionBytes != -1 || got.Delete || got.Compact {
		t.Errorf("got %+v", got)
	}
}

// The expected values are what Kafka 4.4.0 makes of the same text.
func TestValuesAreShownAsKafkaShowsThem(t *testing.T) {
	for _, test := range [][3]string{
		{"cleanup.policy", "", ""},
		{"cleanup.policy", "delete,delete", "delete"},
		{"cleanup.policy", "compact , delete", "compact,delete"},
		{"retention.ms", " +5 ", "5"},
		{"retention.bytes", "-7", "-7"},
		{"preallocate", " TRUE", "true"},
		{"min.cleanable.dirty.ratio", "1e-4", "1.0E-4"},
		{"min.cleanable.dirty.ratio", "1", "1.0"},
		{"message.timestamp.type", " CreateTime ", "CreateTime"},
		{"leader.replication.throttled.replicas", "0:1, 1:2", "0:1,1:2"},
		{"leader.replication.throttled.replicas", "*", "*"},
		{"compression.gzip.level", "-1", "-1"},
	} {
		got, err := CheckOverrides(Defaults{}, map[string]string{test[0]: test[1]})
		if err != nil {
			t.Error(err)
		}
		expectEqual(t, test[1], got, map[string]string{test[0]: test[2]})
	}
}

func TestBadOverridesGetInvalidConfigAndAReason(t *testing.T) {
	cluster := map[string]string{"max.compaction.lag.ms": "10"}
	for _, test := range [][3]string{
		{"retension.ms", "1", "retension.ms: unknown topic setting; the nearest valid name is retention.ms"},
		{"", "1", "unknown topic setting"},
		{"log.retention.hours", "1", "a topic's is retention.ms"},
		{"message.max.bytes", "1", "a topic's is max.message.bytes"},
		{"num.partitions", "3", "a cluster default"},
		{"retention.ms", "-2", `retention.ms: invalid value "-2": must be a 64-bit whole number, at least -1`},
		{"retention.ms", "1_000", "whole number"},
		{"segment.bytes", "1024", "from 1048576 to 2147483647"},
		{"cleanup.policy", "Compact", "the nearest is compact"},
		{"cleanup.policy", "compact,", "must be one of delete, compact"},
		{"write.caching", "yes", "true or false"},
		{"min.cleanable.dirty.ratio", "NaN", "from 0 to 1"},
		{"compression.gzip.level", "0", "from 1 to 9, or -1"},
		{"leader.replication.throttled.replicas", ":", "partition:broker"},
		{"min.compaction.lag.ms", "11", "must not exceed max.compaction.lag.ms"},
		{"compression.type", "zstd", "only producer is accepted"},
		{"remote.storage.enable", "true", "only false is accepted: storage.mode"},
	} {
		_, err := CheckOverrides(Defaults{File: cluster}, map[string]string{test[0]: test[1]})
		expectError(t, test[0], err, test[2])
		if code, _ := errors.AsType[*kerr.Error](err); code != kerr.InvalidConfig {
			t.Errorf("%s: the code is %v", test[0], code)
		}
	}
}

func TestDescribeTopicListsSourcesStrongestFirst(t *testing.T) {
	got := map[string][]Value{}
	cluster := map[string]string{"retention.ms": "5", "num.partitions": "3"}
	for s, values := range DescribeTopic(Defaults{File: cluster}, map[string]string{"retention.ms": "604800000"}) {
		got[s.Name] = values
	}
	expectEqual(t, "overridden", got["retention.ms"], []Value{
		{"retention.ms", "604800000", SourceTopic}, {"log.retention.ms", "5", SourceFile}, {"log.retention.ms", "604800000", SourceDefault},
	})
	expectEqual(t, "untouched", got["write.caching"], []Value{{"write.caching", "false", SourceDefault}})
	expectEqual(t, "cluster only", got["num.partitions"], nil)
	expectEqual(t, "internal", got["internal.segment.bytes"], nil)
}

func TestDefaultIsASynonymOnlyWhereKafkaListsIt(t *testing.T) {
	want := map[string]int{"segment.bytes": 1, "min.insync.replicas": 1, "retention.ms": 0, "flush.ms": 0, "segment.ms": 2, "remote.storage.enable": 0}
	for s, values := range DescribeTopic(Defaults{File: map[string]string{"segment.ms": "5"}}, nil) {
		if count, checked := want[s.Name]; checked && len(s.Synonyms(values)) != count {
			t.Errorf("%s has the synonyms %v, want %d", s.Name, s.Synonyms(values), count)
		}
	}
}
