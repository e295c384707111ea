package fuzz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// damage is a bit that was flipped in a file.
type damage struct {
	bit             // its path is relative to the disk's root
	contents []byte // the file's, afterwards
}

const segmentFiles = "wal/segments/*.log"

// walFiles match segments, their indexes and marks, journals and manifests.
var walFiles = []string{segmentFiles, segmentFiles, "wal/segments/*", "wal/journal-*", "wal/manifest-*"}

// decay flips a bit in one of the files that match a pattern, if it has any to flip.
func (l *life) decay(pattern string) error {
	d, err := flipSomeBit(l.disk, pattern, l.random)
	if errors.Is(err, fs.ErrNotExist) { // retention was quicker
		return nil
	}
	if l.damage = d; d != nil {
		l.note("flip", d.bit)
	}
	return err
}

func flipSomeBit(disk *crashfs.FS, pattern string, random *rand.Rand) (*damage, error) {
	paths, err := fs.Glob(os.DirFS(disk.Root()), pattern)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	path := paths[random.IntN(len(paths))]
	contents, err := os.ReadFile(filepath.Join(disk.Root(), path))
	if err != nil {
		return nil, err
	}
	targets := partsOf(path, contents)
	if len(targets) == 0 {
		return nil, nil
	}
	// The last part is the most like a torn write, and checksums cover the first bytes the least.
	target := targets[min(random.IntN(len(targets)*3/2+1), len(targets)-1)]
	target.length = min(target.length, []int{leaderEpochAt, batch.HeaderSize, target.length}[random.IntN(3)])
	d := &damage{bit{path, int64(target.start + random.IntN(target.length)), 1 << random.IntN(8)}, contents}
	contents[d.position] ^= d.mask
	// Otherwise the damage is in memory without the broker having read it, as after the kernel's read-ahead.
	if random.IntN(3) == 0 {
		err = disk.Evict(disk.Root())
	}
	return d, errors.Join(err, d.flipOn(disk))
}

func (d *damage) flipOn(disk *crashfs.FS) error {
	return disk.Flip(filepath.Join(disk.Root(), d.path), d.position, d.mask)
}

func isSegment(path string) bool { return filepath.Ext(path) == ".log" }
func isJournal(path string) bool { return strings.HasPrefix(filepath.Base(path), "journal-") }

type filePart struct{ start, length int }

// partsOf splits a file into its batches or groups. It leaves out a journal's last
// group, where damage cannot be told from a torn write.
func partsOf(path string, contents []byte) (parts []filePart) {
	switch used := len(bytes.TrimRight(contents, "\x00")); {
	case used == 0:
	case isSegment(path):
		for at := 0; at+batch.HeaderSize <= len(contents); {
			size := batch.Batch(contents[at:]).Size()
			if size < batch.HeaderSize || at+size > len(contents) {
				break
			}
			parts, at = append(parts, filePart{at, size}), at+size
		}
	case isJournal(path):
		const identityBytes, sequenceAt, lengthAt, headerBytes = 16, 16, 24, 36
		for at, le := 0, binary.LittleEndian; ; {
			length := headerBytes + int(le.Uint32(contents[at+lengthAt:]))
			next := at + (length+vfs.BlockBytes-1)&^(vfs.BlockBytes-1)
			if next >= used || !bytes.HasPrefix(contents[next:], contents[:identityBytes]) ||
				le.Uint64(contents[next+sequenceAt:]) != le.Uint64(contents[at+sequenceAt:])+1 {
				break
			}
			parts, at = append(parts, filePart{at, length}), next
		}
	default:
		parts = []filePart{{0, used}}
	}
	return parts
}

// undo puts the bit back, unless the broker has mended or dropped it. Nothing may have
// been cut because of it, so from then on every promise holds again.
func (d *damage) undo(disk *crashfs.FS) error {
	if d == nil {
		return nil
	}
	now, err := os.ReadFile(filepath.Join(disk.Root(), d.path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Other parts of a segment or a journal may have changed. Any other file that has was written anew.
	remains := bytes.Equal(now, d.contents) ||
		(isSegment(d.path) || isJournal(d.path)) && d.position < int64(len(now)) && now[d.position] == d.contents[d.position]
	if err != nil || !remains {
		return err
	}
	return d.flipOn(disk)
}
