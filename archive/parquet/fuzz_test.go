package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
)

// takeApart needs a file of one block.
func takeApart(f *testing.F, file []byte) (block, index, metadata []byte) {
	d, footer := open(f, file)
	tailAt := len(file) - tailSize
	metadataAt := tailAt - int(binary.LittleEndian.Uint32(file[tailAt:]))
	return storedBlock(file, footer.Blocks()[0]), file[d.File.Size-d.File.FooterSize : metadataAt-sealSize], file[metadataAt:tailAt]
}

// FuzzFile reads any pages under any footer whose checksum is right. Only a block's checksum can tell that a value has
// changed, so one that skips it may still decode, but then to batches that a consumer can read in order.
func FuzzFile(f *testing.F) {
	many := batchAt(5, batch.None, slices.Repeat([]batch.Record{{TimestampMs: 1000, Value: []byte("same")}}, 200)...)
	for _, file := range [][]byte{write(f, oddOptions, oddBatches()...), write(f, Options{BaseOffset: 5, EndOffset: 205}, many), write(f, oddOptions)} {
		block, index, metadata := takeApart(f, file)
		f.Add(block, index, metadata)
	}
	f.Fuzz(func(t *testing.T, block, index, metadata []byte) {
		stored := frameFooter(slices.Clone(index), formatVersion, slices.Clone(metadata))
		file := slices.Concat([]byte(magic), block, stored)
		var footer layout.Footer
		var err, describeErr error
		fuzztest.Within(t, 4096*len(stored), func() {
			footer, err = ParseFooter(stored)
			_, describeErr = Describe(bytes.NewReader(file), int64(len(file)))
		})
		if err != nil && (describeErr == nil || !errors.Is(err, layout.ErrDamaged)) || describeErr != nil && !errors.Is(describeErr, layout.ErrDamaged) {
			t.Fatalf("parsing gives %v, and describing %v", err, describeErr)
		}
		if err != nil {
			return
		}
		for i, b := range footer.Blocks() {
			if b.Position < 0 || b.Size > int64(len(file))-b.Position {
				continue // the caller, who knows the file's size, refuses it
			}
			var batches []byte
			fuzztest.Within(t, maxKeptBytes+64<<10*int(b.Size), func() { batches, err = footer.Batches(i, storedBlock(file, b)) })
			if err == nil {
				checkBatches(t, b, batches)
			} else if !errors.Is(err, layout.ErrDamaged) {
				t.Fatalf("block %d: %v", i, err)
			}
		}
	})
}

func checkBatches(t *testing.T, block layout.Block, rest []byte) {
	var reader batch.Reader
	next := block.BaseOffset
	for len(rest) > 0 {
		b, ordered := batch.Batch(rest), true
		if !b.ChecksumOK() || b.BaseOffset() < next || b.LastOffsetDelta() < 0 {
			t.Fatalf("the batch %x follows the offset %d", b[:batch.HeaderSize], next)
		}
		check(t, reader.Each(b, func(r *batch.Record) bool {
			ordered, next = next <= r.Offset && r.Offset < b.NextOffset(), r.Offset+1
			return ordered
		}))
		if !ordered {
			t.Fatalf("the offset %d is out of place in the batch %x", next-1, b[:batch.HeaderSize])
		}
		next, rest = b.NextOffset(), rest[b.Size():]
	}
	if next != block.EndOffset {
		t.Fatalf("the batches of %+v end at %d", block, next)
	}
}

func TestAFootersCountsAreNotBelieved(t *testing.T) {
	file := write(t, oddOptions, oddBatches()...)
	d, _ := open(t, file)
	index, metadata, err := decodeFooter(file[d.File.Size-d.File.FooterSize:])
	check(t, err)
	metadata.RowGroups[0].Columns[0].MetaData.NumValues = math.MaxInt32
	entries := must(binary.Append(nil, binary.LittleEndian, index))
	const schemaOfMillions = "\x29\xfc\xff\xff\xff\x01"
	for want, stored := range map[string][]byte{
		"claims 2147483647 values": encodeFooter(index, metadata),
		"claims 4194303 items":     frameFooter(entries, formatVersion, []byte(schemaOfMillions)),
	} {
		if _, err := ParseFooter(stored); !errors.Is(err, layout.ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want damage that %s", err, want)
		}
	}
}
