package batch

import "encoding/binary"

// A marker is a control batch of one uncompressed record, whose fields are big-endian:
//
//	key    version (int16, 0) | type (int16: 0 aborts, 1 commits)
//	value  version (int16, 0) | coordinator epoch (int32)
const (
	markerVersionSize = 2
	markerKeySize     = markerVersionSize + 2
	markerValueSize   = markerVersionSize + 4

	commitMarkerType = 1
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	Commit           bool // else it aborts
	CoordinatorEpoch int32
}

// AppendMarker encodes m as one control batch at the end of dst. It allocates only to grow dst.
func AppendMarker(dst []byte, m Marker, nowMs int64) []byte {
	var (
		key   [markerKeySize]byte
		value [markerValueSize]byte
	)
	if m.Commit {
		binary.BigEndian.PutUint16(key[markerVersionSize:], commitMarkerType)
	}
	binary.BigEndian.PutUint32(value[markerVersionSize:], uint32(m.CoordinatorEpoch))

	start := len(dst)
	producer := Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch, BaseSequence: -1, Transactional: true}
	dst = Append(dst, producer, None, []Record{{TimestampMs: nowMs, Key: key[:], Value: value[:]}})
	b := Batch(dst[start:])
	binary.BigEndian.PutUint16(b[attributesAt:], b.attributes()|controlBit)
	b.seal()
	return dst
}

// Marker decodes a control batch, and needs the whole of it. It reports false for any other batch, and for a
// control batch whose record compaction has removed.
func (b Batch) Marker() (Marker, bool) {
	if !b.isWhole() || !b.IsControl() || b.Count() == 0 || b.Codec() != None {
		return Marker{}, false
	}
	var raw rawRecord
	if _, err := raw.parse(b.payload(), 0); err != nil {
		return Marker{}, false
	}
	key, valueAt := field(b.payload(), raw.keyAt)
	value, _ := field(b.payload(), valueAt)
	if len(key) < markerKeySize || len(value) < markerValueSize {
		return Marker{}, false
	}
	markerType := binary.BigEndian.Uint16(key[markerVersionSize:])
	if markerType > commitMarkerType {
		return Marker{}, false
	}
	return Marker{
		ProducerID:       b.ProducerID(),
		ProducerEpoch:    b.ProducerEpoch(),
		Commit:           markerType == commitMarkerType,
		CoordinatorEpoch: int32(binary.BigEndian.Uint32(value[markerVersionSize:])),
	}, true
}
