package archive

import (
	"crypto/rand"
	"fmt"
	"path"
	"strings"

	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

// Keys name a topic by its id, so one that is created again shares nothing with the old one.

const stampKey = "cluster"

func logPrefix(topic meta.TopicID) string { return fmt.Sprintf("log/%x/", topic[:]) }

func partitionPrefix(id wal.ID) string {
	return fmt.Sprintf("%s%d/", logPrefix(id.Topic), id.Partition)
}

func manifestKey(id wal.ID) string { return partitionPrefix(id) + "manifest" }

// newSegmentKey is unique, so no upload, however late, can touch a live object.
func newSegmentKey(id wal.ID, baseOffset int64, epoch int32) string {
	return fmt.Sprintf("%s%020d-%d-%s.segment", partitionPrefix(id), baseOffset, epoch, strings.ToLower(rand.Text()[:8]))
}

// segmentEpoch returns the epoch in which a segment was exported, if key is a segment's.
func segmentEpoch(key string) (epoch int32, ok bool) {
	var baseOffset int64
	_, err := fmt.Sscanf(path.Base(key), "%d-%d-", &baseOffset, &epoch)
	return epoch, err == nil && path.Ext(key) == ".segment"
}

// archivePrefix keeps a table's files apart, because only the table may delete them.
func archivePrefix(topic meta.TopicID, kind config.ArchiveKind) string {
	switch kind {
	case config.Parquet:
		return fmt.Sprintf("parquet/%x/", topic[:])
	case config.Iceberg:
		return fmt.Sprintf("iceberg/%x/", topic[:])
	default:
		return logPrefix(topic)
	}
}

func parquetKey(id wal.ID, kind config.ArchiveKind, cut pool.Cut) string {
	return fmt.Sprintf("%s%s/%d-%020d-%020d.parquet", archivePrefix(id.Topic, kind), cut.Directory, id.Partition, cut.BaseOffset, cut.EndOffset)
}
