package cold

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-io/penstock/archive/layout"
)

// putPieces stores a Parquet file in which each offset is a page, two are a piece, and sixteen a block.
func (f *fixture) putPieces(baseOffset int64, pieces int) layout.File {
	return f.putEven(layout.Parquet, baseOffset, 2*pieces, 512<<10)
}

func TestParquetIsCachedAsItIsStored(t *testing.T) {
	const partitions = 12 // with 96 MiB of batches
	withSlowStore(t, 16<<20, func(_ *testing.T, f *fixture) {
		original := f.putPieces(0, 8)
		var all []layout.File
		for partition := range partitions {
			all = append(all, f.copyFor(partition, original)...)
		}
		for range 2 {
			var consumers sync.WaitGroup
			for _, file := range all {
				consumers.Go(func() { f.consume(1<<20, time.Millisecond, file) })
			}
			consumers.Wait()
			f.expectReads(2 * partitions)
		}
	})
}

func TestPiecesAreRebuiltAheadOfTheirConsumer(t *testing.T) {
	withSlowStore(t, 256<<20, func(t *testing.T, f *fixture) {
		files := []layout.File{f.putPieces(0, 12), f.putPieces(24, 4)}
		run, _, err := f.fetch(0, 2<<20, files...)
		for ; err == nil && run.NextOffset < 32; time.Sleep(2 * latency) {
			run.Pin.Release()
			synctest.Wait()
			run, err = f.TryRead(files, run.NextOffset, 32, 2<<20)
		}
		must(t, err)
		if kept := f.caches.Load().pieces.Bytes(); kept > (keptPieces+1)<<20 {
			t.Errorf("%d bytes of batches stay", kept)
		}
	})
}

func TestACachedBlockIsRebuiltWhileTheStoreFails(t *testing.T) {
	withSlowStore(t, 64<<20, func(t *testing.T, f *fixture) {
		cached, other := f.putPieces(0, 8), f.putFiles(1)[0]
		_, _, err := f.fetch(0, 1, cached)
		must(t, err)
		f.store.setGate(func(context.Context, string) error { return errDown })
		f.expect(other, errDown, 0)
		f.consume(1<<20, 0, cached)
	})
}

func TestAPieceThatCannotBeRebuiltIsDamage(t *testing.T) {
	withSlowStore(t, 64<<20, func(t *testing.T, f *fixture) {
		file := f.putPieces(0, 8)
		_, _, err := f.fetch(0, 1, file)
		must(t, err)
		b, _ := f.caches.Load().blocks.Lookup(part{file.Key, 0})
		b.pieces[5].EndOffset-- // as a faulty writer could have it, under a checksum that matches
		for range 2 {
			if _, _, err := f.fetch(10, 1, file); !errors.Is(err, layout.ErrDamaged) {
				t.Errorf("got %v", err)
			}
		}
		if logged, counted := f.log.count("key="+file.Key), f.metric("damaged_total"); logged != 1 || counted != 1 {
			t.Errorf("the damage was logged %d times and counted %v times", logged, counted)
		}
	})
}
