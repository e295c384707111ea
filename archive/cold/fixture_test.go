package cold

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/batch"
)

// gatedStore is a directory whose reads are counted, and can be delayed or failed.
type gatedStore struct {
	objstore.Store
	root  string
	reads atomic.Int64
	gate  atomic.Pointer[gate]
}

type gate func(ctx context.Context, key string) error

func (s *gatedStore) setGate(g gate) { s.gate.Store(&g) }

func (s *gatedStore) ReadAt(ctx context.Context, key string, p []byte, position int64) error {
	s.reads.Add(1)
	if g := s.gate.Load(); g != nil && *g != nil {
		if err := (*g)(ctx, key); err != nil {
			return err
		}
	}
	return s.Store.ReadAt(ctx, key, p, position)
}

// logBuffer is a log that loads may write while a test reads it.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

type fixture struct {
	*Reader
	t     *testing.T
	store *gatedStore
	log   logBuffer
	keys  int
}

func newFixture(t *testing.T, cacheBytes int64) *fixture {
	root := t.TempDir()
	dir, err := fs.Open(root)
	must(t, err)
	f := &fixture{t: t, store: &gatedStore{Store: dir, root: root}}
	f.Reader, err = NewReader(f.store, cacheBytes, slog.New(slog.NewTextHandler(&f.log, nil)))
	must(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) path(file layout.File) string { return filepath.Join(f.store.root, file.Key) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ingestionTimeOf(offset int64) int64 { return 1_700_000_000_000 + offset/16*1000 }

// put stores batches as a file that covers the offsets [baseOffset, endOffset).
func (f *fixture) put(format layout.Format, baseOffset, endOffset int64, batches ...batch.Batch) (file layout.File) {
	if len(batches) == 0 {
		return layout.File{Format: format, BaseOffset: baseOffset, EndOffset: endOffset, MaxTimestampMs: -1}
	}
	scan := func(add func(batch.Batch, int64) error) (err error) {
		for i := 0; i < len(batches) && err == nil; i++ {
			err = add(batches[i], ingestionTimeOf(batches[i].BaseOffset()))
		}
		return err
	}
	var object bytes.Buffer
	if format == layout.Flat {
		var err error
		file, err = flat.Write(&object, baseOffset, scan)
		must(f.t, err)
	} else {
		w := parquet.NewWriter(&object, parquet.Options{BaseOffset: baseOffset, EndOffset: endOffset})
		must(f.t, scan(w.Add))
		must(f.t, w.Close())
		described, err := parquet.Describe(bytes.NewReader(object.Bytes()), int64(object.Len()))
		must(f.t, err)
		file = described.File
	}
	f.keys++
	file.Key, file.EndOffset = fmt.Sprintf("log/%d.%s", f.keys, format), endOffset
	must(f.t, f.store.Create(f.t.Context(), file.Key, func(w io.Writer) error {
		_, err := object.WriteTo(w)
		return err
	}))
	return file
}

// putEven stores count batches of one record each, whose time is its offset.
func (f *fixture) putEven(format layout.Format, baseOffset int64, count, valueBytes int) layout.File {
	batches := make([]batch.Batch, count)
	for i := range batches {
		offset := baseOffset + int64(i)
		batches[i] = batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{TimestampMs: offset, Value: make([]byte, valueBytes)}})
		batches[i].SetBaseOffset(offset)
	}
	return f.put(format, baseOffset, baseOffset+int64(count), batches...)
}

// record is what the model knows of one.
type record struct {
	offset, ms int64
	value      []byte
}

func (r record) equal(other record) bool {
	return r.offset == other.offset && r.ms == other.ms && bytes.Equal(r.value, other.value)
}

// history is a partition's files, and the records that a consumer must get from them.
type history struct {
	files       []layout.File
	records     []record
	boundaries  []int64 // of the batches as they were produced
	base, end   int64
	random      *rand.Rand
	noise       []byte
	largeValues bool
}

func newHistory(seed uint64, largeValues bool) *history {
	h := &history{base: 1000, end: 1000, random: rand.New(rand.NewPCG(seed, 0)), noise: make([]byte, 2<<20), largeValues: largeValues}
	for i := 0; i < len(h.noise); i += 64 {
		h.noise[i] = byte(h.random.Uint32())
	}
	return h
}

// grow adds a file of some batches, with gaps around and inside them.
func (h *history) grow(f *fixture, format layout.Format, count int) {
	base, batches := h.end, make([]batch.Batch, count)
	for i := range batches {
		h.end += h.gap()
		batches[i] = h.nextBatch(f.t)
	}
	h.end = max(h.end+h.gap(), base+1)
	h.files = append(h.files, f.put(format, base, h.end, batches...))
}

func (h *history) gap() int64 { return max(h.random.Int64N(40)-30, 0) }

func (h *history) nextBatch(t *testing.T) batch.Batch {
	records := make([]batch.Record, 1+h.random.IntN(6))
	for i := range records {
		size := h.random.IntN(300)
		if h.largeValues && h.random.IntN(20) == 0 {
			size = h.random.IntN(len(h.noise) / 2)
		}
		records[i] = batch.Record{TimestampMs: h.end + h.random.Int64N(200), Value: h.noise[h.random.IntN(1000):][:size]}
	}
	b := batch.Batch(batch.Append(nil, batch.NoProducer, []batch.Codec{batch.None, batch.None, batch.Snappy}[h.random.IntN(3)], records))
	b.SetBaseOffset(h.end)
	b, _, err := new(batch.Filter).Apply(b, 0, func(r *batch.Record) batch.Verdict {
		if h.random.IntN(8) == 0 {
			return batch.Drop
		}
		h.records = append(h.records, record{r.Offset, r.TimestampMs, records[r.Offset-h.end].Value})
		return batch.Keep
	})
	must(t, err)
	h.boundaries, h.end = append(h.boundaries, h.end), b.NextOffset()
	return b
}

func (h *history) between(from, to int64) []record {
	index := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(h.records, offset, func(r record, offset int64) int { return int(r.offset - offset) })
		return i
	}
	return h.records[index(from):index(to)]
}

// drawRange returns offsets that are often near each other.
func (h *history) drawRange(base, end int64) (from, to int64) {
	from = base + h.random.Int64N(end-base)
	return from, from + 1 + h.random.Int64N(min(end-from, 1<<h.random.IntN(16)))
}

func split(t *testing.T, data []byte) (batches []batch.Batch) {
	for len(data) > 0 {
		b := batch.Batch(data)
		if !b.ChecksumOK() {
			t.Fatal("a batch is not whole")
		}
		batches, data = append(batches, b[:b.Size()]), data[b.Size():]
	}
	return batches
}

// expectRecords checks that b has exactly the model's records from an offset on, and returns the offset after it.
func (h *history) expectRecords(t *testing.T, b batch.Batch, from int64) int64 {
	t.Helper()
	if b.NextOffset() <= from {
		t.Fatalf("the batch that ends at %d makes no progress from %d", b.NextOffset(), from)
	}
	want := h.between(min(from, b.BaseOffset()), b.NextOffset())
	must(t, new(batch.Reader).Each(b, func(r *batch.Record) bool {
		if len(want) == 0 || !want[0].equal(record{r.Offset, r.TimestampMs, r.Value}) {
			t.Fatalf("the record at offset %d is not the next from offset %d", r.Offset, from)
		}
		want = want[1:]
		return true
	}))
	if len(want) > 0 {
		t.Fatalf("the record at offset %d was skipped", want[0].offset)
	}
	return b.NextOffset()
}
