package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Rules are what a topic's settings and a request's version demand of a produced batch.
type Rules struct {
	MaxBytes      int  // of the batch as sent, header included
	RequireKeys   bool // the topic is compacted
	AllowZstd     bool // Produce version 7 or later
	LogAppendTime bool // stamp the batch with NowMs instead of checking the records' times

	// MaxDecompressedBytes, unless it is zero, bounds the records of a compressed batch.
	MaxDecompressedBytes int

	// A record's time must lie from NowMs-BeforeMaxMs to NowMs+AfterMaxMs. MaxInt64 lifts a bound.
	NowMs, BeforeMaxMs, AfterMaxMs int64
}

// Checker validates produced batches. The zero value is ready. It keeps decoders and a buffer between calls,
// so each shard has one.
type Checker struct {
	decompressor decompressor
	reader       Reader
}

// Reader returns a Reader that belongs with the Checker, for further checks of the records.
func (c *Checker) Reader() *Reader { return &c.reader }

// Check validates one partition's payload from a Produce request and returns the batch in it, sharing its
// memory. It sets the batch's timestamp type and max timestamp as the log must store them, and the checksum with
// them; a refused payload is left untouched. It allocates nothing for a valid batch in steady state.
//
// Use the result, not the payload: for uncompressed records with wrong offset deltas it is a repaired copy.
//
// The error is an *Error. The checks run in Kafka's order, so a batch with several faults gets the same code.
func (c *Checker) Check(records []byte, rules *Rules) (Batch, error) {
	b, err := Frame(records, rules.AllowZstd)
	if err != nil {
		return nil, err
	}
	if err := checkEnvelope(b, rules); err != nil {
		return nil, err
	}
	if err := checkHeader(b); err != nil {
		return nil, err
	}
	defer c.decompressor.trim()
	data, err := c.decompressor.records(b, rules.MaxDecompressedBytes)
	if err != nil {
		return nil, err
	}
	found, err := checkRecords(b, data, rules)
	if err != nil {
		return nil, err
	}
	if found.misnumbered {
		if b, err = repairOffsets(b, rules); err != nil {
			return nil, err
		}
	}
	if rules.LogAppendTime {
		b.SetLogAppendTime(rules.NowMs)
	} else {
		b.setCreateTime(found.maxMs)
	}
	return b, nil
}

// Frame is the first of Check's steps: it finds the payload's one batch, which may be shorter than HeaderSize.
// Like Kafka, it drops a tail too short to be a second one.
func Frame(payload []byte, allowZstd bool) (Batch, error) {
	b, err := firstEntry(payload)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, refuse(kerr.InvalidRecord, fmt.Sprintf("the partition's %d bytes hold no whole batch", len(payload)))
	case b.Magic() != currentMagic:
		return nil, refuse(kerr.InvalidRecord, fmt.Sprintf("the batch has magic %d; only 2 is accepted", b.Magic()))
	case b.Codec() >= Zstd && !allowZstd:
		return nil, refuse(kerr.UnsupportedCompressionType, fmt.Sprintf("%v needs Produce version 7 or later", b.Codec()))
	}
	second, err := firstEntry(payload[len(b):])
	if err != nil {
		return nil, err
	}
	if second != nil {
		return nil, refuse(kerr.InvalidRecord, "a Produce request may hold only one batch for each partition")
	}
	return b, nil
}

// ClaimsTransaction reports whether payload starts with a whole batch that is marked as transactional. The error is
// for a payload that starts with no possible batch.
func ClaimsTransaction(payload []byte) (bool, error) {
	b, err := firstEntry(payload)
	return b != nil && b.Magic() == currentMagic && b.IsTransactional(), err
}

// smallestEntrySize is the size of an empty message of magic 0. It reaches past a batch's attributes.
const smallestEntrySize = 26

// firstEntry returns the batch or older message at the start of payload, or nil if it is incomplete. The result
// may be shorter than HeaderSize.
func firstEntry(payload Batch) (Batch, error) {
	if len(payload) < lengthEnd {
		return nil, nil
	}
	size := payload.Size()
	switch {
	case size < smallestEntrySize:
		return nil, refuse(kerr.CorruptMessage, fmt.Sprintf("a batch cannot be %d bytes long", size))
	case len(payload) > magicAt && payload[magicAt] > currentMagic:
		return nil, refuse(kerr.CorruptMessage, fmt.Sprintf("a batch cannot have magic %d", payload.Magic()))
	case size > len(payload):
		return nil, nil
	}
	return payload[:size], nil
}

// checkEnvelope runs the checks that come before the header can be trusted, ending with the checksum.
func checkEnvelope(b Batch, rules *Rules) error {
	switch {
	case b.BaseOffset() != 0:
		return refuse(kerr.InvalidRecord, fmt.Sprintf("the batch's base offset is %d instead of 0", b.BaseOffset()))
	case len(b) > rules.MaxBytes:
		return refuse(kerr.MessageTooLarge,
			fmt.Sprintf("the batch has %d bytes, but max.message.bytes is %d", len(b), rules.MaxBytes))
	case len(b) < HeaderSize:
		return refuse(kerr.CorruptMessage, fmt.Sprintf("the batch has %d bytes, too few for a header", len(b)))
	case !b.ChecksumOK():
		return refuse(kerr.CorruptMessage, "the batch's checksum does not match its contents")
	}
	return nil
}

func checkHeader(b Batch) error {
	switch {
	case !b.Codec().known():
		return refuse(kerr.UnknownServerError, fmt.Sprintf("the batch is compressed with the unknown %v", b.Codec()))
	case b.Count() <= 0:
		return refuse(kerr.InvalidRecord, fmt.Sprintf("the batch claims %d records", b.Count()))
	case b.LastOffsetDelta() != b.Count()-1:
		return refuse(kerr.InvalidRecord,
			fmt.Sprintf("the batch claims %d records, but a last offset delta of %d", b.Count(), b.LastOffsetDelta()))
	case b.IsControl():
		return refuse(kerr.InvalidRecord, "a client may not write a control batch")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return refuse(kerr.InvalidRecord,
			fmt.Sprintf("producer %d sent the negative sequence %d", b.ProducerID(), b.BaseSequence()))
	}
	return nil
}

// repairOffsets answers as Kafka does to offset deltas that are not 0, 1, 2...: it accepts them only without
// compression. Kafka then stores them as they are, which makes consumers skip or repeat records.
func repairOffsets(b Batch, rules *Rules) (Batch, error) {
	if b.Codec() != None {
		return nil, refuse(kerr.UnknownServerError, "the compressed records' offset deltas do not count up from 0")
	}
	b = renumber(b)
	return b, checkEnvelope(b, rules)
}
