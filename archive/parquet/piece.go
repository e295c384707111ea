package parquet

import (
	"fmt"
	"unsafe"

	"github.com/penstock-io/penstock/core/batch"
)

// recordLeaves are the columns from which batches are rebuilt.
var recordLeaves = [...]int{keyLeaf, valueLeaf, headerKeyLeaf, headerValueLeaf, offsetLeaf, eventTimeLeaf, batchStartLeaf}

// piecePages is how many pages of each column make a piece: about the 1 MiB that clients fetch of a partition.
const piecePages = 2

// Piece is a run of a block's rows that can be rebuilt without the others. It points into the stored block, and is safe
// for concurrent use.
type Piece struct {
	// A block's pieces cover its offsets without a gap.
	BaseOffset, EndOffset int64
	// BatchesSize estimates what AppendBatches adds. It is usually a few bytes a record too high.
	BatchesSize int64

	pages []pageSet
	rows  int64
	start rowState
}

// pageSet is a page of each column in recordLeaves, all of the same rows.
type pageSet [leafCount]storedPage

// Pieces divides a block, whose checksum the caller has verified, into at least one piece. It reads little more than
// the pages' headers.
func (f *Footer) Pieces(block int, stored []byte) ([]Piece, error) {
	b, contents := &f.blocks[block], &f.contents[block]
	if int64(len(stored)) != b.Size {
		return nil, damaged("block %d has %d bytes instead of %d", block, len(stored), b.Size)
	}
	pieces, err := contents.divide(stored, b.BaseOffset, b.EndOffset)
	if err != nil {
		return nil, fmt.Errorf("block %d: %w", block, err)
	}
	contents.estimate(pieces)
	return pieces, nil
}

// PiecesBytes is the memory that a block's pieces take beside the block.
func PiecesBytes(pieces []Piece) int64 {
	const each = unsafe.Sizeof(Piece{}) + piecePages*unsafe.Sizeof(pageSet{})
	return int64(len(pieces)*int(each) + cap(pieces[0].start.exceptions.rest))
}

// Batches rebuilds all of a block's pieces. The result shares no memory with stored.
func (f *Footer) Batches(block int, stored []byte) ([]byte, error) {
	pieces, err := f.Pieces(block, stored)
	if err != nil {
		return nil, err
	}
	batches := make([]byte, 0, min(f.contents[block].batchesSize, maxKeptBytes))
	for i := 0; i < len(pieces) && err == nil; i++ {
		batches, err = pieces[i].AppendBatches(batches)
	}
	return batches, err
}

func (c *blockContents) divide(stored []byte, offset, endOffset int64) (pieces []Piece, err error) {
	var (
		state   rowState
		chunks  [leafCount]chunkReader
		offsets columnReader
	)
	if state.exceptions, err = readExceptions(stored[c.exceptionsAt:]); err != nil {
		return nil, err
	}
	for i, chunk := range c.chunks {
		chunks[i] = chunkReader{stored[chunk.from:chunk.to], chunk.values}
	}
	for {
		piece := Piece{BaseOffset: offset, EndOffset: endOffset, start: state}
		if err := piece.cutPages(&chunks, c.rows-state.row); err != nil {
			return nil, err
		}
		if err := state.skip(piece.rows); err != nil {
			return nil, err
		}
		if state.row >= c.rows {
			if state.exceptions.row != noException {
				return nil, damaged("an exception has no row")
			}
			return append(pieces, piece), nil
		}
		if err := offsets.load(&leaves[offsetLeaf], &piece.pages[len(piece.pages)-1][offsetLeaf]); err != nil {
			return nil, err
		}
		last := offsets.numbers[len(offsets.numbers)-1]
		if last < offset || last >= endOffset-1 {
			return nil, damaged("the offset %d is out of place", last)
		}
		piece.EndOffset, offset = last+1, last+1
		pieces = append(pieces, piece)
	}
}

func (p *Piece) cutPages(chunks *[leafCount]chunkReader, rowsLeft int64) (err error) {
	p.pages = make([]pageSet, 0, piecePages)
	for len(p.pages) < piecePages && p.rows < rowsLeft {
		var set pageSet
		for _, i := range recordLeaves {
			if set[i], err = chunks[i].cutPage(&leaves[i]); err != nil {
				return fmt.Errorf("column %s: %w", leaves[i].path, err)
			}
			if set[i].rows != set[recordLeaves[0]].rows {
				return damaged("the columns' pages end at different rows")
			}
		}
		p.pages, p.rows = append(p.pages, set), p.rows+int64(set[offsetLeaf].rows)
	}
	return nil
}

// estimate gives each piece its pages' values, and its rows' share of what else the writer counted for the block.
func (c *blockContents) estimate(pieces []Piece) {
	rest := c.batchesSize
	for i := range pieces {
		p := &pieces[i]
		for set := range p.pages {
			for _, leaf := range recordLeaves {
				p.BatchesSize += p.pages[set][leaf].plainSize()
			}
		}
		rest -= p.BatchesSize
	}
	perRow := max(rest, 0)/max(c.rows, 1) + 1
	for i := range pieces {
		// The headers are of a batch that began in the piece before, and of a trailing gap.
		pieces[i].BatchesSize += min(pieces[i].rows*perRow, c.batchesSize) + 2*batch.HeaderSize
	}
}
