package fuzz

import (
	"errors"
	"slices"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const simGroup = "readers"

// work checks what the life has inherited, and then makes requests until it is over.
func (l *life) work() error {
	err := l.audit()
	switch {
	case err != nil, l.damage != nil: // nothing is written over damage, so that it can be undone
	case l.last:
		err = l.retryEverywhere()
	case l.values > 0 && l.faultless() && l.random.IntN(4) == 0:
		if err = l.decay(segmentFiles); err == nil {
			err = l.audit()
		}
	default:
		err = l.wander()
	}
	if errors.Is(err, errCrashed) {
		return nil
	}
	return err
}

func (l *life) wander() error {
	if err := l.prepare(); err != nil {
		return err
	}
	steps := slices.Concat(
		slices.Repeat([]func() error{l.produceBurst}, 10),
		slices.Repeat([]func() error{l.consume, l.commit}, 2),
		[]func() error{l.peek, l.deleteRecords, l.deleteOrCreate, l.evict, l.upset, l.upset},
	)
	for range 4 + l.random.IntN(24) {
		if err := unlessExcused(steps[l.random.IntN(len(steps))]()); err != nil {
			return err
		}
	}
	if l.random.IntN(3) == 0 { // perhaps in the shutdown
		l.armCrash(8)
	}
	return nil
}

// upset starts a fault, or ends that of a full disk. A life has one kind of refusal at a time.
func (l *life) upset() error {
	switch roll := l.random.IntN(5); {
	case l.full:
		l.note("free the disk")
		l.full = false
		l.disk.SetCapacity(crashfs.Unlimited)
	case roll == 0:
		l.armCrash(6)
	case !l.faultless():
	case roll == 1:
		return l.fillDisk()
	default:
		l.armGlitch(6)
	}
	return nil
}

func (l *life) fillDisk() error {
	roomBytes := []int64{0, 0, 6 << 10, 100 << 10}[l.random.IntN(4)]
	l.note("fill the disk", "but for", roomBytes)
	l.full = true
	l.disk.SetCapacity(l.disk.UsedBytes() + roomBytes)
	return nil
}

func (l *life) evict() error {
	l.note("evict")
	return l.disk.Evict(l.disk.Root())
}

// prepare gets the topics and producer ids that no earlier life has.
func (l *life) prepare() error {
	for _, topic := range l.topics[:simDoomed] {
		if topic.presence == absent {
			if err := unlessExcused(l.create(topic)); err != nil {
				return err
			}
		}
	}
	for len(l.producerIDs) < simProducers {
		id, err := l.writer.newProducerID()
		if err = l.judge(err, false); err != nil {
			return err
		}
		l.producerIDs = append(l.producerIDs, id)
	}
	return nil
}

func (l *life) create(topic *simTopic) error {
	l.note("create", topic.name)
	topic.presence, topic.logs = undecided, nil
	for partition := int32(0); partition < topic.partitions && topic != l.topics[simOffsets]; partition++ {
		topic.logs = append(topic.logs, &plainLog{topicPartition: topicPartition{topic.name, partition}, retainedBytes: topic.retainedBytes})
	}
	err := l.afterWrite(l.writer.createTopic(topic.name, topic.partitions, topic.settings...))
	if err == nil {
		topic.presence = present
	}
	return err
}

func (l *life) deleteOrCreate() error {
	topic := l.topics[simDoomed]
	switch topic.presence {
	case absent:
		return l.create(topic)
	case present:
		l.note("delete", topic.name)
		topic.presence = undecided
		if err := l.afterWrite(l.writer.deleteTopic(topic.name)); err != nil {
			return err
		}
		topic.presence, topic.logs = absent, nil
	case undecided:
	}
	return nil
}

// writable returns the logs that exist for sure, and whose ends are known.
func (l *life) writable() (logs []*plainLog) {
	for _, topic := range l.topics {
		for _, log := range topic.logs {
			if topic.presence == present && !log.unread {
				logs = append(logs, log)
			}
		}
	}
	return logs
}

// someLog fails with errExcused if faults have left none.
func (l *life) someLog() (*plainLog, error) {
	logs := l.writable()
	if len(logs) == 0 {
		return nil, errExcused
	}
	return logs[l.random.IntN(len(logs))], nil
}

func (l *life) consume() error {
	log, err := l.someLog()
	if err != nil {
		return err
	}
	return l.read(log, l.someOffset(log))
}

// someOffset picks one from the log's start up to where it is sure to reach.
func (l *life) someOffset(log *plainLog) int64 {
	return log.start + l.random.Int64N(log.due-log.start+1)
}

func (l *life) deleteRecords() error {
	log, err := l.someLog()
	if err != nil {
		return err
	}
	before := l.someOffset(log)
	l.note("delete records", log, "before", before)
	log.maxStart = max(log.maxStart, before)
	start, err := l.writer.deleteRecords(log.topicPartition, before)
	if err = l.judge(err, l.struck()); err != nil { // it must work on a full disk
		return err
	}
	log.start = before
	return log.seeStart(start)
}

func (l *life) commit() error {
	if !l.hasGroup() {
		return nil
	}
	l.maxCommit++
	l.note("commit", l.maxCommit)
	err := l.askCoordinator(l.afterWrite, func(p topicPartition) error { return l.writer.commit(simGroup, p, l.maxCommit) })
	if err == nil {
		l.minCommit = l.maxCommit
	}
	return err
}
