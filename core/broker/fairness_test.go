package broker_test

import (
	"bytes"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

const turnsMetric = "penstock_shard_turns_total"

func TestPipelinedFetchesShareTheShard(t *testing.T) {
	const requests, mostPerTurn = 20_000, 256
	b := start(t, 1, 1)
	c := dial(t, b)
	before := metric(t, b, turnsMetric)
	go c.send(bytes.Repeat(frame(fetch(0, 0, 0)), requests))
	for range requests {
		c.receive()
	}
	if turns := metric(t, b, turnsMetric) - before; turns < requests/mostPerTurn {
		t.Errorf("%d requests took only %v turns of the loop", requests, turns)
	}
}

func TestACostlyProduceSharesTheShardAndIsNotOvertaken(t *testing.T) {
	const batches = 20
	b := start(t, 1, 1)
	c := dial(t, b)
	costly := produce(1, 0, slices.Repeat([]int32{0}, batches)...)
	for i := range costly.Topics[0].Partitions {
		costly.Topics[0].Partitions[i].Records = batch.Append(nil, batch.NoProducer, batch.Gzip, []batch.Record{{TimestampMs: 4e11, Value: make([]byte, 15<<20)}})
	}
	before := metric(t, b, turnsMetric)
	c.send(append(frame(costly), frame(produce(1, 10, 0))...))

	var offsets []int64
	for range 2 {
		resp := kmsg.ProduceResponse{Version: produceVersion}
		must(t, resp.ReadFrom(c.receive()))
		for _, p := range resp.Topics[0].Partitions {
			offsets = append(offsets, p.BaseOffset)
		}
	}
	if !slices.IsSorted(offsets) || offsets[0] != 0 || offsets[batches] != batches {
		t.Errorf("offsets are %v", offsets)
	}
	if turns := metric(t, b, turnsMetric) - before; turns < batches/4 {
		t.Errorf("decompressing %d large batches took only %v turns of the loop", batches, turns)
	}
}

func TestAWideFetchThatRestsAndParksMissesNoRecord(t *testing.T) {
	const count = 1000
	all := make([]int32, count)
	for i := range all {
		all[i] = int32(i)
	}
	b := start(t, 2, count)
	consumer, producer := dial(t, b), dial(t, b)
	req := fetch(0, 60_000, all...)
	for _, index := range []int32{999, 0, 501, 0, 2} {
		consumer.send(frame(req))
		producer.do(produce(1, 10, index), &kmsg.ProduceResponse{Version: produceVersion})
		resp := kmsg.FetchResponse{Version: fetchVersion}
		must(t, resp.ReadFrom(consumer.receive()))
		for _, p := range resp.Topics[0].Partitions {
			if p.ErrorCode != 0 || (len(p.RecordBatches) > 0) != (p.Partition == index) {
				t.Fatalf("after a write to %d, partition %d has %d bytes and error %d", index, p.Partition, len(p.RecordBatches), p.ErrorCode)
			}
		}
		req.Topics[0].Partitions[index].FetchOffset++
	}
}

func TestAClientThatStopsSendingStillGetsItsAnswers(t *testing.T) {
	c := dial(t, start(t, 2, 2))
	c.send(append(frame(produce(-1, 10, 0, 1)), frame(&kmsg.MetadataRequest{Version: 1})...))
	must(t, c.conn.(*net.TCPConn).CloseWrite())
	c.receive()
	resp := kmsg.MetadataResponse{Version: 1}
	must(t, resp.ReadFrom(c.receive()))
	if len(resp.Topics) != 1 {
		t.Errorf("metadata has %d topics", len(resp.Topics))
	}
}

func TestNamingAResourceManyTimesGetsOneAnswer(t *testing.T) {
	c := dial(t, start(t, 1, 1))
	asked := []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	resp := kmsg.DescribeConfigsResponse{Version: 1}
	c.do(&kmsg.DescribeConfigsRequest{Version: 1, Resources: slices.Repeat(asked, 20_000)}, &resp)
	if len(resp.Resources) != 1 || len(resp.Resources[0].Configs) == 0 {
		t.Errorf("got %d answers", len(resp.Resources))
	}
}
