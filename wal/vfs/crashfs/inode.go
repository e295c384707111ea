package crashfs

import (
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	sectorBytes = 512
	pageBytes   = vfs.BlockBytes
)

// content is the bytes of one page. It is never changed once it is recorded.
type content [pageBytes]byte

var (
	zeros     = new(content)
	untouched = settled(zeros)
)

type page struct {
	history[*content]
	// dropped is set when a sync fails. As on Linux, the page then passes for
	// clean, and later syncs skip it until it is written again.
	dropped bool
	cold    bool
}

// An inode is the record of one file. Pages beyond the slice have only ever held
// zeros, so large reserved files cost nothing.
type inode struct {
	size     history[int64]
	pages    []page
	mappings []*mapping
}

func newInode() *inode { return &inode{size: settled[int64](0)} }

// span returns the recorded pages that overlap a range of bytes.
func (n *inode) span(start, end int64) []page {
	end = min(end, int64(len(n.pages))*pageBytes)
	if start >= end {
		return nil
	}
	return n.pages[start/pageBytes : (end+pageBytes-1)/pageBytes]
}

// observeStores records the stores made through mappings, which no call announces.
func (n *inode) observeStores(start, end int64, at tick) error {
	if len(n.mappings) == 0 {
		return nil
	}
	return n.observe(n.mappings[0].file.backing, start, end, at)
}

// observe records the real file's size, and the pages that overlap a range.
func (n *inode) observe(backing vfs.File, start, end int64, at tick) error {
	size, err := backing.Size()
	if err != nil {
		return err
	}
	if size != n.size.current() {
		n.size = n.size.with(at, size)
	}
	for position := start &^ (pageBytes - 1); position < end; {
		data, hole, err := nextExtent(backing, position)
		if err != nil {
			return err
		}
		emptied := n.span(position, min(data, end))
		for i := range emptied {
			emptied[i].set(zeros, at)
		}
		if err := n.observeData(backing, data, min(hole, end), at); err != nil {
			return err
		}
		position = hole
	}
	return nil
}

// nextExtent finds the next whole pages that are not a hole. If there are none,
// both results are beyond any file.
func nextExtent(backing vfs.File, position int64) (start, end int64, err error) {
	start, err = unix.Seek(backing.FD(), position, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return math.MaxInt64, math.MaxInt64, nil
	}
	if err == nil {
		end, err = unix.Seek(backing.FD(), start, unix.SEEK_HOLE)
	}
	return start &^ (pageBytes - 1), wholePages(end), err
}

var readBuffers = sync.Pool{New: func() any { return new([64 * pageBytes]byte) }}

func (n *inode) observeData(backing vfs.File, start, end int64, at tick) error {
	buffer := readBuffers.Get().(*[64 * pageBytes]byte)
	defer readBuffers.Put(buffer)
	for start < end {
		pages := buffer[:min(int64(len(buffer)), wholePages(end)-start)]
		count, err := backing.ReadAt(pages, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		clear(pages[count:])
		for data := range slices.Chunk(pages, pageBytes) {
			n.setPage(int(start/pageBytes), (*content)(data), at)
			start += pageBytes
		}
	}
	return nil
}

func (n *inode) setPage(index int, now *content, at tick) {
	if index >= len(n.pages) && *now == *zeros {
		return
	}
	n.extendTo(index)
	n.pages[index].set(now, at)
}

func (n *inode) extendTo(index int) {
	for index >= len(n.pages) {
		n.pages = append(n.pages, page{history: untouched})
	}
}

// set records a copy of what the page holds now, if that is a change.
func (p *page) set(now *content, at tick) {
	if *p.current() != *now {
		*p = page{history: p.with(at, new(*now))}
	}
}

func wholePages(bytes int64) int64 { return (bytes + pageBytes - 1) &^ (pageBytes - 1) }

// settle makes durable the size and a range of bytes, as they were at a tick.
func (n *inode) settle(start, end int64, at tick) {
	n.size = n.size.settle(at)
	cutOff := wholePages(n.size[0].value)
	for _, pages := range [][]page{n.span(start, end), n.span(cutOff, math.MaxInt64)} {
		for i := range pages {
			if !pages[i].dropped {
				pages[i].history = pages[i].settle(at)
			}
		}
	}
}

func (n *inode) setDropped(start, end int64, dropped bool) {
	pages := n.span(start, end)
	for i := range pages {
		pages[i].dropped = dropped && len(pages[i].history) > 1
	}
}

func (n *inode) setCold(start, end int64, cold bool) {
	pages := n.span(start, end)
	for i := range pages {
		pages[i].cold = cold
	}
}
