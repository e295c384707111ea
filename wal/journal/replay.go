package journal

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/penstock-io/penstock/wal/vfs"
)

var (
	// ErrCorrupt means that a group which was once durable is damaged or gone.
	ErrCorrupt = errors.New("journal is damaged before its last group")
	// ErrNewerFormat means that a later version of the broker wrote a group.
	ErrNewerFormat = errors.New("journal has a newer format")
)

// progress is what has been found of one stream.
type progress struct {
	floor, end uint64 // the groups from floor up to end must all be there
	found      uint64
}

type replay struct {
	streams map[uint64]*progress
	apply   func(Entry, Place) error
	reader  *bufio.Reader
	at      Place // where the reader is
	skipped Place // the first block since the last intact group, if that is not at
	broken  []Place
	missing error // of a file
}

// Place is a byte of a journal file.
type Place struct {
	Path     string
	Position int64
}

// maxBroken bounds the places that Locate returns.
const maxBroken = 100

type liveFile struct {
	vfs.File
	path  string
	first groupHeader // zero if unreadable
}

// Replay calls apply with the entries of every group of streams that is not
// retired. An entry's bytes are valid only during the call. A torn last group
// is ignored: nobody was told that it was durable.
// With ErrCorrupt it has still applied the groups that are intact.
func Replay(fs vfs.FS, dir string, files int, streams []Stream, apply func(Entry) error) error {
	_, err := Locate(fs, dir, files, streams, func(e Entry, _ Place) error { return apply(e) })
	return err
}

// Locate is Replay that also says where each entry's data lies, with its marks behind it, and where groups are torn
// or damaged.
func Locate(fs vfs.FS, dir string, files int, streams []Stream, apply func(Entry, Place) error) (broken []Place, err error) {
	if len(streams) == 0 {
		return nil, nil
	}
	r := replay{streams: map[uint64]*progress{}, apply: apply, reader: bufio.NewReaderSize(nil, 2*maxGroupBytes)}
	err = r.run(fs, dir, files, streams)
	return r.broken, err
}

func (r *replay) run(fs vfs.FS, dir string, files int, streams []Stream) (err error) {
	for _, stream := range streams {
		r.streams[stream.ID] = &progress{floor: stream.Floor, end: stream.Floor}
	}
	var live []liveFile
	defer func() {
		for _, f := range live {
			err = errors.Join(err, f.Close())
		}
	}()
	for number := range files {
		if live, err = r.appendIfLive(live, fs, filePath(dir, number)); err != nil {
			return err
		}
	}
	// Any order would be correct. This one lets apply merge neighbouring writes.
	slices.SortFunc(live, func(a, b liveFile) int { return cmp.Compare(a.first.sequence, b.first.sequence) })
	for _, f := range live {
		if err := r.file(f); err != nil {
			return fmt.Errorf("replaying %s: %w", f.path, err)
		}
	}
	for _, p := range r.streams {
		if p.found != p.end-p.floor {
			return fmt.Errorf("%w: %s has %d of groups %d to %d", ErrCorrupt, dir, p.found, p.floor, p.end-1)
		}
	}
	return r.missing
}

// appendIfLive leaves out a file that starts with a retired group. Reuse
// overwrites that group first, so nothing behind it can be live.
func (r *replay) appendIfLive(live []liveFile, fs vfs.FS, path string) ([]liveFile, error) {
	f, err := fs.Open(path, vfs.Existing)
	if errors.Is(err, os.ErrNotExist) {
		r.missing = fmt.Errorf("%w: %w", ErrCorrupt, err)
		return live, nil
	} else if err != nil {
		return live, err
	}
	block := make([]byte, groupHeaderBytes)
	if _, err := f.ReadAt(block, 0); err != nil && !errors.Is(err, io.EOF) {
		return live, errors.Join(err, f.Close())
	}
	first, ok := parseGroupHeader(block)
	if ok && !r.isLive(first) {
		return live, f.Close()
	}
	return append(live, liveFile{File: f, path: path, first: first}), nil
}

func (r *replay) isLive(h groupHeader) bool {
	p := r.streams[h.stream]
	return p != nil && h.sequence >= p.floor
}

// file looks at every block, so that it finds the groups behind a damaged one.
func (r *replay) file(f liveFile) error {
	r.at, r.skipped = Place{Path: f.path}, Place{Path: f.path}
	r.reader.Reset(io.NewSectionReader(f, 0, maxFileBytes))
	for {
		consumed, err := r.group()
		if err == nil {
			_, err = r.reader.Discard(consumed)
			r.at.Position += int64(consumed)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// group applies the group at the reader's position, if there is a live one.
func (r *replay) group() (consumedBytes int, err error) {
	block, err := r.reader.Peek(groupHeaderBytes)
	if err != nil {
		return 0, err
	}
	header, ok := parseGroupHeader(block)
	if !ok || !r.isLive(header) {
		return vfs.BlockBytes, nil
	}
	if header.version > formatVersion {
		return 0, ErrNewerFormat
	}
	// Even a torn group proves that the one before it was durable.
	p := r.streams[header.stream]
	p.end = max(p.end, header.sequence)
	group, err := r.reader.Peek(min(groupHeaderBytes+header.payloadBytes, maxGroupBytes))
	if err != nil {
		return 0, err
	}
	payload := group[groupHeaderBytes:]
	intact := crc32.Checksum(payload, castagnoli) == header.payloadCRC
	if (!intact || r.skipped != r.at) && len(r.broken) < maxBroken && !slices.Contains(r.broken, r.skipped) {
		r.broken = append(r.broken, r.skipped)
	}
	if !intact {
		return vfs.BlockBytes, nil
	}
	r.skipped.Position = r.at.Position + int64(wholeBlocks(len(group)))
	p.end = max(p.end, header.sequence+1)
	p.found++
	for len(payload) > 0 {
		var entry Entry
		data := Place{r.at.Path, r.at.Position + int64(len(group)-len(payload)+EntryHeaderBytes)}
		if entry, payload, ok = cutEntry(payload); !ok {
			return 0, fmt.Errorf("%w: group %d has a malformed entry", ErrCorrupt, header.sequence)
		}
		if err := r.apply(entry, data); err != nil {
			return 0, err
		}
	}
	return wholeBlocks(len(group)), nil
}
