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

// Work is what the floor does with a batch before it answers: one of the kinds below, or several together.
type Work uint8

// The kinds of Work.
const (
	// Answer drops the batch.
	Answer Work = 1 << iota
	// Decompress decompresses its records, if they are compressed, and drops them.
	Decompress
	// Write appends all the requests that one read brought to one file, with one write. It does not go with Deliver.
	Write
	// Deliver appends it to its partition's file, which a Fetch reads with sendfile.
	Deliver
	// Sync makes the batches and commits of each turn of the loop durable with one write.
	Sync
)

func (w Work) has(kind Work) bool { return w&kind != 0 }

const (
	blockBytes   = 4 << 10
	groupBytes   = 4 << 20
	journalBytes = 16 * groupBytes
)

// partitionLog is a file of batches that all have the same count.
type partitionLog struct {
	fd        int // -1 until the first append
	size      int64
	endOffset int64
	starts    []int64 // of its batches
}

// position takes an offset below the end.
func (l *partitionLog) position(offset int64) int64 {
	return l.starts[offset*int64(len(l.starts))/l.endOffset]
}

type store struct {
	work Work
	dir  string
	logs []partitionLog

	journal         int    // -1 unless the work has Sync
	journalPosition int64  // the journal is a ring
	group           []byte // page-aligned, as O_DIRECT needs

	zstd         *zstd.Decoder // nil unless the work has Decompress
	decompressed []byte
}

func openStore(work Work, dir string) (_ *store, err error) {
	s := &store{work: work, dir: dir, journal: -1}
	if work.has(Decompress) {
		s.decompressed = make([]byte, decompressedBytes)
		s.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false))
	}
	if err == nil && work.has(Sync) {
		err = s.openJournal()
	}
	return s, err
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
	if s.work.has(Decompress) {
		if err := s.decompress(b); err != nil {
			return err
		}
	}
	if s.work.has(Deliver) {
		log := s.log(partition)
		b.SetBaseOffset(log.endOffset)
		log.endOffset, log.starts = b.NextOffset(), append(log.starts, log.size)
		if err := s.write(partition, b); err != nil {
			return err
		}
	}
	return s.addToGroup(b)
}

// addToGroup has the next commit write b, if the work has Sync.
func (s *store) addToGroup(b []byte) error {
	if !s.work.has(Sync) {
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
	if !s.work.has(Write) {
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
