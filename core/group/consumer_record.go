package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

// A consumer group's records are Kafka's. After its type, a key has the group id and, where the
// record is a member's, the member id, as strings with an int16 length. After its version, a value
// is in the flexible encoding, where every structure ends in tagged fields:
//
//	epoch         epoch i32; tag 0: hash of the topics i64
//	target epoch  epoch i32
//	profile       instance id?, rack id?, client id, client host, [topic], regex?,
//	              rebalance timeout i32, assignor?;
//	              tag 0: byte 0, or if classic: byte 1, session timeout i32, [{protocol name, metadata}]
//	target        [{topic id, [partition i32]}]
//	progress      epoch i32, previous epoch i32, state i8, assigned, revoking:
//	              both [{topic id, [partition i32]; tag 0: [epoch at which it was assigned i32]}]
const (
	consumerValueVersion = 0
	consumerTag          = 0 // the only one that any of the structures has
)

// consumerRecords stages the records of one consumer group.
type consumerRecords struct {
	buffer *recordBuffer
	now    time.Time
	group  string
}

func (g *consumerGroup) records(now time.Time) consumerRecords {
	return consumerRecords{&g.c.staged, now, g.id}
}

func hasMemberID(keyType int16) bool {
	return keyType != groupEpochKeyType && keyType != targetEpochKeyType
}

// add stages a record whose fields appendFields appends, or a tombstone if that is nil.
func (r consumerRecords) add(keyType int16, memberID string, appendFields func(dst []byte) []byte) {
	b := r.buffer
	dst := kbin.AppendString(kbin.AppendInt16(b.bytes, keyType), r.group)
	if hasMemberID(keyType) {
		dst = kbin.AppendString(dst, memberID)
	}
	key := b.keep(dst)
	var value []byte
	if appendFields != nil {
		value = b.keep(appendFields(kbin.AppendInt16(b.bytes, consumerValueVersion)))
	}
	b.add(r.now, key, value)
}

// appendTag ends a structure, with field as its one tagged field unless that is nil.
func appendTag(dst, field []byte) []byte {
	if field == nil {
		return kbin.AppendUvarint(dst, 0)
	}
	dst = kbin.AppendUvarint(kbin.AppendUvarint(dst, 1), consumerTag)
	return append(kbin.AppendUvarint(dst, uint32(len(field))), field...)
}

func (r consumerRecords) epoch(epoch int32, topicsHash int64) {
	r.add(groupEpochKeyType, "", func(dst []byte) []byte {
		return appendTag(kbin.AppendInt32(dst, epoch), kbin.AppendInt64(nil, topicsHash))
	})
}

func (r consumerRecords) targetEpoch(epoch int32) {
	r.add(targetEpochKeyType, "", func(dst []byte) []byte { return appendTag(kbin.AppendInt32(dst, epoch), nil) })
}

func (r consumerRecords) profile(memberID string, p *profile) {
	r.add(profileKeyType, memberID, func(dst []byte) []byte {
		dst = kbin.AppendCompactNullableString(dst, p.instanceID)
		dst = kbin.AppendCompactNullableString(dst, p.rackID)
		dst = kbin.AppendCompactString(dst, p.client.ID)
		dst = kbin.AppendCompactString(dst, p.client.Host)
		dst = appendArray(dst, p.topics, kbin.AppendCompactString)
		dst = kbin.AppendCompactString(dst, p.regex)
		dst = kbin.AppendInt32(dst, p.rebalanceTimeoutMs)
		if p.assignor == "" {
			dst = kbin.AppendCompactNullableString(dst, nil)
		} else {
			dst = kbin.AppendCompactString(dst, p.assignor)
		}
		if !p.isClassic() {
			return appendTag(dst, []byte{0}) // Kafka's reader takes a missing tag for an empty structure, not null
		}
		classic := kbin.AppendInt32(kbin.AppendUvarint(nil, 1), p.sessionTimeoutMs)
		classic = appendArray(classic, p.protocols, func(dst []byte, offered protocol) []byte {
			return appendTag(kbin.AppendCompactBytes(kbin.AppendCompactString(dst, offered.name), offered.metadata), nil)
		})
		return appendTag(dst, appendTag(classic, nil))
	})
}

func (r consumerRecords) target(memberID string, target []partition) {
	r.add(targetKeyType, memberID, func(dst []byte) []byte {
		dst = appendArray(dst, byTopic(target), func(dst []byte, run topicRun) []byte { return appendTag(appendRun(dst, run), nil) })
		return appendTag(dst, nil)
	})
}

func (r consumerRecords) progress(memberID string, p *progress) {
	r.add(progressKeyType, memberID, func(dst []byte) []byte {
		dst = kbin.AppendInt32(dst, p.epoch)
		dst = kbin.AppendInt32(dst, p.previousEpoch)
		dst = kbin.AppendInt8(dst, int8(p.state))
		return appendTag(appendHoldings(appendHoldings(dst, p.assigned), p.revoking), nil)
	})
}

// removeMember puts the profile last, since a member lasts as long as that does.
func (r consumerRecords) removeMember(memberID string) {
	r.add(progressKeyType, memberID, nil)
	r.add(targetKeyType, memberID, nil)
	r.add(profileKeyType, memberID, nil)
}

func (g *consumerGroup) stageTombstones(now time.Time) {
	r := g.records(now)
	for id := range g.members {
		r.removeMember(id)
	}
	r.add(targetEpochKeyType, "", nil)
	r.add(groupEpochKeyType, "", nil)
}

func appendArray[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(items))
	for _, item := range items {
		dst = appendItem(dst, item)
	}
	return dst
}

func appendRun(dst []byte, run topicRun) []byte {
	return appendArray(kbin.AppendUuid(dst, run.topic), run.indexes, kbin.AppendInt32)
}

func appendHoldings(dst []byte, h holdings) []byte {
	var epochs []byte
	return appendArray(dst, h.runs(), func(dst []byte, run topicRun) []byte {
		epochs = appendArray(epochs[:0], run.indexes, func(dst []byte, index int32) []byte {
			return kbin.AppendInt32(dst, h[partition{Topic: run.topic, Index: index}])
		})
		return appendTag(appendRun(dst, run), epochs)
	})
}
