package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
)

func describe(file []byte) error {
	_, err := Describe(bytes.NewReader(file), int64(len(file)))
	return err
}

func TestAnyDamageToTheFooterIsFound(t *testing.T) {
	file := write(t, oddOptions, oddBatches()...)
	d, _ := open(t, file)
	footerAt := len(file) - int(d.File.FooterSize)
	for at := footerAt; at < len(file); at++ {
		for _, flip := range []byte{0x01, 0x80} {
			file[at] ^= flip
			_, parseErr := ParseFooter(file[footerAt:])
			if err := describe(file); !errors.Is(err, layout.ErrDamaged) || !errors.Is(parseErr, layout.ErrDamaged) {
				t.Fatalf("with byte %d changed: %v and %v", at, err, parseErr)
			}
			file[at] ^= flip
		}
	}
}

func TestCutAndForeignFilesAreDamaged(t *testing.T) {
	file := write(t, oddOptions, oddBatches()...)
	d, _ := open(t, file)
	footerAt, metadataSize := len(file)-int(d.File.FooterSize), binary.LittleEndian.Uint32(file[len(file)-tailSize:])
	cases := [][]byte{
		slices.Concat(file[:footerAt], file[len(file)-tailSize-int(metadataSize):]), // valid Parquet, without the index
		[]byte("PAR1\xff\xff\xff\xffPAR1"),
	}
	for size := range file {
		cases = append(cases, file[:size], file[size+1:])
	}
	for i, foreign := range cases {
		if err := describe(foreign); !errors.Is(err, layout.ErrDamaged) {
			t.Fatalf("case %d: %v", i, err)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, err := ParseFooter(frameFooter([]byte("new entries"), formatVersion+1, []byte("new metadata")))
	if !errors.Is(err, ErrNewerFormat) || errors.Is(err, layout.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

type brokenStore struct{}

func (brokenStore) ReadAt([]byte, int64) (int, error) { return 0, io.ErrClosedPipe }
func (brokenStore) Write([]byte) (int, error)         { return 0, io.ErrClosedPipe }

func TestAFailedReadIsNotDamage(t *testing.T) {
	if _, err := Describe(brokenStore{}, 1000); !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, layout.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

// Only the checksum can tell that a value has changed, so a block that skips it may still decode.
func TestPatchedBlocksDecodeOrAreDamaged(t *testing.T) {
	file := write(t, oddOptions, oddBatches()...)
	_, footer := open(t, file)
	intact := storedBlock(file, footer.Blocks()[0])
	for _, patch := range [][]byte{{0}, {1}, {2}, {0x41}, {0x7f}, {0xff}, {0xfe, 0xff, 0xff, 0xff, 0x07}} {
		fuzztest.Within(t, 48<<20, func() {
			for at := range intact {
				stored := slices.Clone(intact)
				copy(stored[at:], patch)
				if _, err := footer.Batches(0, stored); err != nil && !errors.Is(err, layout.ErrDamaged) {
					t.Fatalf("with %x at %d: %v", patch, at, err)
				}
			}
		})
	}
}
