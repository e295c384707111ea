package valkey

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
	"github.com/penstock-io/penstock/wal"
)

// entryValue holds the offsets from 10 up to 16.
func entryValue() []byte {
	value := make([]byte, headerBytes)
	header{baseOffset: 10, ordinal: 4, position: 900, ingestedMs: 1e12}.put(value)
	for i, codec := range []batch.Codec{batch.None, batch.Snappy, batch.None} {
		b := batch.Batch(batch.Append(nil, batch.NoProducer, codec, []batch.Record{{Value: []byte("a")}, {Key: []byte("b")}}))
		b.SetBaseOffset(int64(10 + 2*i))
		value = slices.Concat(value, b)
	}
	return value
}

// FuzzEntry checks that an entry is either refused, or wholly made of batches that a log can take in that order.
func FuzzEntry(f *testing.F) {
	f.Add("3-16", formatVersion, entryValue(), int64(0), false)
	f.Add("3-16", formatVersion, entryValue(), int64(13), true)
	f.Add("3-16", "2", entryValue(), int64(0), false)
	f.Add("3-0", formatVersion, entryValue()[:headerBytes], int64(0), false)
	f.Fuzz(func(t *testing.T, id, version string, value []byte, from int64, reseal bool) {
		if value = slices.Clone(value); reseal && len(value) > headerBytes {
			fuzztest.SealBatches(value[headerBytes:])
		}
		var all, later []batch.Batch
		collect := func(into *[]batch.Batch) func(batch.Batch) error {
			return func(b batch.Batch) error {
				*into = append(*into, b)
				return nil
			}
		}
		e, err := parseEntry(id, version, value)
		if err == nil {
			err = errors.Join(e.eachBatch(0, collect(&all)), e.eachBatch(from, collect(&later)))
		}
		reached := int64(0)
		for _, b := range all { // those before the damage were handed on, so they must be sound too
			if !b.ChecksumOK() || b.Magic() != batchMagic || b.BaseOffset() < reached || b.NextOffset() <= b.BaseOffset() {
				t.Fatalf("the batch %x follows the offset %d", b, reached)
			}
			reached = b.NextOffset()
		}
		if err != nil {
			if !errors.Is(err, ErrGone) && !errors.Is(err, wal.ErrNewerFormat) {
				t.Fatalf("damage gives %v", err)
			}
			return
		}
		again := append(make([]byte, headerBytes), slices.Concat(all...)...)
		e.put(again)
		if parsed, err := parseID(e.id.String()); err != nil || parsed != e.id || reached != e.id.endOffset || !bytes.Equal(again, value) {
			t.Fatalf("the entry %s reads as %s, up to the offset %d: %x", id, e.id, reached, again)
		}
		want := slices.DeleteFunc(all, func(b batch.Batch) bool { return b.NextOffset() <= from })
		if !bytes.Equal(slices.Concat(later...), slices.Concat(want...)) {
			t.Fatalf("%d batches end after the offset %d, want %d", len(later), from, len(want))
		}
	})
}

func TestABatchWithAnotherMagicOrNoOffsetsIsDamage(t *testing.T) {
	const magicAt, lastOffsetDeltaAt = 16, 23
	second := headerBytes + batch.Batch(entryValue()[headerBytes:]).Size()
	for at, patch := range map[int][]byte{magicAt: {3}, lastOffsetDeltaAt: {0xff, 0xff, 0xff, 0xff}} {
		value := entryValue()
		copy(value[second+at:], patch)
		fuzztest.SealBatches(value[headerBytes:])
		e, err := parseEntry("3-16", formatVersion, value)
		if err == nil {
			err = e.eachBatch(0, func(batch.Batch) error { return nil })
		}
		if !errors.Is(err, ErrGone) {
			t.Errorf("with %x at byte %d: %v", patch, at, err)
		}
	}
}
