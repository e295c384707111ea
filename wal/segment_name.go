package wal

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A segment's files are named <topic id>-<partition>-<log serial>-<key><suffix>.
const (
	dataSuffix    = ".log"
	indexSuffix   = ".index"
	marksSuffix   = ".times"
	draftSuffix   = ".draft"   // an index being written
	partialSuffix = ".partial" // the data of a compacted or prepended segment being written
)

var segmentSuffixes = []string{dataSuffix, indexSuffix, marksSuffix, draftSuffix, partialSuffix}

// segmentKey tells a segment from the others of its log. Only a compacted one has
// an end and a generation, which is above that of all that it was made from.
type segmentKey struct{ base, end, generation int64 }

func newSegmentKey(base, end, generation int64) segmentKey {
	if generation == 0 {
		return segmentKey{base: base}
	}
	return segmentKey{base, end, generation}
}

func (k segmentKey) compacted() bool { return k.generation > 0 }

func (k segmentKey) String() string {
	if k.compacted() {
		return fmt.Sprintf("%020d-%020d-%d", k.base, k.end, k.generation)
	}
	return fmt.Sprintf("%020d", k.base)
}

type segmentName struct {
	path   string
	id     ID
	serial uint64
	key    segmentKey
}

func parseSegmentName(entry string) (name segmentName, ok bool) {
	suffix := filepath.Ext(entry)
	fields := strings.Split(strings.TrimSuffix(entry, suffix), "-")
	if len(fields) == 4 {
		fields = append(fields, "0", "0")
	}
	if len(fields) != 6 || !slices.Contains(segmentSuffixes, suffix) {
		return name, false
	}
	topic, topicErr := hex.DecodeString(fields[0])
	partition, partitionErr := strconv.ParseInt(fields[1], 10, 32)
	serial, serialErr := strconv.ParseUint(fields[2], 10, 64)
	base, baseErr := strconv.ParseInt(fields[3], 10, 64)
	end, endErr := strconv.ParseInt(fields[4], 10, 64)
	generation, generationErr := strconv.ParseInt(fields[5], 10, 64)
	if errors.Join(topicErr, partitionErr, serialErr, baseErr, endErr, generationErr) != nil || len(topic) != len(name.id.Topic) {
		return name, false
	}
	id := ID{Topic: [16]byte(topic), Partition: int32(partition)}
	return segmentName{id: id, serial: serial, key: segmentKey{base, end, generation}}, true
}

// belongsTo is false for what a deletion or an unfinished write has left behind.
func (name segmentName) belongsTo(record *logRecord) bool {
	suffix := filepath.Ext(name.path)
	return record != nil && name.id == record.ID && name.serial == record.Serial && name.key.base >= record.Start &&
		suffix != draftSuffix && suffix != partialSuffix
}

// liveSegments returns, in order, the segments that make up a log. A compacted one
// counts once it has its data file, and then hides all that start within it. Such
// ranges never cross, since compaction replaces only whole segments.
func liveSegments(names []segmentName, record *logRecord) (live []segmentKey) {
	var keys []segmentKey
	for _, name := range names {
		if name.belongsTo(record) && (!name.key.compacted() || filepath.Ext(name.path) == dataSuffix) {
			keys = append(keys, name.key)
		}
	}
	slices.SortFunc(keys, func(a, b segmentKey) int {
		return cmp.Or(cmp.Compare(a.base, b.base), cmp.Compare(b.generation, a.generation))
	})
	var coveredOffset int64
	for _, key := range keys {
		if key.base >= coveredOffset {
			live, coveredOffset = append(live, key), max(key.end, key.base+1)
		}
	}
	return live
}
