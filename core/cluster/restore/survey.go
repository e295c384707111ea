package restore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

const noEpoch = -1

// Survey is what one stopped broker has in its WAL directories.
type Survey struct {
	NodeID    int32     `json:"node_id"`
	ClusterID string    `json:"cluster_id"` // empty if none of the directories has been used
	TakenAt   time.Time `json:"taken_at"`
	Missing   []string  `json:"missing"` // the directories that are gone, or were never used
	Logs      []Log     `json:"logs"`
}

// Log describes a log by its newest records.
type Log struct {
	Topic     meta.TopicID `json:"topic_id"`
	Partition int32        `json:"partition"`
	EndOffset int64        `json:"end_offset"`
	Epoch     int32        `json:"epoch"` // -1 if it has no batch
	// Resembles names the internal topic whose keys those records all have, if there is one.
	Resembles string `json:"resembles,omitempty"`
	// InTransaction says that some of them wait for a marker.
	InTransaction bool `json:"in_transaction,omitempty"`
}

// TakeSurvey reads the end of each log in a broker's directories.
func TakeSurvey(nodeID int32, roots []string) (Survey, error) {
	s := Survey{NodeID: nodeID, TakenAt: time.Now().UTC()}
	for _, root := range roots {
		switch drive, err := wal.Inspect(vfs.ReadOnly, root); {
		case errors.Is(err, wal.ErrNoWAL):
			s.Missing = append(s.Missing, root)
		case err != nil:
			return s, err
		case drive.InUse:
			return s, fmt.Errorf("a broker is using %s; stop it first", root)
		default:
			if err := s.add(drive); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func (s *Survey) add(drive *wal.Inspection) error {
	stamp, err := wal.StampOf(vfs.ReadOnly, drive.Path)
	if err != nil {
		return err
	}
	if s.ClusterID != "" && s.ClusterID != stamp {
		return fmt.Errorf("%s belongs to cluster %s, and the directories before it to %s", drive.Path, stamp, s.ClusterID)
	}
	s.ClusterID = stamp
	for _, id := range drive.Logs() {
		log, err := describe(id, drive.Log(id))
		if err != nil {
			return fmt.Errorf("%s: %w", drive.Path, err)
		}
		s.Logs = append(s.Logs, log)
	}
	return nil
}

func describe(id wal.ID, stored *wal.StoredLog) (log Log, err error) {
	log = Log{Topic: id.Topic, Partition: id.Partition, Epoch: noEpoch}
	var reader batch.Reader
	ordinary, open := false, map[int64]bool{}
	log.EndOffset, err = stored.WalkTail(wal.Visitor{
		Finding: func(wal.Finding) error { return nil }, // damage is for the broker to report
		Batch: func(b wal.Located) error {
			if b.IsControl() {
				delete(open, b.ProducerID())
			} else if b.IsTransactional() {
				open[b.ProducerID()] = true
			}
			if log.Epoch = max(log.Epoch, b.LeaderEpoch()); ordinary || b.IsControl() {
				return nil
			}
			return reader.Each(b.Batch, func(r *batch.Record) bool {
				like := internalTopicOf(r.Key)
				if ordinary = like == "" || log.Resembles != "" && like != log.Resembles; ordinary {
					like = ""
				}
				log.Resembles = like
				return !ordinary
			})
		},
	})
	log.InTransaction = len(open) > 0
	return log, err
}

// internalTopicOf goes by how the coordinators' keys begin: a type, and then an id with its length, all big-endian.
// Type 0 is a transaction's, with nothing after the id. Penstock writes a group's records under the types from 1.
func internalTopicOf(key []byte) string {
	const headBytes, lastGroupType = 4, 8
	if len(key) <= headBytes {
		return ""
	}
	switch kind, idBytes := binary.BigEndian.Uint16(key), int(binary.BigEndian.Uint16(key[2:])); {
	case kind == 0 && headBytes+idBytes == len(key):
		return cluster.TransactionsTopic
	case kind > 0 && kind <= lastGroupType && idBytes > 0 && headBytes+idBytes <= len(key):
		return cluster.OffsetsTopic
	}
	return ""
}

// supersedes compares two brokers' logs of one partition. A new owner's has no batch until someone writes to it.
func (l Log) supersedes(other Log) bool {
	if l.Epoch != other.Epoch && l.Epoch != noEpoch && other.Epoch != noEpoch {
		return l.Epoch > other.Epoch
	}
	return l.EndOffset > other.EndOffset
}

// Encode returns the content of a survey's file.
func (s Survey) Encode() ([]byte, error) { return document.Encode(&s) }

// DecodeSurvey is the reverse of Encode. Its errors begin with name.
func DecodeSurvey(name string, data []byte) (Survey, error) {
	s, err := document.Decode[Survey](name, data)
	if err != nil {
		return Survey{}, err
	}
	if s.TakenAt.IsZero() {
		return Survey{}, fmt.Errorf("%s: it is not a survey", name)
	}
	return *s, nil
}
