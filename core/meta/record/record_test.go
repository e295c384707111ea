package record

import (
	"reflect"
	"testing"

	"github.com/penstock-io/penstock/core/meta"
)

func TestEncodingDoesNotChange(t *testing.T) {
	const stored = `{"name":"orders","settings":{"a":"b"},"partitions":"BxgCBAYICgwO"}`
	want := &meta.Topic{ID: meta.TopicID{1}, Name: "orders", Settings: map[string]string{"a": "b"}, Partitions: []meta.Partition{
		{Epoch: 1, Owner: 2, Holder: 3, ServedEpoch: 4, Target: 5, VouchedOffset: 6, Pinned: true, Stranded: true, Vouched: true},
	}}
	if got, err := DecodeTopic(want.ID, []byte(stored)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWideTopicStaysSmall(t *testing.T) {
	topic := &meta.Topic{Name: "wide", Partitions: make([]meta.Partition, 10_000)}
	for i := range topic.Partitions {
		topic.Partitions[i] = meta.NewPartition(int32(i % 3))
	}
	if size := len(EncodeTopic(topic)); size > 10_000 {
		t.Errorf("10,000 new partitions take %d bytes", size)
	}
}

func TestDamageIsAnError(t *testing.T) {
	for _, stored := range []string{``, `{"name":"a"}`, `{"partitions":"AQAC"}`, `{"partitions":"/////w8="}`, `{"partitions":"BxgC"}`} {
		if got, err := DecodeTopic(meta.TopicID{1}, []byte(stored)); err == nil {
			t.Errorf("%s gave %+v", stored, got)
		}
	}
}
