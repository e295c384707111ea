package group

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/group/assignor"
)

// applyConsumerGroup takes a group's records in any order, since compaction keeps only the last of
// each key. A value makes its group and member if they are missing; a tombstone makes nothing.
func (c *Coordinator) applyConsumerGroup(record *batch.Record) error {
	key := kbin.Reader{Src: record.Key}
	keyType, groupID, memberID := key.Int16(), key.String(), ""
	if hasMemberID(keyType) {
		memberID = key.String()
	}
	if err := key.Complete(); err != nil {
		return fmt.Errorf("consumer group key: %w", err)
	}
	if record.Value == nil {
		if g := c.consumerGroups[groupID]; g != nil {
			g.applyTombstone(keyType, memberID)
		}
		return nil
	}
	value := &valueReader{Reader: kbin.Reader{Src: record.Value}}
	if version := value.Int16(); version != consumerValueVersion {
		return fmt.Errorf("consumer group %q: value version %d is newer than this broker", groupID, version)
	}
	if err := c.ensureConsumerGroup(groupID).applyValue(keyType, memberID, value); err != nil {
		return fmt.Errorf("consumer group %q, key type %d: %w", groupID, keyType, err)
	}
	return nil
}

func (g *consumerGroup) applyTombstone(keyType int16, memberID string) {
	switch m := g.members[memberID]; {
	case keyType == groupEpochKeyType:
		delete(g.c.consumerGroups, g.id)
	case keyType == targetEpochKeyType, m == nil:
	case keyType == profileKeyType:
		g.dropMember(m)
	case keyType == targetKeyType:
		m.target = nil
	case keyType == progressKeyType:
		g.setProgress(m, &progress{})
	}
}

func (g *consumerGroup) applyValue(keyType int16, memberID string, r *valueReader) error {
	switch keyType {
	case groupEpochKeyType:
		g.epoch, g.topicsHash = r.Int32(), 0
		r.tag(func(field *valueReader) { g.topicsHash = field.Int64() })
	case targetEpochKeyType:
		g.targetEpoch = r.Int32()
	case profileKeyType:
		p := r.profile()
		if err := g.checkRecorded(&p); err != nil {
			return err
		}
		g.setProfile(g.ensureMember(memberID), &p)
	case targetKeyType:
		g.ensureMember(memberID).target = r.target()
	case progressKeyType:
		p := progress{epoch: r.Int32(), previousEpoch: r.Int32(), state: memberState(r.Int8())}
		p.assigned, p.revoking = r.holdings(p.epoch), r.holdings(p.epoch)
		g.setProgress(g.ensureMember(memberID), &p)
	}
	return r.err()
}

func (g *consumerGroup) checkRecorded(p *profile) error {
	if p.assignor != "" && assignors[p.assignor] == nil {
		return fmt.Errorf("assignor %q is newer than this broker", p.assignor)
	}
	if p.regex == "" || g.subscriptions.patterns[p.regex] != nil {
		return nil
	}
	_, err := compilePattern(p.regex)
	return err
}

// valueReader reads the layouts of consumerRecords. What it returns does not point into its source.
type valueReader struct {
	kbin.Reader
	fieldErr error
}

func (r *valueReader) err() error { return errors.Join(r.Complete(), r.fieldErr) }

// tag reads the end of a structure, and passes read its tagged field if it has one.
func (r *valueReader) tag(read func(field *valueReader)) {
	for left := r.Uvarint(); left > 0 && r.Ok(); left-- {
		if tag, encoded := r.Uvarint(), r.Span(int(r.Uvarint())); tag == consumerTag {
			field := &valueReader{Reader: kbin.Reader{Src: encoded}}
			read(field)
			r.fieldErr = errors.Join(r.fieldErr, field.err())
		}
	}
}

func readArray[T any](r *valueReader, readItem func() T) []T {
	count := max(r.CompactArrayLen(), 0) // the reader refuses more than it has bytes
	items := slices.Grow([]T(nil), int(count))
	for range count {
		items = append(items, readItem())
	}
	return items
}

// text reads a nullable string, and takes null for empty.
func (r *valueReader) text() string {
	if s := r.CompactNullableString(); s != nil {
		return *s
	}
	return ""
}

func (r *valueReader) profile() profile {
	p := profile{
		instanceID:         r.CompactNullableString(),
		rackID:             r.CompactNullableString(),
		client:             Client{ID: r.CompactString(), Host: r.CompactString()},
		topics:             sortedSet(readArray(r, r.CompactString)),
		regex:              r.text(),
		rebalanceTimeoutMs: r.Int32(),
		assignor:           r.text(),
	}
	r.tag(func(classic *valueReader) {
		if present := classic.Uvarint() == 1; !present {
			return
		}
		p.sessionTimeoutMs = classic.Int32()
		p.protocols = readArray(classic, func() protocol {
			offered := protocol{classic.CompactString(), bytes.Clone(classic.CompactBytes())}
			kmsg.SkipTags(classic)
			return offered
		})
	})
	return p
}

func (r *valueReader) run() []partition {
	topic := r.Uuid()
	return readArray(r, func() partition { return partition{Topic: topic, Index: r.Int32()} })
}

func (r *valueReader) target() []partition {
	target := slices.Concat(readArray(r, func() []partition {
		run := r.run()
		kmsg.SkipTags(r)
		return run
	})...)
	slices.SortFunc(target, assignor.Compare)
	return target
}

// holdings takes partitions with no epoch of their own to date from the member's.
func (r *valueReader) holdings(memberEpoch int32) holdings {
	type datedRun struct {
		partitions []partition
		epochs     []int32
	}
	count := 0
	runs := readArray(r, func() datedRun {
		run := datedRun{partitions: r.run()}
		r.tag(func(field *valueReader) { run.epochs = readArray(field, field.Int32) })
		count += len(run.partitions)
		return run
	})
	h := make(holdings, count)
	for _, run := range runs {
		for i, p := range run.partitions {
			since := memberEpoch
			if i < len(run.epochs) {
				since = run.epochs[i]
			}
			h[p] = since
		}
	}
	return h
}
