package batch_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
)

func drawRecords(t *rapid.T) []batch.Record {
	// The sizes straddle the points at which a varint grows by a byte.
	size := rapid.OneOf(rapid.IntRange(0, 3), rapid.IntRange(50, 70), rapid.IntRange(0, 8200))
	field := rapid.Custom(func(t *rapid.T) []byte {
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, size.Draw(t, "size"))
	})
	nullable := rapid.OneOf(rapid.Just([]byte(nil)), field)
	header := rapid.Custom(func(t *rapid.T) batch.Header {
		return batch.Header{Key: field.Draw(t, "key"), Value: nullable.Draw(t, "value")}
	})
	records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) batch.Record {
		return batch.Record{
			TimestampMs: rapid.Int64Range(-1, nowMs).Draw(t, "time"),
			Key:         nullable.Draw(t, "key"),
			Value:       nullable.Draw(t, "value"),
			Headers:     rapid.SliceOfN(header, 0, 3).Draw(t, "headers"),
		}
	}), 1, 80).Draw(t, "records")
	for i := range records {
		records[i].Offset = int64(i)
	}
	return records
}

func TestKmsgBatchesPassUnchangedAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		payload := newDraft(rapid.SampledFrom(shapes).Draw(t, "shape"), records).encode()
		if b := accept(t, slices.Clone(payload), defaultRules()); !bytes.Equal(b, payload) {
			t.Fatalf("Check changed a correct batch")
		}
		wantRecords(t, payload, records)
	})
}

func TestAppendEncodesAsKmsgDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, producer := drawRecords(t), rapid.Make[batch.Producer]().Draw(t, "producer")
		d := newDraft(plain, records)
		d.ProducerID, d.ProducerEpoch, d.FirstSequence = producer.ID, producer.Epoch, producer.BaseSequence
		if producer.Transactional {
			d.Attributes |= 0x10
		}
		got, want := batch.Append([]byte("prefix"), producer, batch.None, records), append([]byte("prefix"), d.encode()...)
		if !bytes.Equal(got, want) {
			t.Fatalf("got %x\nwant %x", got, want)
		}
	})
}

func TestAppendedBatchesPassInEveryCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, codec := drawRecords(t), rapid.SampledFrom(shapes).Draw(t, "shape").codec
		payload := batch.Append([]byte{0}, batch.NoProducer, codec, records)[1:]
		wantRecords(t, accept(t, payload, defaultRules()), records)
	})
}

func TestAccessorsReadKmsgHeaders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := twoRecords(plain)
		d.Attributes = rapid.Int16().Draw(t, "attributes")
		d.ProducerID, d.ProducerEpoch = rapid.Int64().Draw(t, "id"), rapid.Int16().Draw(t, "producer epoch")
		d.FirstSequence = rapid.Int32Min(0).Draw(t, "sequence")
		d.FirstOffset, d.PartitionLeaderEpoch = rapid.Int64().Draw(t, "offset"), rapid.Int32().Draw(t, "leader epoch")
		whole := d.encode()
		b := batch.Batch(whole[:batch.HeaderSize])

		for name, ok := range map[string]bool{
			"offsets":   b.BaseOffset() == d.FirstOffset && b.LastOffset() == d.FirstOffset+1 && b.NextOffset() == d.FirstOffset+2,
			"sizes":     b.Size() == len(whole) && b.Count() == 2 && b.LastOffsetDelta() == 1,
			"versions":  b.LeaderEpoch() == d.PartitionLeaderEpoch && b.Magic() == 2,
			"times":     b.FirstTimestamp() == nowMs && b.MaxTimestamp() == nowMs+1,
			"producer":  b.ProducerID() == d.ProducerID && b.ProducerEpoch() == d.ProducerEpoch,
			"sequences": b.BaseSequence() == d.FirstSequence && int64(b.LastSequence()) == (int64(d.FirstSequence)+1)%(math.MaxInt32+1),
			"codec":     int16(b.Codec()) == d.Attributes&7,
			"flags": b.IsLogAppendTime() == (d.Attributes&0x08 != 0) && b.IsTransactional() == (d.Attributes&0x10 != 0) &&
				b.IsControl() == (d.Attributes&0x20 != 0),
			"checksum": !b.ChecksumOK() && batch.Batch(append(whole, 1, 2, 3)).ChecksumOK(),
		} {
			if !ok {
				t.Fatalf("wrong %s in %x", name, b)
			}
		}
	})
}

// Damage under a valid checksum reaches the decoders. One Checker takes it all, as a shard's does.
func TestDamagedBatchesAreRefusedOrReadable(t *testing.T) {
	var (
		checker batch.Checker
		reader  batch.Reader
	)
	rapid.Check(t, func(t *rapid.T) {
		good := newDraft(rapid.SampledFrom(shapes).Draw(t, "shape"), drawRecords(t)).encode()
		for range 20 {
			payload := slices.Clone(good)
			payload[rapid.IntRange(batch.HeaderSize, len(good)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "flip")
			b, err := checker.Check(reseal(payload), defaultRules())
			if err != nil {
				if code := new(kerr.Error); !errors.As(err, &code) {
					t.Fatalf("%v carries no Kafka code", err)
				}
				continue
			}
			next := int64(0)
			err = reader.Each(b, func(r *batch.Record) bool {
				next++
				return r.Offset == next-1 && r.TimestampMs <= b.MaxTimestamp()
			})
			if err != nil || next != b.NextOffset() {
				t.Fatalf("an accepted batch of %d records read up to %d: %v", b.Count(), next, err)
			}
		}
		if _, err := checker.Check(good, defaultRules()); err != nil {
			t.Fatalf("the undamaged batch was then refused: %v", err)
		}
	})
}
