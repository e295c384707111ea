// Package fuzztest is what the fuzz targets share. Only tests may call it. It imports no package that has a target
// but core/batch, so that any of them can use it.
package fuzztest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

// AllocatedBytes returns how much the process allocates while work runs.
func AllocatedBytes(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// slackBytes covers fixed buffers, and whatever other goroutines allocate meanwhile.
const slackBytes = 16 << 20

// Within fails if work allocates far more than limitBytes, as a parser does that believes a count in its input.
func Within(tb testing.TB, limitBytes int, work func()) {
	tb.Helper()
	if allocated := AllocatedBytes(work); allocated > limitBytes+slackBytes {
		tb.Fatalf("%d bytes were allocated, and the limit is %d", allocated, limitBytes+slackBytes)
	}
}

// Patch returns a copy of data with patch written over it, at a position that wraps around. It may be longer.
func Patch(data []byte, at uint16, patch []byte) []byte {
	from := int(at) % (len(data) + 1)
	return slices.Concat(data[:from], patch, data[min(from+len(patch), len(data)):])
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// SealBatches repairs the checksums of the batches that data starts with, so that damage gets past them.
func SealBatches(data []byte) {
	const checksumAt, attributesAt = 17, 21
	for _, b := range wire.Batches(data) {
		binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	}
}

// separator parts keys and values. With lengths in its place, most mutations would spoil all that follows them.
var separator = []byte("\xfe|\xfe")

// Pack makes one input of the records' keys and values.
func Pack(records []batch.Record) []byte {
	var fields [][]byte
	for _, r := range records {
		fields = append(fields, r.Key, r.Value)
	}
	return bytes.Join(fields, separator)
}

// Unpack is the reverse of Pack, and takes any input. An empty value is a tombstone.
func Unpack(input []byte) (records []batch.Record) {
	for pair := range slices.Chunk(bytes.Split(input, separator), 2) {
		record := batch.Record{Key: pair[0]}
		if len(pair) == 2 && len(pair[1]) > 0 {
			record.Value = pair[1]
		}
		records = append(records, record)
	}
	return records
}
