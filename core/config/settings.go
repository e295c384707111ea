package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	minute millisecondsEach = 60_000
	hour                    = 60 * minute
	dayMs                   = 24 * int64(hour)

	// maxJavaArray is Kafka's "no limit" for a size that must fit one array.
	maxJavaArray = math.MaxInt32 - 8
)

// Reasons that several settings share.
const (
	keepsCodec  = "batches are stored as the producer compressed them"
	ownSyncs    = "write.caching and the producer's acks decide when records are synced"
	noFollowers = "no broker copies partitions from another"
	ownIndexes  = "indexes size themselves"
	ownPruning  = "storage.local_retention decides what stays on local disks"
	ownExports  = "storage.mode and the bufstream.archive settings decide what is copied to the store"
)

var settings = sortedByName(slices.Concat(logSettings, archiveSettings))

// logSettings is every topic setting of Kafka 4.4, with Kafka's types, defaults and ranges, and a few of Penstock's own.
var logSettings = []*Setting{
	wordsSetting(policySetting, "delete", "compact").synonym("log.cleanup.policy").honoured(
		"delete drops old segments, compact keeps the newest record of each key. Give both, or neither to keep everything.",
		func(t *Topic, v string) {
			t.Delete, t.Compact = strings.Contains(v, "delete"), strings.Contains(v, "compact")
		}),
	longSetting("retention.ms", 7*dayMs, -1).synonym("log.retention.ms").
		alias("log.retention.minutes", minute).alias("log.retention.hours", hour).honoured(
		"A segment is deleted once its newest record is this old. -1 means no limit.",
		func(t *Topic, v string) { t.RetentionMs = whole(v) }),
	longSetting("retention.bytes", -1, math.MinInt64).synonym("log.retention.bytes").honoured(
		"A partition's oldest segments are deleted while it would still hold this many bytes. -1 means no limit.",
		func(t *Topic, v string) { t.RetentionBytes = max(whole(v), -1) }),
	intSetting("segment.bytes", 1<<30, 1<<20, math.MaxInt32).synonym("log.segment.bytes").honoured(
		"A segment is sealed at this size, or at storage.wal.rotation.max_bytes if that is smaller.",
		func(t *Topic, v string) { t.SegmentBytes = whole(v) }),
	intSetting("internal.segment.bytes", 0, math.MinInt32, math.MaxInt32).internal().honoured(
		"For tests: replaces segment.bytes, and may be below its minimum.",
		func(t *Topic, v string) { t.internalSegmentBytes = max(whole(v), 1) }),
	longSetting("segment.ms", 7*dayMs, 1).synonym("log.roll.ms").alias("log.roll.hours", hour).honoured(
		"A segment is sealed at this age, even if it is not full.",
		func(t *Topic, v string) { t.SegmentMs = whole(v) }),
	intSetting("max.message.bytes", 1<<20+12, 0, math.MaxInt32).synonym("message.max.bytes").honoured(
		"The largest record batch that is accepted, measured as sent, after compression.",
		func(t *Topic, v string) { t.MaxMessageBytes = int(whole(v)) }),
	wordSetting("message.timestamp.type", "CreateTime", "LogAppendTime").synonym("log.message.timestamp.type").honoured(
		"CreateTime keeps the producer's timestamps. LogAppendTime replaces them with the broker's clock.",
		func(t *Topic, v string) { t.LogAppendTime = v == "LogAppendTime" }),
	longSetting("message.timestamp.before.max.ms", math.MaxInt64, 0).synonym("log.message.timestamp.before.max.ms").honoured(
		"With CreateTime, how far a record's timestamp may be behind the broker's clock.",
		func(t *Topic, v string) { t.TimestampBeforeMaxMs = whole(v) }),
	longSetting("message.timestamp.after.max.ms", int64(hour), 0).synonym("log.message.timestamp.after.max.ms").honoured(
		"With CreateTime, how far a record's timestamp may be ahead of the broker's clock.",
		func(t *Topic, v string) { t.TimestampAfterMaxMs = whole(v) }),
	intSetting("min.insync.replicas", 1, 1, math.MaxInt32).sameSynonym().honoured(
		"The replicas that an acks=all write needs. A cluster with the write buffer meets any value. Elsewhere, as in Kafka, it is capped at the replica count, which is 1.",
		func(t *Topic, v string) { t.MinInsyncReplicas = int(whole(v)) }),
	longSetting("delete.retention.ms", dayMs, 0).synonym("log.cleaner.delete.retention.ms").honoured(
		"How long compaction keeps a tombstone after it first cleans past it.",
		func(t *Topic, v string) { t.DeleteRetentionMs = whole(v) }),
	longSetting("min.compaction.lag.ms", 0, 0).synonym("log.cleaner.min.compaction.lag.ms").honoured(
		"Compaction leaves records younger than this alone.",
		func(t *Topic, v string) { t.MinCompactionLagMs = whole(v) }),
	longSetting("max.compaction.lag.ms", math.MaxInt64, 1).synonym("log.cleaner.max.compaction.lag.ms").honoured(
		"A partition with an uncompacted record this old is compacted, whatever min.cleanable.dirty.ratio says.",
		func(t *Topic, v string) { t.MaxCompactionLagMs = whole(v) }),
	ratioSetting("min.cleanable.dirty.ratio", 0.5).synonym("log.cleaner.min.cleanable.ratio").honoured(
		"A partition is compacted once more than this share of its bytes is uncompacted.",
		func(t *Topic, v string) { t.MinCleanableDirtyRatio = must(strconv.ParseFloat(v, 64)) }),
	boolSetting("write.caching").honoured(
		"true acknowledges acks=all without waiting for the disk, as Kafka does. A power loss can then lose acknowledged records.",
		func(t *Topic, v string) { t.WriteCaching = v == "true" }),
	anyCaseSetting("penstock.validate.mode", "off", "reject").honoured(
		"reject refuses a batch with a record that fails the topic's schema, and names the record. off checks nothing.",
		func(t *Topic, v string) { t.ValidateReject = v == "reject" }),
	intSetting("num.partitions", 1, 1, math.MaxInt32).sameSynonym().clusterOnly().honoured(
		"The partitions of a topic that is created without a count. A cluster default only.",
		func(t *Topic, v string) { t.NumPartitions = int32(whole(v)) }),

	gzipLevelSetting("compression.gzip.level").sameSynonym().noMeaning(keepsCodec),
	intSetting("compression.lz4.level", 9, 1, 17).sameSynonym().noMeaning(keepsCodec),
	intSetting("compression.zstd.level", 3, -1<<17, 22).sameSynonym().noMeaning(keepsCodec),
	longSetting("file.delete.delay.ms", int64(minute), 0).synonym("log.segment.delete.delay.ms").
		noMeaning("a deleted segment stays readable for as long as a fetch is using it"),
	longSetting("flush.messages", math.MaxInt64, 1).synonym("log.flush.interval.messages").noMeaning(ownSyncs),
	longSetting("flush.ms", math.MaxInt64, 0).synonym("log.flush.interval.ms").
		alias("log.flush.scheduler.interval.ms", 1).noMeaning(ownSyncs),
	replicasSetting("follower.replication.throttled.replicas").noMeaning(noFollowers),
	replicasSetting("leader.replication.throttled.replicas").noMeaning(noFollowers),
	boolSetting("unclean.leader.election.enable").sameSynonym().noMeaning(noFollowers),
	intSetting("index.interval.bytes", 4096, 0, math.MaxInt32).synonym("log.index.interval.bytes").noMeaning(ownIndexes),
	intSetting("segment.index.bytes", 10<<20, 4, math.MaxInt32).synonym("log.index.size.max.bytes").noMeaning(ownIndexes),
	boolSetting("preallocate").synonym("log.preallocate").noMeaning("space is always reserved as a segment grows"),
	longSetting("segment.jitter.ms", 0, 0).synonym("log.roll.jitter.ms").alias("log.roll.jitter.hours", hour).
		noMeaning("sealing a segment does not wait for the disk, so there is no burst to spread"),
	longSetting("local.retention.bytes", -2, -2).synonym("log.local.retention.bytes").noMeaning(ownPruning),
	longSetting("local.retention.ms", -2, -2).synonym("log.local.retention.ms").noMeaning(ownPruning),
	longSetting("remote.copy.lag.bytes", -1, -1).synonym("log.remote.copy.lag.bytes").noMeaning(ownExports),
	longSetting("remote.copy.lag.ms", 0, -1).synonym("log.remote.copy.lag.ms").noMeaning(ownExports),
	boolSetting("remote.log.copy.disable").noMeaning(ownExports),
	boolSetting("remote.log.delete.on.disable").noMeaning(ownExports),

	wordSetting("compression.type", "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd").sameSynonym().
		defaultOnly(keepsCodec + ", so set the codec on the producer"),
	intSetting("max.decompressed.message.bytes", maxJavaArray, 1, maxJavaArray).sameSynonym().
		defaultOnly(lacks("a limit per topic on decompressed records")),
	boolSetting("remote.storage.enable").defaultOnly(ownExports),
	boolSetting("errors.deadletterqueue.group.enable").defaultOnly(lacks("share groups")),
}

func sortedByName(table []*Setting) []*Setting {
	slices.SortFunc(table, func(a, b *Setting) int { return strings.Compare(a.Name, b.Name) })
	return table
}

// whole reads a canonical number.
func whole(canonical string) int64 {
	return must(strconv.ParseInt(canonical, 10, 64))
}

func must[T int64 | float64](number T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("config: a canonical value does not parse: %v", err))
	}
	return number
}

func lacks(feature string) string {
	return "this build does not have " + feature
}
