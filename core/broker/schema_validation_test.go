package broker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func TestBatchesThatAreValidatedOffTheShardKeepTheirOrder(t *testing.T) {
	conn := connect(t, start(t, 2, 1).KafkaAddr())
	ask[*kmsg.IncrementalAlterConfigsResponse](t, conn, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "penstock.validate.mode", Value: new("reject")}},
	}}})
	request := func(codec batch.Codec, values ...string) *kmsg.ProduceRequest {
		req := produce(-1, 0, slices.Repeat([]int32{0}, len(values))...)
		for i, value := range values {
			req.Topics[0].Partitions[i].Records = batch.Append(nil, batch.NoProducer, codec, []batch.Record{{TimestampMs: 4e11, Value: []byte(value)}})
		}
		return req
	}
	for loading := true; loading; {
		loading = ask[*kmsg.ProduceResponse](t, conn, request(batch.None, "1")).Topics[0].Partitions[0].ErrorCode == kerr.KafkaStorageError.Code
	}

	broken := `"` + strings.Repeat("v", 200<<10)
	large := broken + `"`
	requests := []*kmsg.ProduceRequest{request(batch.None, large, "1", broken, large), request(batch.Zstd, broken, large), request(batch.None, "1")}
	for _, req := range requests {
		must(t, conn.Send(req))
	}
	var got []int64
	for range requests {
		resp, err := conn.Receive()
		must(t, err)
		for _, p := range resp.(*kmsg.ProduceResponse).Topics[0].Partitions {
			if got = append(got, p.BaseOffset); (p.BaseOffset < 0) != (p.ErrorCode == kerr.InvalidRecord.Code) {
				t.Errorf("offset %d came with error %d", p.BaseOffset, p.ErrorCode)
			}
		}
	}
	if want := []int64{1, 2, -1, 3, -1, 4, 5}; !slices.Equal(got, want) {
		t.Errorf("offsets are %v, want %v", got, want)
	}

	req := produce(-1, 0, 0)
	req.Topics[0].Partitions[0].Records = batch.Append(nil, batch.NoProducer, batch.Zstd,
		[]batch.Record{{TimestampMs: 4e11, Value: []byte("{")}, {TimestampMs: 4e11, Value: []byte(broken)}})
	if named := ask[*kmsg.ProduceResponse](t, conn, req).Topics[0].Partitions[0].ErrorRecords; len(named) != 2 {
		t.Errorf("%d records are named, want 2", len(named))
	}
}
