package batch

import "encoding/binary"

// Builder encodes uncompressed batches back to back from records that have their offsets already. The batches have
// no producer and the leader epoch -1. It allocates only to grow Bytes.
type Builder struct {
	// Bytes holds the finished batches, and then the open one.
	Bytes []byte

	openAt         int
	baseOffset     int64
	firstMs, maxMs int64
	count          int32
	logAppendTime  bool
}

// Begin opens a batch. With logAppendTime, all of its records must have the same time.
func (b *Builder) Begin(baseOffset int64, logAppendTime bool) {
	*b = Builder{
		Bytes: b.Bytes, openAt: len(b.Bytes),
		baseOffset: baseOffset, firstMs: noTimestamp, maxMs: noTimestamp, logAppendTime: logAppendTime,
	}
	b.Bytes = append(b.Bytes, make([]byte, HeaderSize)...)
}

// Add appends r to the open batch. Offsets must ascend, and lie at most MaxInt32 above the base.
func (b *Builder) Add(r *Record) {
	if b.count == 0 {
		b.firstMs = r.TimestampMs
	}
	b.count++
	b.maxMs = max(b.maxMs, r.TimestampMs)
	b.Bytes = appendRecord(b.Bytes, r, r.TimestampMs-b.firstMs, r.Offset-b.baseOffset)
}

// End finishes the open batch, which covers the offsets below nextOffset. It may have no records.
func (b *Builder) End(nextOffset int64) {
	open := Batch(b.Bytes[b.openAt:])
	open.SetBaseOffset(b.baseOffset)
	open.SetLeaderEpoch(-1)
	open[magicAt] = currentMagic
	if b.logAppendTime {
		binary.BigEndian.PutUint16(open[attributesAt:], logAppendTimeBit)
		b.maxMs = b.firstMs
	}
	binary.BigEndian.PutUint32(open[lastOffsetDeltaAt:], uint32(nextOffset-1-b.baseOffset))
	binary.BigEndian.PutUint64(open[firstTimestampAt:], uint64(b.firstMs))
	binary.BigEndian.PutUint64(open[maxTimestampAt:], uint64(b.maxMs))
	binary.BigEndian.PutUint64(open[producerIDAt:], uint64(NoProducer.ID))
	binary.BigEndian.PutUint16(open[producerEpochAt:], uint16(NoProducer.Epoch))
	binary.BigEndian.PutUint32(open[baseSequenceAt:], uint32(NoProducer.BaseSequence))
	binary.BigEndian.PutUint32(open[countAt:], uint32(b.count))
	finish(open)
}
