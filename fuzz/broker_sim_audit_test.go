package fuzz

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// audit holds a broker that has just started to all that the lives before promised.
func (l *life) audit() error {
	if err := l.auditTopics(); err != nil {
		return err
	}
	for _, log := range l.logs() {
		if err := unlessExcused(l.auditLog(log)); err != nil {
			return err
		}
	}
	return unlessExcused(l.auditCommit())
}

func (l *life) auditTopics() error {
	listed, err := l.reader.topics()
	if err = l.judge(err, false); err != nil {
		return err
	}
	for _, topic := range l.topics {
		switch _, found := listed[topic.name]; {
		case found && topic.presence == absent:
			return fmt.Errorf("the deleted topic %s is back", topic.name)
		case found:
			topic.presence = present
		case topic.presence == present:
			return fmt.Errorf("%w: topic %s", errLost, topic.name)
		default:
			topic.presence, topic.logs = absent, nil
		}
	}
	return nil
}

// auditLog may begin in the middle, as a consumer does that resumes.
func (l *life) auditLog(log *plainLog) error {
	if l.random.IntN(2) == 0 {
		if err := l.read(log, l.someOffset(log)); err != nil {
			return err
		}
	}
	return l.read(log, log.start)
}

// read follows a log from offset to its high watermark.
func (l *life) read(log *plainLog, offset int64) error {
	l.note("read", log, "from", offset)
	for wait := time.Duration(0); ; wait = patience / 2 {
		next, end, err := l.fetch(log, offset, wait)
		switch {
		case errors.Is(err, kerr.OffsetOutOfRange):
			if offset, err = l.skipDeleted(log, offset); err != nil {
				return err
			}
			return l.read(log, offset)
		case errors.Is(err, errBadChecksum) && l.damage != nil:
			l.note("bad checksum", err)
			return errExcused
		case err != nil:
			return fmt.Errorf("fetching %v at offset %d: %w", log, offset, err)
		case next > end:
			return fmt.Errorf("%v serves offset %d, above its high watermark %d", log, next-1, end)
		case next == end:
			log.readThrough()
			return nil
		case next == offset && wait > 0:
			return fmt.Errorf("%v serves nothing at offset %d, below its high watermark %d", log, offset, end)
		}
		offset = next
	}
}

func (l *life) fetch(log *plainLog, offset int64, wait time.Duration) (next, end int64, err error) {
	if err := l.reader.sendFetch(log.topicPartition, offset, wait); err != nil {
		return 0, 0, err
	}
	answer, err := l.reader.receiveBatches()
	if err = l.afterRead(err); err != nil {
		return 0, 0, err
	}
	if err := errors.Join(log.seeStart(answer.LogStartOffset), log.seeEnd(answer.HighWatermark)); err != nil {
		return 0, 0, err
	}
	next, err = log.seeBatches(answer.RecordBatches, offset)
	return next, answer.HighWatermark, err
}

// skipDeleted returns the log's start, which is the only good reason for offset to be out of range.
func (l *life) skipDeleted(log *plainLog, offset int64) (int64, error) {
	start, err := l.reader.startOffset(log.topicPartition)
	if err = l.afterRead(err); err != nil {
		return 0, err
	}
	if start <= offset {
		return 0, fmt.Errorf("%w: %v starts at %d, and has no offset %d", errLost, log, start, offset)
	}
	l.note("skip deleted records", log, "to", start)
	return start, log.seeStart(start)
}

func (l *life) hasGroup() bool {
	return l.topics[simKept].presence == present && l.topics[simOffsets].presence == present
}

// askCoordinator repeats a request while the coordinator is loading.
func (l *life) askCoordinator(judge func(error) error, ask func(topicPartition) error) error {
	var verdict error
	err := eventually(func() error {
		verdict = judge(ask(l.topics[simKept].logs[0].topicPartition))
		if errors.Is(verdict, kerr.CoordinatorLoadInProgress) || errors.Is(verdict, kerr.NotCoordinator) {
			return verdict
		}
		return nil
	})
	return cmp.Or(err, verdict)
}

func (l *life) auditCommit() error {
	if l.maxCommit < 0 {
		return nil
	}
	var offset int64
	err := l.askCoordinator(l.afterRead, func(p topicPartition) (err error) {
		offset, err = l.reader.committed(simGroup, p)
		return err
	})
	switch {
	case err != nil:
		return fmt.Errorf("fetching the group's offset: %w", err)
	case offset < l.minCommit:
		return fmt.Errorf("%w: the group's offset is %d, not %d", errLost, offset, l.minCommit)
	case offset > l.maxCommit:
		return fmt.Errorf("the group's offset is %d, and nothing above %d was sent", offset, l.maxCommit)
	}
	l.minCommit = offset
	return nil
}
