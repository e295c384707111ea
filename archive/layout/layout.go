// Package layout describes an archive file in the terms that its two formats share: checksummed blocks of records,
// and a footer that lists them. It does no I/O.
package layout

import (
	"errors"
	"hash/crc32"
)

// ErrDamaged means that stored bytes are not those that were written.
var ErrDamaged = errors.New("damaged archive")

// Format is how a file stores its records.
type Format string

// The formats.
const (
	// Flat is a segment's batches as they were appended.
	Flat Format = "flat"
	// Parquet is a row for each committed record.
	Parquet Format = "parquet"
)

// File is one object of a partition's history. It covers the offsets from BaseOffset up to EndOffset, with gaps.
type File struct {
	// Key is empty, and there is no object, if no record in the range was committed.
	Key            string `json:"key,omitempty"`
	Format         Format `json:"format"`
	BaseOffset     int64  `json:"base"`
	EndOffset      int64  `json:"end"`
	MaxTimestampMs int64  `json:"max_timestamp"` // -1 if no record has a time
	Size           int64  `json:"size"`
	// The footer is the object's last FooterSize bytes.
	FooterSize     int64  `json:"footer_size"`
	FooterChecksum uint32 `json:"footer_checksum"`
}

// Block is the unit in which a file is read, checked and cached. A file's blocks cover its offsets without a gap.
type Block struct {
	BaseOffset, EndOffset int64
	MaxTimestampMs        int64 // -1 if no record has a time
	Position, Size        int64
	Checksum              uint32
}

// Footer is a file's parsed footer. It is safe for concurrent use.
type Footer interface {
	Blocks() []Block
	// Batches turns a block's stored bytes, whose checksum the caller has verified, into Kafka batches back to back. The
	// last one ends at the block's EndOffset. The result may share memory with stored.
	Batches(block int, stored []byte) ([]byte, error)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum extends sum, which starts at 0, by data. It is CRC-32C.
func Checksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }
