package archive

import (
	"math/rand/v2"

	"github.com/penstock-io/penstock/core/config"
)

// delayJitter spreads the completion of archives that began together, to either side.
const delayJitter = 0.125

// Window times a partition's open archive: the records that no archive has been asked to take yet. Nothing is written
// while it is open, so it costs no memory however many there are. It belongs to the partition's shard.
type Window struct {
	baseOffset, endOffset int64
	waitingSinceMs        int64 // 0 while there are no records
	openedMs              int64 // 0 until there are enough
	grewMs                int64
	delayFactor           float64
}

// Open reports whether an archive had begun at the last look.
func (w *Window) Open() bool { return w.openedMs != 0 }

// Look takes in the open archive's range and size, and reports whether its time is up.
func (w *Window) Look(topic *config.Topic, nowMs, baseOffset, endOffset, bytes int64) (complete bool) {
	limits := &topic.Archive
	if baseOffset != w.baseOffset || baseOffset >= endOffset || !Enabled(topic) {
		*w = Window{baseOffset: baseOffset}
	}
	if baseOffset >= endOffset || !Enabled(topic) {
		return false
	}
	if w.waitingSinceMs == 0 {
		w.waitingSinceMs = nowMs
	}
	if endOffset != w.endOffset {
		w.endOffset, w.grewMs = endOffset, nowMs
	}
	if !w.Open() && bytes >= limits.MinBytes {
		w.openedMs, w.delayFactor = nowMs, 1+delayJitter*(2*rand.Float64()-1)
	}
	// Retention waits for the table, and must not wait for a threshold that a quiet topic never reaches.
	if FeedsTable(topic) && topic.Delete && topic.RetentionMs >= 0 && nowMs-w.waitingSinceMs > topic.RetentionMs {
		return true
	}
	return w.Open() && (nowMs-w.grewMs >= limits.IdleMs || float64(nowMs-w.openedMs) >= w.delayFactor*float64(limits.CompleteDelayMs))
}

// Full reports whether so many bytes wait that an archive is complete whatever its age.
func Full(limits *config.Archive, lagBytes int64) bool {
	return lagBytes > max(limits.MaxBytes, limits.MinBytes)
}

// Enabled reports whether a topic is archived at all.
func Enabled(topic *config.Topic) bool { return topic.Archive.MinBytes >= 0 }

// Transcodes reports whether a topic's new archives are Parquet files.
func Transcodes(topic *config.Topic) bool { return Enabled(topic) && topic.Archive.Kind != config.Flat }

// FeedsTable reports whether every committed record of a topic must reach a table, whatever becomes of it in the topic.
func FeedsTable(topic *config.Topic) bool {
	return Enabled(topic) && topic.Archive.Kind == config.Iceberg
}
