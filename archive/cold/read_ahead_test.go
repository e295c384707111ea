package cold

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-io/penstock/archive/layout"
)

const (
	latency = 20 * time.Millisecond
	// fetchWait is how long a Fetch waits for a cold partition.
	fetchWait = 300 * time.Millisecond
)

// withSlowStore runs a test in a bubble, whose clock moves only while everything waits. Each read takes latency.
func withSlowStore(t *testing.T, cacheBytes int64, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, cacheBytes)
		f.store.setGate(slow)
		test(t, f)
	})
}

func slow(context.Context, string) error {
	time.Sleep(latency)
	return nil
}

// fetch reads as a shard does, and returns how long that took.
func (f *fixture) fetch(offset int64, maxBytes int, files ...layout.File) (Run, time.Duration, error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), fetchWait)
	defer cancel()
	start := time.Now()
	run, err := f.Read(ctx, files, offset, files[len(files)-1].EndOffset, maxBytes)
	return run, time.Since(start), err
}

// consume reads all of files, with a pause after each fetch.
func (f *fixture) consume(maxBytes int, pause time.Duration, files ...layout.File) {
	for offset := files[0].BaseOffset; offset < files[len(files)-1].EndOffset; time.Sleep(pause) {
		switch run, _, err := f.fetch(offset, maxBytes, files...); {
		case err == nil:
			offset = run.NextOffset
			run.Pin.Release()
		case !errors.Is(err, ErrLoading):
			f.t.Error(err)
			return
		}
	}
}

func (f *fixture) expectReads(want int64) {
	f.t.Helper()
	time.Sleep(2 * latency)
	if got := f.store.reads.Load(); got != want {
		f.t.Errorf("the store was read %d times, want %d", got, want)
	}
}

// quarterBlock is the size of a value of which four fill a block of an exported segment.
const quarterBlock = 1<<20 - 100

func TestAConsumerReadsAheadInParallel(t *testing.T) {
	withSlowStore(t, 256<<20, func(t *testing.T, f *fixture) {
		const blocks = 24
		file, start := f.putEven(layout.Flat, 0, 4*blocks, quarterBlock), time.Now()
		if f.consume(1<<20, 0, file); time.Since(start) > 6*latency {
			t.Errorf("%d blocks took %v", blocks, time.Since(start))
		}
		f.expectReads(1 + blocks)
	})
}

func TestAConsumerReadsAheadAcrossFiles(t *testing.T) {
	withSlowStore(t, 256<<20, func(t *testing.T, f *fixture) {
		files := make([]layout.File, 60)
		for i := range files {
			files[i] = f.putEven(formats[i%2], int64(10*i), 10, 100)
		}
		start := time.Now()
		if f.consume(1<<20, 0, files...); time.Since(start) > 20*latency {
			t.Errorf("%d footers and blocks took %v", 2*len(files), time.Since(start))
		}
		f.expectReads(2 * int64(len(files)))
	})
}

func TestTryReadStartsLoadsAndNeverWaits(t *testing.T) {
	withSlowStore(t, 16<<20, func(t *testing.T, f *fixture) {
		files := f.putFiles(1)
		for _, want := range []error{ErrLoading, ErrLoading, nil} { // the footer, the block, a hit
			start := time.Now()
			if run, err := f.TryRead(files, 0, 10, 1<<20); !errors.Is(err, want) || time.Since(start) > 0 || (err == nil) != (run.NextOffset == 10) {
				t.Fatalf("got offsets up to %d and %v after %v, want %v", run.NextOffset, err, time.Since(start), want)
			}
			time.Sleep(2 * latency)
		}
		f.expectReads(2)
	})
}

func TestASeekLoadsOneBlock(t *testing.T) {
	withSlowStore(t, 256<<20, func(t *testing.T, f *fixture) {
		files := []layout.File{f.putEven(layout.Flat, 0, 4, 10), f.putEven(layout.Flat, 4, 16, quarterBlock), f.putEven(layout.Flat, 20, 4, 10)}
		found, _, err := f.FindTime(t.Context(), files, 0, 24, 9)
		must(t, err)
		for offset := found.Offset; offset < 12; offset++ {
			_, _, err = f.fetch(offset, 1, files...)
			must(t, err)
		}
		f.expectReads(2)
		_, _, err = f.MaxTime(t.Context(), files, 0, 24)
		must(t, err)
		f.expectReads(4)
	})
}

// copyFor gives a partition files of its own with the same bytes.
func (f *fixture) copyFor(partition int, originals ...layout.File) []layout.File {
	files := slices.Clone(originals)
	for i, original := range originals {
		files[i].Key = fmt.Sprint(original.Key, "-", partition)
		must(f.t, os.Link(f.path(original), f.path(files[i])))
	}
	return files
}

func TestHundredsOfPartitionsLoadEachBlockOnce(t *testing.T) {
	const partitions, filesEach, blockBytes = 300, 2, 512 << 10
	withSlowStore(t, 50*blockBytes, func(_ *testing.T, f *fixture) {
		var originals []layout.File
		for i := range int64(filesEach) {
			originals = append(originals, f.putEven(layout.Flat, 8*i, 8, blockBytes/8))
		}
		var consumers sync.WaitGroup
		for partition := range partitions {
			files := f.copyFor(partition, originals...)
			consumers.Go(func() { f.consume(blockBytes/4, 50*time.Millisecond, files...) })
		}
		consumers.Wait()
		f.expectReads(2 * partitions * filesEach)
	})
}
