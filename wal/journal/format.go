package journal

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/penstock-io/penstock/wal/vfs"
)

// A group starts on a block boundary and is padded with zeros to the next one.
// Numbers are little-endian.
//
//	 0  magic "PSJG"          24  payload length, uint32
//	 4  version, uint32       28  payload CRC-32C
//	 8  stream id, uint64     32  CRC-32C of bytes 0 to 31
//	16  sequence, uint64      36  payload: entries
const (
	groupMagic       = "PSJG"
	formatVersion    = 1
	groupHeaderBytes = 36
)

// EntryHeaderBytes is the size of an entry without its data and marks.
//
//	 0  log, uint64           24  position, uint32       36  marks length, uint32
//	 8  segment, int64        28  data length, uint32    40  data, then marks
//	16  next offset, int64    32  marks position, uint32
const EntryHeaderBytes = 40

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Entry says that a log is durable below NextOffset, and carries what of one
// segment is not durable anywhere else: nothing, after a sync in place.
type Entry struct {
	Log           uint64 // the log's serial number, which is never reused
	Segment       int64  // the segment's base offset
	NextOffset    int64
	Position      int64 // where Data goes in the segment
	MarksPosition int64 // where Marks go in the segment's file of ingestion times
	Data, Marks   []byte
}

// Put encodes e at the start of dst, but leaves a gap of dataBytes in place of
// e.Data. It returns the gap, for the caller to fill, and the rest of dst.
func (e *Entry) Put(dst []byte, dataBytes int) (gap, rest []byte) {
	le.PutUint64(dst[0:], e.Log)
	le.PutUint64(dst[8:], uint64(e.Segment))
	le.PutUint64(dst[16:], uint64(e.NextOffset))
	le.PutUint32(dst[24:], uint32(e.Position))
	le.PutUint32(dst[28:], uint32(dataBytes))
	le.PutUint32(dst[32:], uint32(e.MarksPosition))
	le.PutUint32(dst[36:], uint32(len(e.Marks)))
	gap, rest = dst[EntryHeaderBytes:][:dataBytes], dst[EntryHeaderBytes+dataBytes:]
	return gap, rest[copy(rest, e.Marks):]
}

func cutEntry(payload []byte) (e Entry, rest []byte, ok bool) {
	if len(payload) < EntryHeaderBytes {
		return Entry{}, nil, false
	}
	dataBytes, marksBytes := int(le.Uint32(payload[28:])), int(le.Uint32(payload[36:]))
	rest = payload[EntryHeaderBytes:]
	if dataBytes+marksBytes > len(rest) {
		return Entry{}, nil, false
	}
	return Entry{
		Log:           le.Uint64(payload[0:]),
		Segment:       int64(le.Uint64(payload[8:])),
		NextOffset:    int64(le.Uint64(payload[16:])),
		Position:      int64(le.Uint32(payload[24:])),
		MarksPosition: int64(le.Uint32(payload[32:])),
		Data:          rest[:dataBytes],
		Marks:         rest[dataBytes:][:marksBytes],
	}, rest[dataBytes+marksBytes:], true
}

type groupHeader struct {
	version          uint32
	stream, sequence uint64
	payloadBytes     int
	payloadCRC       uint32
}

// sealGroup fills in the header of group, which holds a payload after room for
// the header, and returns it padded to whole blocks.
func sealGroup(group []byte, stream, sequence uint64) []byte {
	payload := group[groupHeaderBytes:]
	copy(group, groupMagic)
	le.PutUint32(group[4:], formatVersion)
	le.PutUint64(group[8:], stream)
	le.PutUint64(group[16:], sequence)
	le.PutUint32(group[24:], uint32(len(payload)))
	le.PutUint32(group[28:], crc32.Checksum(payload, castagnoli))
	le.PutUint32(group[32:], crc32.Checksum(group[:32], castagnoli))
	padded := group[:wholeBlocks(len(group))]
	clear(padded[len(group):])
	return padded
}

func parseGroupHeader(block []byte) (groupHeader, bool) {
	if string(block[:4]) != groupMagic || le.Uint32(block[32:]) != crc32.Checksum(block[:32], castagnoli) {
		return groupHeader{}, false
	}
	return groupHeader{
		version:      le.Uint32(block[4:]),
		stream:       le.Uint64(block[8:]),
		sequence:     le.Uint64(block[16:]),
		payloadBytes: int(le.Uint32(block[24:])),
		payloadCRC:   le.Uint32(block[28:]),
	}, true
}

func wholeBlocks(bytes int) int { return (bytes + vfs.BlockBytes - 1) &^ (vfs.BlockBytes - 1) }
