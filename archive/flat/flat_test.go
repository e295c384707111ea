package flat_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

func batchAt(offset, timestampMs int64, valueBytes int) batch.Batch {
	b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{TimestampMs: timestampMs, Value: make([]byte, valueBytes)}}))
	b.SetBaseOffset(offset)
	return b
}

// write ingests two batches each second.
func write(w io.Writer, baseOffset int64, batches ...batch.Batch) (layout.File, error) {
	return flat.Write(w, baseOffset, func(add func(batch.Batch, int64) error) (err error) {
		for i := 0; i < len(batches) && err == nil; i++ {
			err = add(batches[i], int64(1+i/2)*1000)
		}
		return err
	})
}

func TestAFileIsItsBatchesAndAFooter(t *testing.T) {
	batches := []batch.Batch{batchAt(12, 50, 1<<20), batchAt(13, 40, 2<<20), batchAt(20, 90, 5<<20), batch.Gap(21, 30), batchAt(30, -1, 10)}
	var object bytes.Buffer
	file, err := write(&object, 10, batches...)
	if err != nil {
		t.Fatal(err)
	}
	body := slices.Concat(batches...)
	stored, ok := bytes.CutPrefix(object.Bytes(), body)
	want := layout.File{
		Format: layout.Flat, BaseOffset: 10, EndOffset: 31, MaxTimestampMs: 90,
		Size: int64(object.Len()), FooterSize: int64(len(stored)), FooterChecksum: layout.Checksum(0, stored),
	}
	if !ok || file != want {
		t.Fatalf("got %+v, want %+v after the batches", file, want)
	}
	footer, err := flat.ParseFooter(stored)
	if err != nil {
		t.Fatal(err)
	}
	var position int64
	block := func(baseOffset, endOffset, maxMs int64, batches ...batch.Batch) layout.Block {
		data := slices.Concat(batches...)
		defer func() { position += int64(len(data)) }()
		return layout.Block{
			BaseOffset: baseOffset, EndOffset: endOffset, MaxTimestampMs: maxMs,
			Position: position, Size: int64(len(data)), Checksum: layout.Checksum(0, data),
		}
	}
	blocks := []layout.Block{block(10, 14, 50, batches[:2]...), block(14, 21, 90, batches[2]), block(21, 31, -1, batches[3:]...)}
	if !slices.Equal(footer.Blocks(), blocks) {
		t.Errorf("the blocks are %+v, want %+v", footer.Blocks(), blocks)
	}
	marks := []wal.Mark{{Offset: 12, IngestedMs: 1000}, {Offset: 20, IngestedMs: 2000}, {Offset: 30, IngestedMs: 3000}}
	if !slices.Equal(footer.Marks(), marks) {
		t.Errorf("the marks are %v, want %v", footer.Marks(), marks)
	}
}

// version1 is a footer that every release must go on reading.
const version1 = "0900000000000000" + "0700000000000000" + "45000000" + "0d0c0b0a" +
	"0800000000000000" + "e803000000000000" +
	"0500000000000000" + "01000000" + "01000000" + "01000000" + "50534547"

func TestParseFooter(t *testing.T) {
	stored, err := hex.DecodeString(version1)
	if err != nil {
		t.Fatal(err)
	}
	footer, err := flat.ParseFooter(stored)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(footer.Blocks(), []layout.Block{{BaseOffset: 5, EndOffset: 9, MaxTimestampMs: 7, Size: 69, Checksum: 0x0a0b0c0d}}) ||
		!slices.Equal(footer.Marks(), []wal.Mark{{Offset: 8, IngestedMs: 1000}}) {
		t.Errorf("got %+v", footer)
	}
	for cut := 1; cut <= len(stored); cut++ {
		for _, part := range [][]byte{stored[cut:], stored[:len(stored)-cut]} {
			if _, err := flat.ParseFooter(part); !errors.Is(err, layout.ErrDamaged) {
				t.Errorf("without %d bytes: %v", cut, err)
			}
		}
	}
	stored[len(stored)-8] = 2
	if _, err := flat.ParseFooter(stored); err == nil || errors.Is(err, layout.ErrDamaged) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version gives %v", err)
	}
}

func TestWriteFails(t *testing.T) {
	if _, err := write(io.Discard, 0, batchAt(4, 0, 1), batchAt(4, 0, 1)); err == nil || !strings.Contains(err.Error(), "out of order") {
		t.Errorf("a repeated offset gives %v", err)
	}
	r, w := io.Pipe()
	r.CloseWithError(io.ErrShortWrite)
	if _, err := write(w, 0, batchAt(0, 0, 1)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failing writer gives %v", err)
	}
}
