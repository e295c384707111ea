package valkey

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

const (
	slotCount = 16384
	// formatVersion is the name of each entry's one field, and a field of the record.
	formatVersion = "1"
	headerBytes   = 32
	batchMagic    = 2
	// maxEntryBytes is exceeded only by an entry of one batch.
	maxEntryBytes = 1 << 20
	// entryOverheadBytes is about what Valkey spends on an entry besides its value.
	entryOverheadBytes = 48
)

var be = binary.BigEndian

// keys name a partition's stream of entries and its record, a hash. They share a slot.
type keys struct {
	stream, record string
	slot           uint16
}

func keysOf(prefix string, id wal.ID) keys {
	stream := prefix + ":{" + id.String() + "}"
	return keys{stream: stream, record: stream + ":record", slot: slotOf(id.String())}
}

func stampKey(prefix string) string { return prefix + ":cluster" }

// slotOf is Valkey Cluster's hash, CRC-16/XMODEM, of a hash tag or of a key that has none.
func slotOf(tag string) uint16 {
	var crc uint16
	for _, c := range []byte(tag) {
		crc ^= uint16(c) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return crc % slotCount
}

// entryID is the writer's epoch and the offset after the entry's last. Both only rise along a stream.
type entryID struct {
	epoch     int32
	endOffset int64
}

func (id entryID) appendTo(dst []byte) []byte {
	dst = append(strconv.AppendInt(dst, int64(id.epoch), 10), '-')
	return strconv.AppendInt(dst, id.endOffset, 10)
}

func (id entryID) String() string { return string(id.appendTo(nil)) }

func parseID(text string) (entryID, error) {
	epochText, offsetText, _ := strings.Cut(text, "-")
	epoch, epochErr := strconv.ParseInt(epochText, 10, 32)
	offset, offsetErr := strconv.ParseInt(offsetText, 10, 64)
	if epochErr != nil || offsetErr != nil {
		return entryID{}, gone(fmt.Sprintf("no broker wrote the entry %q", text))
	}
	return entryID{int32(epoch), offset}, nil
}

// header starts an entry's value, as four big-endian int64. Whole batches follow.
type header struct {
	baseOffset int64 // where the previous entry ended
	ordinal    int64 // counts the stream's entries from 1, so that a gap shows without reading them all
	position   int64 // the weight of the entries before it, so that sizes are known without reading them
	ingestedMs int64 // of its first batch; the others arrived in the same second
}

func (h header) put(value []byte) {
	be.PutUint64(value, uint64(h.baseOffset))
	be.PutUint64(value[8:], uint64(h.ordinal))
	be.PutUint64(value[16:], uint64(h.position))
	be.PutUint64(value[24:], uint64(h.ingestedMs))
}

// weight is what an entry counts for in the budget.
func weight(valueBytes int) int64 { return int64(valueBytes) + entryOverheadBytes }

// storedEntry is an entry as read from Valkey.
type storedEntry struct {
	id entryID
	header
	value []byte
}

func parseEntry(id, version string, value []byte) (storedEntry, error) {
	parsed, err := parseID(id)
	if err != nil {
		return storedEntry{}, err
	}
	if n, err := strconv.Atoi(version); err == nil && n > 1 {
		return storedEntry{}, fmt.Errorf("the entry %s has format %s: %w", id, version, wal.ErrNewerFormat)
	}
	if version != formatVersion || len(value) < headerBytes {
		return storedEntry{}, gone("the entry " + id + " is damaged")
	}
	at := func(i int) int64 { return int64(be.Uint64(value[i:])) }
	return storedEntry{parsed, header{at(0), at(8), at(16), at(24)}, value}, nil
}

// eachBatch checks the entry's batches, and visits those that end after the offset from.
func (e storedEntry) eachBatch(from int64, visit func(batch.Batch) error) error {
	var reached int64
	for rest := e.value[headerBytes:]; len(rest) > 0; {
		if len(rest) < batch.HeaderSize {
			return e.damaged()
		}
		size := batch.Batch(rest).Size()
		if size < batch.HeaderSize || size > len(rest) {
			return e.damaged()
		}
		b := batch.Batch(rest[:size:size])
		// The checksum covers neither the magic nor the base offset.
		if !b.ChecksumOK() || b.Magic() != batchMagic || b.BaseOffset() < reached ||
			b.NextOffset() <= max(e.baseOffset, b.BaseOffset()) || b.NextOffset() > e.id.endOffset {
			return e.damaged()
		}
		if reached, rest = b.NextOffset(), rest[size:]; reached > from {
			if err := visit(b); err != nil {
				return err
			}
		}
	}
	if reached != e.id.endOffset {
		return e.damaged()
	}
	return nil
}

func (e storedEntry) damaged() error { return gone("the entry " + e.id.String() + " is damaged") }

// cut is a place between two entries.
type cut struct {
	minID            entryID // above every entry before it, and at most the id of the one after it
	offset, position int64
}

func (e storedEntry) before() cut { return cut{e.id, e.baseOffset, e.position} }

func (e storedEntry) after() cut {
	return cut{entryID{e.id.epoch, e.id.endOffset + 1}, e.id.endOffset, e.position + weight(len(e.value))}
}
