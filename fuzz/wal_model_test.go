package fuzz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// A digest is a wal.State that depends on every batch ever applied, so a snapshot
// that is stale, or a batch that is applied twice or not at all, changes it.
type digest uint32

func (d *digest) Apply(b batch.Batch, _ int64) {
	*d = digest(crc32.Update(uint32(*d), crc32.IEEETable, b[:batch.HeaderSize]))
}

func (d *digest) Snapshot(dst []byte) []byte { return binary.BigEndian.AppendUint32(dst, uint32(*d)) }

func (d *digest) Restore(snapshot []byte) error {
	_, err := binary.Decode(snapshot, binary.BigEndian, d)
	return err
}

func digestOf(batches []batch.Batch) (d digest) {
	for _, b := range batches {
		d.Apply(b, 0)
	}
	return d
}

// presence says what a crash may make of a log as a whole.
type presence int

const (
	absent    presence = iota
	undecided          // it is being created or removed
	present
)

// A logModel is all that a log has been told and has promised. A copy is a record
// of one moment, since batches is only ever appended to.
type logModel struct {
	presence    presence
	batches     []batch.Batch // from offset 0, whatever retention has done
	start, safe int64
	// maxStart is the highest that was asked for. A start is durable before it shows.
	maxStart int64
	// The disk has the batches from keptFrom on. That may rise to the start or to
	// pruned, but not beyond hold.
	keptFrom, pruned, hold int64
	// mayForget lets the state leave out batches that retention has deleted. A full
	// disk has no room for a snapshot, and retention is how it gets room.
	mayForget bool
}

const modelLogs = 5

// A walModel has one log for each partition of modelID.
type walModel [modelLogs]logModel

func modelID(partition int) wal.ID { return wal.ID{Topic: [16]byte{1}, Partition: int32(partition)} }

// below returns the batches that lie wholly below an offset.
func (m logModel) below(offset int64) []batch.Batch {
	count := len(m.batches)
	for count > 0 && m.batches[count-1].NextOffset() > offset {
		count--
	}
	return slices.Clip(m.batches[:count])
}

// firstKept works out from a log's size where its first segment starts.
func (m logModel) firstKept(log *wal.Log) int64 {
	offset, bytes := log.EndOffset(), log.Size()
	for batches := m.below(offset); bytes > 0 && len(batches) > 0; batches = batches[:len(batches)-1] {
		last := batches[len(batches)-1]
		offset, bytes = last.BaseOffset(), bytes-int64(len(last))
	}
	return offset
}

// observe takes in what a running log promises, and checks what it has dropped.
func (m *logModel) observe(log *wal.Log) error {
	m.start, m.safe, m.maxStart = log.StartOffset(), log.SafeOffset(), max(m.maxStart, log.StartOffset())
	allowed := max(m.keptFrom, min(m.hold, max(m.start, m.pruned)))
	if m.keptFrom = m.firstKept(log); m.keptFrom > allowed {
		return fmt.Errorf("%w: it has dropped the offsets up to %d, and could drop only those up to %d", errLost, m.keptFrom, allowed)
	}
	return nil
}

func (m logModel) checkPresence(found bool) error {
	switch {
	case m.presence == present && !found:
		return fmt.Errorf("%w: the log is gone", errLost)
	case m.presence == absent && found:
		return errors.New("a removed log is back")
	}
	return nil
}

// check holds a recovered log to the model.
func (m logModel) check(log *wal.Log, state digest) error {
	start, end := log.StartOffset(), log.EndOffset()
	if start > m.maxStart || end < m.safe {
		return fmt.Errorf("%w: it has offsets %d to %d, and %d to %d were safe", errLost, start, end, m.maxStart, m.safe)
	}
	if first := m.firstKept(log); first > max(m.keptFrom, min(m.hold, start)) {
		return fmt.Errorf("%w: the disk has offsets from %d on, and had those from %d", errLost, first, m.keptFrom)
	}
	if start < m.start {
		return fmt.Errorf("its start went back from %d to %d", m.start, start)
	}
	if log.SafeOffset() != end {
		return fmt.Errorf("it ends at %d, but is safe only up to %d", end, log.SafeOffset())
	}
	history, expired := m.below(end), len(m.below(start))
	if end > 0 && (len(history) == 0 || history[len(history)-1].NextOffset() != end) {
		return fmt.Errorf("it ends at %d, where no appended batch does", end)
	}
	if err := checkBatches(log, history[len(m.below(log.LocalStart())):]); err != nil {
		return err
	}
	for forgotten := 0; forgotten == 0 || m.mayForget && forgotten <= expired; forgotten++ {
		if state == digestOf(history[forgotten:]) {
			return nil
		}
	}
	return fmt.Errorf("its state is not that of offsets 0 to %d; it starts at %d", end, start)
}

func checkBatches(log *wal.Log, want []batch.Batch) error {
	view := log.View(log.EndOffset())
	defer view.Close()
	err := view.Scan(log.LocalStart(), func(b batch.Batch) error {
		if len(want) == 0 || !bytes.Equal(b, want[0]) {
			return fmt.Errorf("the batch at offset %d is repeated, out of order or invented", b.BaseOffset())
		}
		want = want[1:]
		return nil
	})
	if err == nil && len(want) > 0 {
		return fmt.Errorf("%w: a scan stops at offset %d", errLost, want[0].BaseOffset())
	}
	return err
}
