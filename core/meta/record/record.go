// Package record is how a topic is stored, alike in the embedded store, in etcd and in the durable store.
//
// Only those three may call it, and each has a format version that must rise when this encoding changes. Its types
// are apart from meta's so that renaming a field there can never change what is stored.
package record

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/golang/snappy"

	"github.com/penstock-io/penstock/core/meta"
)

// topic is stored as JSON, under a key that holds its id.
type topic struct {
	Name     string            `json:"name"`
	Settings map[string]string `json:"settings,omitempty"`
	// Partitions is a Snappy block with seven signed varints for each partition: Epoch, Owner, Holder, ServedEpoch,
	// Target, VouchedOffset and the flags. Neighbours are much alike, so a partition takes about a byte.
	Partitions []byte `json:"partitions"`
}

const (
	flagPinned = 1 << iota
	flagStranded
	flagVouched
)

// maxPartitionsBytes is far beyond any topic. It keeps a damaged length from exhausting memory.
const maxPartitionsBytes = 256 << 20

type partitionFields [7]int64

// EncodeTopic returns all of t but its id.
func EncodeTopic(t *meta.Topic) []byte {
	var packed []byte
	for _, p := range t.Partitions {
		flags := flag(p.Pinned, flagPinned) | flag(p.Stranded, flagStranded) | flag(p.Vouched, flagVouched)
		fields := partitionFields{int64(p.Epoch), int64(p.Owner), int64(p.Holder), int64(p.ServedEpoch), int64(p.Target), p.VouchedOffset, flags}
		for _, field := range fields {
			packed = binary.AppendVarint(packed, field)
		}
	}
	return JSON(topic{Name: t.Name, Settings: t.Settings, Partitions: snappy.Encode(nil, packed)})
}

func flag(set bool, bit int64) int64 {
	if set {
		return bit
	}
	return 0
}

// DecodeTopic is the reverse of EncodeTopic.
func DecodeTopic(id meta.TopicID, data []byte) (*meta.Topic, error) {
	var stored topic
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("topic %s: %w", id, err)
	}
	partitions, err := decodePartitions(stored.Partitions)
	if err != nil {
		return nil, fmt.Errorf("the partitions of topic %s: %w", id, err)
	}
	return &meta.Topic{ID: id, Name: stored.Name, Partitions: partitions, Settings: stored.Settings}, nil
}

func decodePartitions(block []byte) ([]meta.Partition, error) {
	if size, err := snappy.DecodedLen(block); err != nil || size > maxPartitionsBytes {
		return nil, snappy.ErrCorrupt
	}
	packed, err := snappy.Decode(nil, block)
	if err != nil {
		return nil, err
	}
	var partitions []meta.Partition
	for len(packed) > 0 {
		var f partitionFields
		for i := range f {
			var size int
			if f[i], size = binary.Varint(packed); size <= 0 {
				return nil, errors.New("the last is cut short")
			}
			packed = packed[size:]
		}
		partitions = append(partitions, meta.Partition{
			Epoch: int32(f[0]), Owner: int32(f[1]), Holder: int32(f[2]), ServedEpoch: int32(f[3]), Target: int32(f[4]),
			VouchedOffset: f[5], Pinned: f[6]&flagPinned != 0, Stranded: f[6]&flagStranded != 0, Vouched: f[6]&flagVouched != 0,
		})
	}
	return partitions, nil
}

// JSON encodes a value that is made of only strings, integers and booleans, and so cannot fail to encode.
func JSON[Plain any](value Plain) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
