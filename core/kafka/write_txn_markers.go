package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
)

// Between Kafka's brokers this API ends every transaction. Here only an operator
// uses it, to abort one that hangs.
var writeTxnMarkersAPI = api{min: 1, max: 2, serve: blocking(forEach(onCluster(opAlter).orOnCluster(opClusterAction), caller.writeTxnMarkers))}

func (c caller) writeTxnMarkers(allow guard, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, m := range req.Markers {
		marker := batch.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch}
		written := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		topics := mergeTopics(m.Topics,
			func(t *kmsg.WriteTxnMarkersRequestMarkerTopic) (string, *[]int32) { return t.Topic, &t.Partitions },
			func(index int32) int32 { return index })
		for _, t := range topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				p, err := c.allowedPartition(allow, t.Topic, index)
				if err == nil {
					err = c.Transactions.ForceMarker(p, marker, m.TransactionVersion >= 2)
				}
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: errcode.Of(err)})
			}
			written.Topics = append(written.Topics, topic)
		}
		if len(topics) > 0 {
			resp.Markers = append(resp.Markers, written)
		}
	}
	return resp
}
