package fuzz

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	kills          = 50
	recordsPerLife = 600
	killPartitions = 6
)

// A killLoad is one idempotent franz-go producer that outlives every broker. It is
// the only writer, so the nth record that it sends to a partition belongs at offset n.
type killLoad struct {
	producer     *kgo.Client
	answers      chan error // one for each record
	sent         [killPartitions]int64
	acknowledged [killPartitions]atomic.Int64
}

func killValue(partition int32, offset int64) []byte {
	size := 20 + offset*37%400
	if offset%500 == 499 {
		size = 150 << 10
	}
	return payload(uint64(partition), uint64(offset), int(size))
}

func newKillLoad(t *testing.T, addr string) *killLoad {
	producer, err := kgo.NewClient(
		kgo.SeedBrokers(addr),
		kgo.DefaultProduceTopic(loadTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.StopProducerOnDataLossDetected(),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		// Many small requests, so that a kill finds some in flight.
		kgo.MaxBufferedRecords(48),
		kgo.ProducerLinger(0),
		kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }),
		kgo.MetadataMinAge(10*time.Millisecond),
	)
	must(t, err)
	t.Cleanup(producer.Close)
	return &killLoad{producer: producer, answers: make(chan error, recordsPerLife)}
}

func (l *killLoad) produce(ctx context.Context) {
	for i := range int32(recordsPerLife) {
		partition := i % killPartitions
		offset := l.sent[partition]
		l.sent[partition]++
		l.producer.Produce(ctx, &kgo.Record{Partition: partition, Value: killValue(partition, offset)}, func(record *kgo.Record, err error) {
			if err == nil && record.Offset != offset {
				err = fmt.Errorf("record %d of partition %d was acknowledged at offset %d", offset, partition, record.Offset)
			}
			l.acknowledged[partition].Add(1)
			l.answers <- err
		})
	}
}

func (l *killLoad) await(records int) error {
	for range records {
		select {
		case err := <-l.answers:
			if err != nil {
				return err
			}
		case <-time.After(patience):
			return fmt.Errorf("no record was acknowledged for %v", patience)
		}
	}
	return nil
}

// check reads every partition from its start.
func (l *killLoad) check(addr string) error {
	c, err := dial(addr)
	if err != nil {
		return err
	}
	defer c.Close()
	for partition := range int32(killPartitions) {
		p, acknowledged := topicPartition{loadTopic, partition}, l.acknowledged[partition].Load()
		values, err := c.readAll(p)
		if err != nil {
			return err
		}
		if int64(len(values)) != acknowledged {
			return fmt.Errorf("%v has %d records, and %d were acknowledged", p, len(values), acknowledged)
		}
		for offset, value := range values {
			if !bytes.Equal(value, killValue(partition, int64(offset))) {
				return fmt.Errorf("%v has the wrong record at offset %d", p, offset)
			}
		}
	}
	return nil
}

func killShards(life int) int { return 1 + life%3 }

func killConfig(life int) string {
	return fmt.Sprintf("shards: {count: %d}\nstorage: {wal: {rotation: {max_bytes: 262144}}}\n", killShards(life))
}

// live kills the broker part-way through a burst of records, restarts it with
// another shard count, and lets the producer finish the burst.
func (l *killLoad) live(ctx context.Context, server *servers.Process, nextLife, killAfter int) error {
	go l.produce(ctx)
	if err := l.await(killAfter); err != nil {
		return err
	}
	if err := server.Kill(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(server.Dir, "penstock.yaml"), []byte(killConfig(nextLife)), 0o600); err != nil {
		return err
	}
	if err := server.Restart(ctx); err != nil {
		return err
	}
	if err := l.await(recordsPerLife - killAfter); err != nil {
		return err
	}
	log := server.LogTail()
	if last := strings.LastIndex(log, " shards="); last < 0 || !strings.HasPrefix(log[last:], fmt.Sprintf(" shards=%d ", killShards(nextLife))) {
		return fmt.Errorf("the broker is not running %d shards", killShards(nextLife))
	}
	return l.check(server.Addr)
}

func TestKillUnderIdempotentLoadLosesAndRepeatsNothing(t *testing.T) {
	server, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Config: killConfig(0)})
	must(t, err)
	defer func() { must(t, server.Stop()) }()
	c, err := dial(server.Addr)
	must(t, err)
	defer c.Close()
	must(t, c.createTopic(loadTopic, killPartitions))

	load, random := newKillLoad(t, server.Addr), newRandom(0)
	for life := range kills {
		if err := load.live(t.Context(), server, life+1, 1+random.IntN(recordsPerLife/2)); err != nil {
			t.Fatalf("seed %d: kill %d: %v\n%s", *seed, life+1, err, server.LogTail())
		}
	}
}
