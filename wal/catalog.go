package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/penstock-io/penstock/wal/journal"
)

// logRecord is what the manifest knows of a log.
type logRecord struct {
	ID     ID
	Serial uint64 // tells this log from any other that had its ID
	Start  int64  // the base offset of the first segment
	// Durable is the offset below which the segments themselves are synced.
	// A log that ends before it is corrupt.
	Durable int64
	Floor   int64 // the partition's start in every tier; it may lie on either side of Start
	Cleaned int64 // compaction has dealt with the records below
}

// catalog is the manifest's content.
type catalog struct {
	sequence     uint64 // counts saves
	clusterID    string
	clean        bool
	nextSerial   uint64
	journalFiles int
	streams      []journal.Stream // the journals that may hold what no segment does
	logs         map[ID]*logRecord
}

// catalogHeader is followed by the cluster id, the streams and the log records.
type catalogHeader struct {
	Sequence, NextSerial                        uint64
	JournalFiles, ClusterIDBytes, Streams, Logs uint32
	Clean                                       bool
}

func (c *catalog) takeSerial() uint64 {
	c.nextSerial++
	return c.nextSerial - 1
}

// find returns nil if the log is gone.
func (c *catalog) find(id ID, serial uint64) *logRecord {
	if record := c.logs[id]; record != nil && record.Serial == serial {
		return record
	}
	return nil
}

// advance raises a log's offsets to those in progress, unless the log is gone.
func (c *catalog) advance(progress logRecord) {
	if record := c.find(progress.ID, progress.Serial); record != nil {
		record.Start = max(record.Start, progress.Start)
		record.Durable = max(record.Durable, progress.Durable)
		record.Floor = max(record.Floor, progress.Floor)
		record.Cleaned = max(record.Cleaned, progress.Cleaned)
	}
}

func (c *catalog) removeStream(id uint64) {
	c.streams = slices.DeleteFunc(c.streams, func(s journal.Stream) bool { return s.ID == id })
}

func (c *catalog) bySerial() map[uint64]*logRecord {
	logs := make(map[uint64]*logRecord, len(c.logs))
	for _, record := range c.logs {
		logs[record.Serial] = record
	}
	return logs
}

func (c *catalog) encode() []byte {
	body := appendFixed(nil, catalogHeader{
		Sequence: c.sequence, NextSerial: c.nextSerial, JournalFiles: uint32(c.journalFiles), Clean: c.clean,
		ClusterIDBytes: uint32(len(c.clusterID)), Streams: uint32(len(c.streams)), Logs: uint32(len(c.logs)),
	})
	body = appendFixed(append(body, c.clusterID...), c.streams)
	records := make([]logRecord, 0, len(c.logs))
	for _, record := range c.logs {
		records = append(records, *record)
	}
	return appendFrame(nil, manifestMagic, appendFixed(body, records))
}

func decodeCatalog(data []byte) (catalog, error) {
	body, _, err := cutFrame(data, manifestMagic)
	if err != nil {
		return catalog{}, err
	}
	reader := bytes.NewReader(body)
	var h catalogHeader
	if binary.Read(reader, le, &h) != nil || int(max(h.ClusterIDBytes, h.Streams, h.Logs)) > len(body) {
		return catalog{}, ErrCorrupt
	}
	clusterID, streams, records := make([]byte, h.ClusterIDBytes), make([]journal.Stream, h.Streams), make([]logRecord, h.Logs)
	if errors.Join(binary.Read(reader, le, clusterID), binary.Read(reader, le, streams), binary.Read(reader, le, records)) != nil {
		return catalog{}, ErrCorrupt
	}
	logs := make(map[ID]*logRecord, len(records))
	for i := range records {
		if frameVersion(data) == 1 { // there was no other tier, and retention moved only Start
			records[i].Floor = max(records[i].Floor, records[i].Start)
		}
		logs[records[i].ID] = &records[i]
	}
	return catalog{
		sequence: h.Sequence, clusterID: string(clusterID), clean: h.Clean, nextSerial: h.NextSerial,
		journalFiles: int(h.JournalFiles), streams: streams, logs: logs,
	}, nil
}
