package wal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
	"github.com/penstock-io/penstock/wal/vfs"
)

// The bits of FuzzRecovery's options.
const (
	cutBehindPatch = 1 << iota
	resealFrames   // the checksums of an index or a manifest vouch for the damage
	dropIndexes    // of the segments that are not compacted
)

// specimen is the files of a closed drive, whose one log has a compacted segment, a sealed one and an active one.
type specimen struct {
	names   []string // from the drive's directory
	files   map[string][]byte
	batches []batch.Batch
}

func newSpecimen(tb testing.TB) *specimen {
	s := startOn(tb, newCrashFS(tb))
	p := s.create(0, Limits{})
	for offset := range 72 {
		p.put(offset / 2)
	}
	p.roll()
	s.pass(time.Second)
	must(tb, p.compact())
	p.add(5, 9000)
	p.roll()
	for range 3 {
		s.pass(time.Second)
		p.add(1, 30)
	}
	p.commit()

	c := &specimen{names: []string{"manifest-0", "manifest-1"}, files: map[string][]byte{}}
	view := p.View(noLimit)
	must(tb, view.Scan(0, func(b batch.Batch) error {
		c.batches = append(c.batches, slices.Clone(b))
		return nil
	}))
	view.Close()
	must(tb, s.close())
	for _, path := range s.files("") {
		c.names = append(c.names, filepath.Join(segmentDirName, filepath.Base(path)))
	}
	for _, name := range c.names {
		data, err := os.ReadFile(filepath.Join(walPath(s.root), name))
		must(tb, err)
		c.files[name] = data
	}
	return c
}

// FuzzRecovery damages one file of a drive. The log must then be whole or reported as corrupt. Where a checksum vouches
// for a lie the log may be short, but still never gives a batch that it was not given.
func FuzzRecovery(f *testing.F) {
	c := newSpecimen(f)
	for file := range uint8(len(c.names)) {
		f.Add(file, uint8(0), uint16(7), []byte{0x55})
		f.Add(file, uint8(cutBehindPatch|dropIndexes), uint16(100), []byte{})
		f.Add(file, uint8(resealFrames), uint16(24), []byte{1})
		f.Add(file, uint8(resealFrames), uint16(62), []byte{1}) // marks without end
	}
	f.Fuzz(func(t *testing.T, file, options uint8, at uint16, patch []byte) {
		name := c.names[int(file)%len(c.names)]
		isManifest := strings.HasPrefix(name, "manifest")
		damaged := fuzztest.Patch(c.files[name], at, patch)
		if options&cutBehindPatch != 0 {
			damaged = damaged[:int(at)%(len(c.files[name])+1)+len(patch)]
		}
		lies := options&resealFrames != 0 && (isManifest || filepath.Ext(name) == indexSuffix)
		if lies {
			sealFrames(damaged)
		}
		if isManifest && lies { // it can name any log and journal, so only its decoding has a right answer
			checkCatalog(t, damaged)
			return
		}
		drive, err := OpenDrive(unsyncedFS{vfs.OS}, c.layOut(t, name, damaged, options), testCluster, quiet)
		must(t, err)
		defer drive.Close()
		fuzztest.Within(t, 0, func() { err = c.recover(t, drive, lies) })
		switch spare := isManifest || filepath.Ext(name) == marksSuffix; {
		case err == nil, lies && errors.Is(err, ErrNewerFormat):
		case !errors.Is(err, ErrCorrupt), spare, bytes.Equal(damaged, c.files[name]):
			t.Fatalf("with %s damaged: %v", name, err)
		}
	})
}

func TestAnIndexThatCannotDescribeItsSegmentIsRebuilt(t *testing.T) {
	const sizeAt, marksBytesAt, firstEntryAt = 24, 56, 80
	c := newSpecimen(t)
	for _, name := range c.names {
		if filepath.Ext(name) != indexSuffix {
			continue
		}
		for at, patch := range map[uint16][]byte{
			sizeAt: make([]byte, 8), sizeAt + 7: {0x80}, marksBytesAt + 7: {0x80}, firstEntryAt: {9}, firstEntryAt + 4: {9},
		} {
			index := fuzztest.Patch(c.files[name], at, patch)
			sealFrames(index)
			drive, err := OpenDrive(unsyncedFS{vfs.OS}, c.layOut(t, name, index, 0), testCluster, quiet)
			must(t, err)
			if err := errors.Join(c.recover(t, drive, false), drive.Close()); err != nil {
				t.Errorf("with %x at byte %d of %s: %v", patch, at, name, err)
			}
		}
	}
}

func sealFrames(data []byte) {
	for len(data) >= frameHeaderBytes {
		end := frameHeaderBytes + int(le.Uint32(data[12:]))
		if end > len(data) {
			return
		}
		le.PutUint32(data, crc32.Checksum(data[4:end], castagnoli))
		data = data[end:]
	}
}

func checkCatalog(t *testing.T, data []byte) {
	var c catalog
	var err error
	fuzztest.Within(t, 256*len(data), func() { c, err = decodeCatalog(data) })
	if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrNewerFormat) {
		return
	}
	if again, againErr := decodeCatalog(c.encode()); err != nil || againErr != nil || !reflect.DeepEqual(again, c) {
		t.Fatalf("%+v (%v) is read back as %+v (%v)", c, err, again, againErr)
	}
}

// layOut writes the files to a new directory, with one of them replaced.
func (c *specimen) layOut(t *testing.T, replaced string, replacement []byte, options uint8) string {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, segmentDirName), 0o700))
	for name, data := range c.files {
		if name == replaced {
			data = replacement
		} else if parsed, _ := parseSegmentName(filepath.Base(name)); options&dropIndexes != 0 && filepath.Ext(name) == indexSuffix && !parsed.key.compacted() {
			continue
		}
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

// wary is a digest that refuses a snapshot of the wrong size, as a real State does.
type wary struct{ digest }

func (w *wary) Restore(snapshot []byte) error {
	if len(snapshot) != len(w.Snapshot(nil)) {
		return ErrCorrupt
	}
	return w.digest.Restore(snapshot)
}

// recover opens the log and reads it from several offsets. It returns the first error, and fails at a wrong answer.
func (c *specimen) recover(t *testing.T, drive *Drive, mayBeShort bool) error {
	log, err := drive.OpenLog(testID(0), new(wary))
	if err != nil {
		return err
	}
	view := log.View(noLimit)
	defer view.Close()
	for _, from := range []int{0, 20, 35, len(c.batches) - 4, len(c.batches) - 1} {
		want := c.batches[from:]
		err := view.ScanIngested(want[0].BaseOffset(), func(b batch.Batch, _ int64) error {
			at := slices.IndexFunc(want, func(w batch.Batch) bool { return sameButForEpoch(b, w) })
			if at < 0 || at > 0 && !mayBeShort {
				t.Fatalf("the batch %x comes with %d still due", b[:batch.HeaderSize], len(want))
			}
			want = want[at+1:]
			return nil
		})
		if err != nil {
			return err
		}
		if len(want) > 0 && !mayBeShort {
			t.Fatalf("the log ends before the offset %d, and no damage is reported", want[0].BaseOffset())
		}
	}
	_, _, err = view.MaxTime()
	return err
}

// sameButForEpoch leaves out the one field of a batch that nothing vouches for.
func sameButForEpoch(got, want batch.Batch) bool {
	const epochAt, magicAt = 12, 16
	return bytes.Equal(got[:epochAt], want[:epochAt]) && bytes.Equal(got[magicAt:], want[magicAt:])
}

// unsyncedFS is the real file system without the wait for the disk.
type unsyncedFS struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (fs unsyncedFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := fs.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func (unsyncedFS) SyncDir(string) error         { return nil }
func (unsyncedFile) Sync() error                { return nil }
func (unsyncedFile) SyncRange(_, _ int64) error { return nil }
