package broker_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// commitOf has about 1 KiB for each time that it names the first partition.
func commitOf(offset int64, repeats int) *kmsg.OffsetCommitRequest {
	one := []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new(strings.Repeat("m", 1000))}}
	return &kmsg.OffsetCommitRequest{
		Version: 7, Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: slices.Repeat(one, repeats)}},
	}
}

func TestARequestThatIsDecodedOffTheShardIsNotOvertaken(t *testing.T) {
	b := start(t, 2, 1)
	commitAt(t, b, "readers", 0, 1)
	conn := connect(t, b.KafkaAddr())
	must(t, conn.WriteRaw(append(conn.Frame(commitOf(2, 500)), conn.Frame(commitOf(3, 1))...)))
	for _, partitions := range []int{500, 1} {
		resp, err := conn.Receive()
		must(t, err)
		if got := resp.(*kmsg.OffsetCommitResponse).Topics[0].Partitions; len(got) != partitions || got[0].ErrorCode != 0 {
			t.Fatalf("got %d partitions and error %d, want %d and none", len(got), got[0].ErrorCode, partitions)
		}
	}
	if got := committedAt(t, b, "readers", 0); got != 3 {
		t.Errorf("the offset is %d, want the later commit's", got)
	}
}

func TestALargeMalformedRequestEndsItsConnectionUnanswered(t *testing.T) {
	b := start(t, 1, 1)
	conn := connect(t, b.KafkaAddr())
	whole := conn.Frame(commitOf(2, 500))
	cut := whole[:len(whole)-100]
	binary.BigEndian.PutUint32(cut, uint32(len(cut)-4))
	must(t, conn.WriteRaw(cut))
	mustBeHungUp(t, conn)
	if got := metric(t, b, "penstock_kafka_malformed_requests_total"); got != 1 {
		t.Errorf("counted %v malformed requests", got)
	}
}
