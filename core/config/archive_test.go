package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// layerOf reads pairs such as kind=FLAT, and completes the names of archive settings.
func layerOf(pairs string) map[string]string {
	layer := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		if _, err := lookupSetting(name); err != nil {
			name = "bufstream.archive." + name
		}
		layer[name] = value
	}
	return layer
}

func TestEveryArchiveSettingReachesItsField(t *testing.T) {
	defaults := Defaults{File: layerOf("iceberg.catalog=LAKE min.bytes=-1"), Cluster: layerOf("kind=iceberg"), Catalogs: []string{"Lake"}}
	own := layerOf("iceberg.table=a.B-1.c_2 max.bytes=5 complete.delay.max.ms=9223372036854775807 idle.max.ms=0 " +
		"parquet.granularity=Hourly fetch.sync=FALSE penstock.iceberg.follow.retention=True")
	canonical, err := CheckOverrides(defaults, own)
	if err != nil || canonical["bufstream.archive.parquet.granularity"] != "HOURLY" {
		t.Fatalf("%v, %v", canonical, err)
	}
	topic, err := defaults.Resolve(own)
	if err != nil {
		t.Fatal(err)
	}
	expectEqual(t, "archive", topic.Archive, Archive{
		Kind: Iceberg, MinBytes: -1, MaxBytes: 5, CompleteDelayMs: maxDelayMs, IdleMs: 1,
		Catalog: "Lake", Table: "a.B-1.c_2", Granularity: Hourly, FollowRetention: true,
	})
}

func TestKindInForceIsTheKindDescribed(t *testing.T) {
	for _, test := range []struct {
		cluster, own string
		want         ArchiveKind
		source       Source
	}{
		{"kind=PARQUET", "", Parquet, SourceCluster},
		{"kind=PARQUET", "cleanup.policy=delete,compact", Flat, SourceDefault},
		{"kind=ICEBERG", "cleanup.policy=compact", Flat, SourceDefault},
		{"kind=ICEBERG", "kind=FLAT", Flat, SourceTopic},
		{"kind=PARQUET cleanup.policy=compact", "", Flat, SourceDefault},
		{"kind=PARQUET cleanup.policy=compact", "cleanup.policy=delete", Parquet, SourceCluster},
		{"", "kind=FLAT cleanup.policy=compact", Flat, SourceTopic},
		{"iceberg.catalog=local iceberg.table=a.b", "kind=ICEBERG", Iceberg, SourceTopic},
	} {
		defaults, own := Defaults{Cluster: layerOf(test.cluster)}, layerOf(test.own)
		if topic, err := defaults.Resolve(own); err != nil || topic.Archive.Kind != test.want {
			t.Errorf("%+v: the kind is %s, %v", test, topic.Archive.Kind, err)
		}
		for s, values := range DescribeTopic(defaults, own) {
			if s.Name == kindSetting && values[0] != (Value{kindSetting, string(test.want), test.source}) {
				t.Errorf("%+v: described as %v", test, values)
			}
		}
	}
}

func TestBadArchiveSettings(t *testing.T) {
	for _, test := range [][3]string{
		{"", "kind=parket", "the nearest is PARQUET"},
		{"", "kinds=FLAT", "the nearest valid name is bufstream.archive.kind"},
		{"", "parquet.granularity=WEEKLY", "must be one of DAILY, MONTHLY, HOURLY"},
		{"", "min.bytes=-2", "at least -1"},
		{"", "max.bytes=0", "at least 1"},
		{"", "idle.max.ms=-1", "at least 0"},
		{"", "complete.delay.max.ms=1h", "whole number"},
		{"", "kind=PARQUET cleanup.policy=compact,delete", "a compacted topic can use only FLAT, not PARQUET"},
		{"cleanup.policy=compact", "kind=ICEBERG", "a compacted topic can use only FLAT"},
		{"", "kind=ICEBERG", "ICEBERG needs bufstream.archive.iceberg.catalog (this broker has: local, lake) and bufstream.archive.iceberg.table"},
		{"iceberg.table=a.b", "kind=ICEBERG iceberg.catalog=lake iceberg.table=", "ICEBERG needs bufstream.archive.iceberg.table"},
		{"kind=ICEBERG iceberg.catalog=lake", "", "it is the cluster's default"},
		{"", "iceberg.catalog=pond", "no catalog of this name; this broker has: local, lake"},
		{"iceberg.catalog=pond", "kind=ICEBERG iceberg.table=a.b", "no catalog of this name"},
		{"", "iceberg.table=orders", "must be namespace.table"},
		{"", "iceberg.table=.orders", "no empty part"},
		{"", "iceberg.table=a..b", "no empty part"},
		{"", "iceberg.table=a.b/c", "only ASCII letters"},
		{"", "iceberg.table=a%1Fb.c", "only ASCII letters"},
		{"", "iceberg.table=a." + strings.Repeat("b", 199), "at most 200"},
	} {
		_, err := CheckOverrides(Defaults{Cluster: layerOf(test[0]), Catalogs: []string{"lake"}}, layerOf(test[1]))
		expectError(t, test[1], err, test[2])
		if !errors.Is(err, kerr.InvalidConfig) {
			t.Errorf("%s: %v is not INVALID_CONFIG", test[1], err)
		}
	}
}

func TestTopicOutlivesItsCatalog(t *testing.T) {
	topic, err := Defaults{}.Resolve(layerOf("kind=ICEBERG iceberg.catalog=gone iceberg.table=a.b"))
	if err != nil || topic.Archive.Catalog != "gone" {
		t.Errorf("%+v, %v", topic.Archive, err)
	}
}

func TestDefaultsMayLeaveTheTableToEachTopic(t *testing.T) {
	cfg := mustLoad(t, "topic_defaults: {bufstream.archive.kind: Iceberg, num.partitions: 3}")
	expectEqual(t, "notices", cfg.Notices(), []string{icebergByDefault})
	if defaults := (Defaults{File: cfg.TopicDefaults}); defaults.Check() != nil || defaults.NumPartitions() != 3 {
		t.Errorf("%v, %d partitions", defaults.Check(), defaults.NumPartitions())
	}
	cfg = mustLoad(t, "", "PENSTOCK_TOPIC_DEFAULTS_BUFSTREAM_ARCHIVE_ICEBERG_TABLE=a.b")
	expectEqual(t, "notices", cfg.Notices(), []string{sharedTable})
}
