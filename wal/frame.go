package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/penstock-io/penstock/wal/vfs"
)

// The manifest and the index files are made of frames. Numbers are little-endian.
//
//	0  CRC-32C of the rest of the frame     8  version, uint32       16  body
//	4  magic                               12  body length, uint32
const frameHeaderBytes = 16

// currentVersion returns the version in which a kind of frame is written.
func currentVersion(magic string) uint32 {
	if magic == manifestMagic {
		return manifestVersion
	}
	return 1
}

func frameVersion(frame []byte) uint32 { return le.Uint32(frame[8:]) }

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func appendFrame(dst []byte, magic string, body []byte) []byte {
	start := len(dst)
	dst = append(le.AppendUint32(dst, 0), magic...)
	dst = le.AppendUint32(le.AppendUint32(dst, currentVersion(magic)), uint32(len(body)))
	dst = append(dst, body...)
	le.PutUint32(dst[start:], crc32.Checksum(dst[start+4:], castagnoli))
	return dst
}

// cutFrame fails with ErrCorrupt or ErrNewerFormat.
func cutFrame(data []byte, magic string) (body, rest []byte, err error) {
	if len(data) < frameHeaderBytes || string(data[4:8]) != magic {
		return nil, nil, ErrCorrupt
	}
	end := frameHeaderBytes + int(le.Uint32(data[12:]))
	if end > len(data) || le.Uint32(data) != crc32.Checksum(data[4:end], castagnoli) {
		return nil, nil, ErrCorrupt
	}
	if version := frameVersion(data); version > currentVersion(magic) {
		return nil, nil, fmt.Errorf("%w: version %d", ErrNewerFormat, version)
	}
	return data[frameHeaderBytes:end], data[end:], nil
}

// appendFixed appends a value of a fixed-size type, or a slice of them.
func appendFixed[T any](dst []byte, value T) []byte {
	dst, err := binary.Append(dst, le, value)
	if err != nil {
		panic(err)
	}
	return dst
}

// readRange returns what a file has between two positions.
func readRange(file vfs.File, from, to int64) ([]byte, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(min(size, to)-from, 0))
	count, err := file.ReadAt(data, from)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:count], err
}
