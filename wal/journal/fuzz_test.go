package journal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/fuzz/fuzztest"
	"github.com/penstock-io/penstock/wal/vfs"
)

// image is a file system with one file, which can only be read.
type image struct {
	vfs.FS
	data []byte
}

type imageFile struct {
	vfs.File
	reader *bytes.Reader
}

func (i image) Open(string, vfs.Mode) (vfs.File, error) {
	return imageFile{reader: bytes.NewReader(i.data)}, nil
}

func (f imageFile) ReadAt(p []byte, at int64) (int, error) { return f.reader.ReadAt(p, at) }
func (imageFile) Close() error                             { return nil }

func appendEntry(dst []byte, e Entry) []byte {
	encoded := make([]byte, EntryHeaderBytes+len(e.Data)+len(e.Marks))
	gap, _ := e.Put(encoded, len(e.Data))
	copy(gap, e.Data)
	return append(dst, encoded...)
}

// FuzzReplay replays three groups, of which the second has any payload, after any bytes were written over the file.
// With reseal, the headers' checksums vouch for that damage.
func FuzzReplay(f *testing.F) {
	first := appendEntry(nil, Entry{Log: 1, NextOffset: 3, Data: bytes.Repeat([]byte("data"), 1500), Marks: []byte("marks")})
	last := appendEntry(appendEntry(nil, Entry{Log: 2, Segment: 7, NextOffset: 9}), Entry{Log: 1, Position: 6000, Data: []byte("more")})
	for _, at := range []uint16{0, 4, 16, 24, 5000, 2*vfs.BlockBytes + 16, 2*vfs.BlockBytes + 50, 3 * vfs.BlockBytes, 3*vfs.BlockBytes + 50} {
		f.Add(last, at, []byte{0xff}, false)
		f.Add(last, at, []byte{6}, true)
	}
	f.Add(last, uint16(0), []byte{}, false)
	f.Add(last[:45], uint16(0), []byte{}, false)

	stream := Stream{ID: 0x5eed_1234_5678_9abc, Floor: 5}
	f.Fuzz(func(t *testing.T, payload []byte, at uint16, patch []byte, reseal bool) {
		payloads := [][]byte{first, payload, last}
		var intact []byte
		var starts []int
		for i, p := range payloads {
			group := slices.Grow(append(make([]byte, groupHeaderBytes), p...), vfs.BlockBytes)
			starts, intact = append(starts, len(intact)), append(intact, sealGroup(group, stream.ID, stream.Floor+uint64(i))...)
		}
		file := fuzztest.Patch(intact, at, patch)
		for _, start := range starts {
			if reseal {
				le.PutUint32(file[start+32:], crc32.Checksum(file[start:start+32], castagnoli))
			}
		}

		var replayed []byte
		var err error
		fuzztest.Within(t, 16*len(file), func() {
			err = Replay(image{data: file}, "", 1, []Stream{stream}, func(e Entry) error {
				replayed = appendEntry(replayed, e)
				return nil
			})
		})
		switch {
		case err != nil && !errors.Is(err, ErrCorrupt) && (!reseal || !errors.Is(err, ErrNewerFormat)):
			t.Fatalf("damage gives %v", err)
		case err != nil && bytes.Equal(file, intact) && bytes.Equal(payload, last):
			t.Fatalf("an intact journal gives %v", err)
		case err != nil || reseal && !bytes.Equal(file, intact):
			return
		}
		// Only whole groups are replayed, in order. An intact header proves that the groups before it were durable.
		required := 0
		for i, start := range starts {
			if header := start + groupHeaderBytes; bytes.Equal(file[start:header], intact[start:header]) {
				if required = i; bytes.HasPrefix(file[header:], payloads[i]) {
					required++
				}
			}
		}
		if !bytes.Equal(replayed, slices.Concat(payloads[:required]...)) {
			t.Fatalf("the %d bytes that were replayed are not the first %d groups", len(replayed), required)
		}
	})
}
