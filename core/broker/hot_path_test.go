package broker_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func mallocs() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// The count is the whole process's, and timers and growing files do allocate now
// and then. So the test asks for one stretch of requests with no allocation at
// all, which a single one per request, round or commit would rule out.
func TestSteadyProduceAndFetchDoNotAllocate(t *testing.T) {
	const stretches, roundsPerStretch = 200, 50
	for _, shards := range []int{1, 2} {
		for _, acks := range []int16{1, -1} {
			t.Run(fmt.Sprintf("shards=%d,acks=%d", shards, acks), func(t *testing.T) {
				b := start(t, shards, 2)
				producer, consumer := dial(t, b), dial(t, b)
				write, poll, read := frame(produce(acks, 100, 0, 1)), frame(fetch(0, 60_000, 0, 1)), frame(fetch(0, 0, 0, 1))
				const partitionBytes, tailBytes = 28, 6 // of a fetch, counted from its end
				offset := uint64(0)
				round := func() {
					for _, f := range [][]byte{poll, read} {
						for i := 1; i <= 2; i++ {
							binary.BigEndian.PutUint64(f[len(f)-tailBytes-i*partitionBytes+8:], offset)
						}
					}
					consumer.send(poll)
					producer.send(write)
					producer.receive()
					consumer.receive()
					consumer.send(read)
					if size := len(consumer.receive()); size < 400 || size > 500 {
						t.Fatalf("a response of %d bytes does not hold one record of each partition", size)
					}
					offset++
				}
				fewest := ^uint64(0)
				for stretch := 0; stretch < stretches && fewest > 0; stretch++ {
					before := mallocs()
					for range roundsPerStretch {
						round()
					}
					fewest = min(fewest, mallocs()-before)
				}
				if fewest > 0 {
					t.Errorf("every %d rounds allocated at least %d times", roundsPerStretch, fewest)
				}
			})
		}
	}
}

func TestSendfileCarriesLargeFetchesOnly(t *testing.T) {
	b := start(t, 1, 2)
	c := dial(t, b)
	sendfileBytesAfter := func(partition int32, valueBytes int) (sent, records int) {
		c.do(produce(1, valueBytes, partition), &kmsg.ProduceResponse{Version: produceVersion})
		resp := kmsg.FetchResponse{Version: fetchVersion}
		c.do(fetch(0, 0, partition), &resp)
		records = len(resp.Topics[0].Partitions[0].RecordBatches)
		c.do(&kmsg.ApiVersionsRequest{}, &kmsg.ApiVersionsResponse{}) // the counters are up to date after it
		return int(metric(t, b, "penstock_kafka_sendfile_bytes_total")), records
	}
	if sent, records := sendfileBytesAfter(0, 1000); sent != 0 || records < 1000 {
		t.Errorf("sendfile carried %d of a small fetch's %d bytes", sent, records)
	}
	// What a full socket leaves of a range may be small enough to be gathered.
	if sent, records := sendfileBytesAfter(1, 900_000); sent < records-32<<10 || records < 900_000 {
		t.Errorf("sendfile carried %d of a large fetch's %d bytes", sent, records)
	}
}

func TestAConnectionMovesToItsPartitionsShardWithoutReordering(t *testing.T) {
	const requests = 2000
	b := start(t, 2, 2)
	c := dial(t, b)
	for _, partition := range []int32{0, 1} {
		moves := metric(t, b, "penstock_kafka_connection_moves_total")
		go c.send(bytes.Repeat(frame(produce(-1, 100, partition)), requests))
		for offset := range int64(requests) {
			resp := kmsg.ProduceResponse{Version: produceVersion}
			must(t, resp.ReadFrom(c.receive()))
			if got := resp.Topics[0].Partitions[0]; got.ErrorCode != 0 || got.BaseOffset != offset {
				t.Fatalf("answer %d is %+v", offset, got)
			}
		}
		if moves = metric(t, b, "penstock_kafka_connection_moves_total") - moves; partition == 1 && moves != 1 {
			t.Errorf("the connection moved %v times, want once", moves)
		}
	}
	if crossed := metric(t, b, "penstock_shard_tasks_sent_total"); crossed > requests/2 {
		t.Errorf("%v tasks crossed shards", crossed)
	}
}

func TestAClientThatDoesNotReadIsNotReadFromAndHoldsUpNobody(t *testing.T) {
	const requests = 500
	b := start(t, 1, 1)
	slow, other := dial(t, b), dial(t, b)
	other.do(produce(1, 900_000, 0), &kmsg.ProduceResponse{Version: produceVersion})

	slow.send(bytes.Repeat(frame(fetch(0, 0, 0)), requests))
	for range 100 {
		other.do(produce(1, 10, 0), &kmsg.ProduceResponse{Version: produceVersion})
	}
	if started := metric(t, b, `penstock_kafka_requests_total{api="Fetch"`); started > requests/5 {
		t.Errorf("%v fetches started with none read", started)
	}
	for i := range requests {
		if size := len(slow.receive()); size < 900_000 {
			t.Fatalf("response %d has %d bytes", i, size)
		}
	}
}

func TestShutdownAnswersALongPoll(t *testing.T) {
	b := start(t, 2, 2)
	c := dial(t, b)
	c.send(frame(fetch(0, 600_000, 0, 1)))
	for metric(t, b, `penstock_kafka_requests_total{api="Fetch"`) == 0 {
		runtime.Gosched()
	}
	must(t, b.Close())
	resp := kmsg.FetchResponse{Version: fetchVersion}
	must(t, resp.ReadFrom(c.receive()))
	if got := resp.Topics[0].Partitions; len(got) != 2 || got[0].ErrorCode != 0 {
		t.Errorf("answered %+v", got)
	}
}
