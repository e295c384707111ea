package floor

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/rawio"
	"github.com/penstock-io/penstock/core/batch"
)

// Work is what the floor does with a batch before it answers.
type Work string

// The kinds of Work.
const (
	// Answer drops the batch.
	Answer Work = "answer"
	// Decompress decompresses its records and drops them.
	Decompress Work = "decompress"
	// Write appends all the requests that one read brought to one file, with one write.
	Write Work = "write"
	// Deliver appends it to its partition's file, which a Fetch reads with sendfile.
	Deliver Work = "deliver"
	// Sync makes the batches and commits of each turn of the loop durable with one write.
	Sync Work = "sync"
)

const (
	blockBytes   = 4 << 10
	groupBytes   = 4 << 20
	journalBytes = 16 * groupBytes
)

// partitionLog is a file of batches that all have the same size and count.
type partitionLog struct {
	fd        int // -1 until the first append
	size      int64
	endOffset int64
}

func (l *partitionLog) position(offset int64) int64 { return offset * l.size / l.endOffset }

type store struct {
	work Work
	dir  string
	logs []partitionLog

	journal         int    // -1 unless work is Sync
	journalPosition int64  // the journal is a ring
	group           []byte // page-aligned, as O_DIRECT needs

	zstd         *zstd.Decoder // nil unless work is Decompress
	decompressed []byte
}

func openStore(work Work, dir string) (_ *store, err error) {
	s := &store{work: work, dir: dir, journal: -1}
	switch work {
	case Answer, Write, Deliver:
		return s, nil
	case Decompress:
		s.decompressed = make([]byte, decompressedBytes)
		s.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false))
		return s, err
	case Sync:
		return s, s.openJournal()
	default:
		return nil, fmt.Errorf("unknown work %q: want %s, %s, %s, %s or %s", work, Answer, Decompress, Write, Deliver, Sync)
	}
}

// openJournal writes the whole ring once, so that later writes change no metadata.
func (s *store) openJournal() (err error) {
	path := filepath.Join(s.dir, "journal")
	if s.journal, err = unix.Open(path, unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC|unix.O_DIRECT|unix.O_DSYNC, 0o600); err != nil {
		return fmt.Errorf("open %s for direct writes: %w", path, err)
	}
	if s.group, err = unix.Mmap(-1, 0, groupBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
		return fmt.Errorf("map the journal's buffer: %w", err)
	}
	for err == nil && s.journalPosition < journalBytes {
		s.group = s.group[:groupBytes]
		err = s.commit()
	}
	return err
}

func (s *store) log(partition int32) *partitionLog {
	for len(s.logs) <= int(partition) {
		s.logs = append(s.logs, partitionLog{fd: -1})
	}
	return &s.logs[partition]
}

func (s *store) append(partition int32, b batch.Batch) error {
	switch s.work {
	case Deliver:
		log := s.log(partition)
		b.SetBaseOffset(log.endOffset)
		log.endOffset = b.NextOffset()
		return s.write(partition, b)
	case Decompress:
		return s.decompress(b)
	default:
		return s.addToGroup(b)
	}
}

// addToGroup has the next commit write b, if the work is Sync.
func (s *store) addToGroup(b []byte) error {
	if s.work != Sync {
		return nil
	}
	if len(s.group)+len(b) > groupBytes {
		if err := s.commit(); err != nil {
			return err
		}
	}
	s.group = append(s.group, b...)
	return nil
}

// appendRequests takes the whole requests of one read.
func (s *store) appendRequests(requests []byte) error {
	if s.work != Write {
		return nil
	}
	return s.write(0, requests)
}

func (s *store) write(partition int32, b []byte) (err error) {
	log := s.log(partition)
	if log.fd < 0 {
		path := filepath.Join(s.dir, strconv.Itoa(int(partition)))
		if log.fd, err = unix.Open(path, unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600); err != nil {
			return fmt.Errorf("create %s: %w", path, err)
		}
	}
	err = rawio.WriteAt(log.fd, b, log.size)
	log.size += int64(len(b))
	return err
}

// commit returns when all that was added to the group is durable.
func (s *store) commit() error {
	if len(s.group) == 0 {
		return nil
	}
	blocks := s.group[:(len(s.group)+blockBytes-1)/blockBytes*blockBytes]
	if s.journalPosition+int64(len(blocks)) > journalBytes {
		s.journalPosition = 0
	}
	err := rawio.WriteAt(s.journal, blocks, s.journalPosition)
	s.journalPosition += int64(len(blocks))
	s.group = s.group[:0]
	return err
}

func (s *store) close() (err error) {
	for _, log := range s.logs {
		if log.fd >= 0 {
			err = errors.Join(err, unix.Close(log.fd))
		}
	}
	if s.zstd != nil {
		s.zstd.Close()
	}
	if s.journal >= 0 {
		err = errors.Join(err, unix.Close(s.journal))
	}
	if s.group != nil {
		err = errors.Join(err, unix.Munmap(s.group[:groupBytes]))
	}
	return err
}
