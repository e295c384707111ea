package pressure

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// nuisance is a kind of client that sends some bytes, and then neither reads nor hangs up.
type nuisance struct {
	name  string
	count int
	sends []byte
}

func nuisances(t *testing.T) []nuisance {
	usual, large := frame(produce(make([]byte, 1<<20))), frame(produce(make([]byte, 20<<20)))
	everything := frame(&kmsg.MetadataRequest{Version: 1})
	return []nuisance{
		{"that idle", 5000, nil},
		{"with oversize frames", 100, binary.BigEndian.AppendUint32(nil, 1<<30)},
		{"with a batch of 4 GiB, decompressed", 8, frame(produce(bomb(t)))},
		{"with arrays that claim a million elements", 50, overclaim()},
		{"that never read records", 100, bytes.Repeat(frame(fetch(1, 0)), 20)},
		{"that never read metadata", 200, bytes.Repeat(everything, 1000)},
		{"that wait for 90,000 partitions", 40, frame(fetch(90_000, 1<<40))},
		{"with the start of a small request", 300, everything[:len(everything)-1]},
		{"with half of a usual request", 300, usual[:len(usual)/2]},
		{"with half of a large request", 100, large[:len(large)/2]},
	}
}

func frame(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1) }

func produce(records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 8, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: backlogTopic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1, Records: records}}},
	}}
}

func fetch(partitions, offset int64) *kmsg.FetchRequest {
	topic := kmsg.FetchRequestTopic{Topic: backlogTopic}
	for index := range int32(partitions) {
		topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{Partition: index, FetchOffset: offset, PartitionMaxBytes: 50 << 20})
	}
	return &kmsg.FetchRequest{Version: 7, ReplicaID: -1, MaxWaitMillis: 600_000, MinBytes: 1, MaxBytes: 50 << 20, Topics: []kmsg.FetchRequestTopic{topic}}
}

// overclaim is a CreateTopics request whose count of topics is as large as its length lets it be.
func overclaim() []byte {
	const paddingBytes = 1<<20 - 100
	request := frame(new(kmsg.CreateTopicsRequest))
	request = append(binary.BigEndian.AppendUint32(request[:len(request)-8], paddingBytes), make([]byte, paddingBytes)...)
	binary.BigEndian.PutUint32(request, uint32(len(request)-4))
	return request
}

// bomb is a batch within max.message.bytes whose zstd frames hold 4 GiB.
func bomb(t *testing.T) []byte {
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	b := kmsg.RecordBatch{
		Magic: 2, Attributes: int16(batch.Zstd), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1,
		Records: bytes.Repeat(encoder.EncodeAll(make([]byte, 16<<20), nil), 256),
	}
	const lengthEnd, checksumEnd = 12, 21
	unsealed := b.AppendTo(nil)
	b.Length, b.CRC = int32(len(unsealed)-lengthEnd), int32(crc32.Checksum(unsealed[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

// crowd keeps its connections until the test ends.
type crowd struct {
	addr    string
	conns   []net.Conn
	dialing sync.WaitGroup
	sending sync.WaitGroup
}

func newCrowd(t *testing.T, addr string) *crowd {
	c := &crowd{addr: addr}
	t.Cleanup(func() {
		c.dialing.Wait()
		for _, conn := range c.conns {
			must(t, conn.Close())
		}
		c.sending.Wait()
	})
	return c
}

// add says on its channel when all have connected. Their writes may never end, or fail when the broker hangs up.
func (c *crowd) add(kind nuisance) chan error {
	arrived := make(chan error, 1)
	c.dialing.Go(func() {
		for range kind.count {
			conn, err := net.Dial("tcp", c.addr)
			if err != nil {
				arrived <- err
				return
			}
			c.conns = append(c.conns, conn)
			c.sending.Go(func() { _, _ = conn.Write(kind.sends) })
		}
		arrived <- nil
	})
	return arrived
}
