package cold

import (
	"bytes"
	"sync"
	"testing"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
)

// filledBytes is the size of the one value in each of putFilled's files.
const filledBytes = 2 * minSpareBytes

// putFilled stores files of one record, each of whose bytes is its offset.
func (f *fixture) putFilled(count int) []layout.File {
	files := make([]layout.File, count)
	for i := range files {
		b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{Value: bytes.Repeat([]byte{byte(i)}, filledBytes)}}))
		b.SetBaseOffset(int64(i))
		files[i] = f.put(formats[i%2], int64(i), int64(i)+1, b)
	}
	return files
}

func (f *fixture) readFilled(files []layout.File, offset int) Run {
	run, err := f.Read(f.t.Context(), files, int64(offset), int64(offset)+1, 1)
	if err != nil {
		f.t.Error(err)
	}
	return run
}

func (f *fixture) expectFilled(run Run, offset int) {
	if !batch.Batch(run.Bytes).ChecksumOK() || bytes.Count(run.Bytes, []byte{byte(offset)}) < filledBytes {
		f.t.Errorf("the run of offset %d has other bytes", offset)
	}
}

func TestMemoryIsReusedOnlyOnceItsLastHolderLetsGo(t *testing.T) {
	f := newFixture(t, 16*filledBytes)
	files := f.putFilled(60)
	first := f.readFilled(files, 0)
	shared := first.Pin.Share()
	first.Pin.Release()
	seen := map[*byte]bool{}
	for offset := 1; offset < len(files); offset++ {
		run := f.readFilled(files, offset)
		f.expectFilled(run, offset)
		seen[&run.Bytes[0]] = true
		run.Pin.Release()
	}
	f.expectFilled(first, 0)
	shared.Release()
	if len(seen) > len(files)/2 {
		t.Errorf("%d blocks went through %d buffers", len(files), len(seen))
	}
}

func TestReadersThatEvictEachOtherKeepTheirBytes(t *testing.T) {
	f := newFixture(t, 8*filledBytes)
	files := f.putFilled(16)
	var readers sync.WaitGroup
	for reader := range 8 {
		readers.Go(func() {
			for i := range 20 {
				offset := (reader + i*(1+reader%3)) % len(files)
				run := f.readFilled(files, offset)
				f.readFilled(files, (offset+7)%len(files)).Pin.Release()
				f.expectFilled(run, offset)
				run.Pin.Release()
			}
		})
	}
	readers.Wait()
}

func TestSparesAreBounded(t *testing.T) {
	s := &spares{limitBytes: 3 * minSpareBytes}
	for _, size := range []int{minSpareBytes, 2 * minSpareBytes, minSpareBytes - 1, 4 * minSpareBytes, minSpareBytes} {
		s.put(make([]byte, size))
	}
	if len(s.buffers) != 2 || s.bytes != s.limitBytes {
		t.Errorf("%d buffers of %d bytes are kept", len(s.buffers), s.bytes)
	}
	if taken := s.take(2*minSpareBytes - 100); len(taken) != 0 || cap(taken) != 2*minSpareBytes || s.bytes != minSpareBytes {
		t.Errorf("a buffer of %d bytes was taken, and %d bytes are left", cap(taken), s.bytes)
	}
}

func TestAReleasedPinCannotBeHeldAgain(t *testing.T) {
	p := newPin(nil, new(spares))
	if p.Release(); p.hold() {
		t.Error("memory that was passed on is held again")
	}
}
