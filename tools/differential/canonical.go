package differential

import (
	"cmp"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// brokerTime stands for any reading of a broker's clock during the sequence.
const brokerTime = 1111111111111

// canonicalise takes out of a response what may differ between any two brokers:
// generated ids, times, texts, addresses, hash order, and other sequences' names.
func (s *sequence) canonicalise(from *side, req kmsg.Request, resp kmsg.Response) {
	s.dropOthers(req, resp)
	eachField(reflect.ValueOf(resp), func(name string, field reflect.Value) {
		switch name {
		case "ErrorMessage":
			field.SetZero()
		case "Documentation":
			if !field.IsNil() {
				field.Elem().SetString("text")
			}
		case "Dir":
			field.SetString("path")
		case "TotalBytes", "UsableBytes":
			field.SetInt(min(field.Int(), 1))
		case "Port":
			if _, port, _ := net.SplitHostPort(from.Addr); port == strconv.FormatInt(field.Int(), 10) {
				field.SetInt(9092)
			}
		case "LogAppendTime", "Timestamp", "LastTimestamp", "StartTimestamp":
			field.SetInt(s.maskTime(field.Int()))
		case "RecordBatches":
			s.maskBatches(field.Bytes())
		case "MemberAssignment":
			field.SetBytes(sortedAssignment(field.Bytes()))
		}
	})
	// New ids are numbered in the order of what holds them, and known ones then
	// decide the order of what they lead.
	sortHashed(req, resp)
	from.ids.translate(resp, fromBroker)
	sortHashed(req, resp)
}

// maskTime relies on the sequence's own timestamps being far from the present.
func (s *sequence) maskTime(ms int64) int64 {
	const slackMs = 1000
	if s.startMs-slackMs <= ms && ms <= time.Now().UnixMilli()+slackMs {
		return brokerTime
	}
	return ms
}

func (s *sequence) maskBatches(records []byte) {
	for _, b := range batchesIn(records) {
		setInt64(b, firstTimestampAt, s.maskTime(b.FirstTimestamp()))
		setInt64(b, maxTimestampAt, s.maskTime(b.MaxTimestamp()))
	}
	// A batch that a limit has cut counts only by its size.
	clear(records[wholeBytes(records):])
}

// dropOthers narrows a listing of the whole cluster to this sequence's names.
func (s *sequence) dropOthers(req kmsg.Request, resp kmsg.Response) {
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		if len(req.Topics) == 0 {
			keepOwn(s, resp, func(t kmsg.MetadataResponseTopic) string { return *t.Topic })
		}
	case *kmsg.DescribeTopicPartitionsRequest:
		if len(req.Topics) == 0 {
			keepOwn(s, resp, func(t kmsg.DescribeTopicPartitionsResponseTopic) string { return *t.Topic })
		}
	case *kmsg.DescribeLogDirsRequest:
		keepOwn(s, resp, func(t kmsg.DescribeLogDirsResponseDirTopic) string { return t.Topic })
	case *kmsg.ListGroupsRequest:
		keepOwn(s, resp, func(g kmsg.ListGroupsResponseGroup) string { return g.Group })
	case *kmsg.ListTransactionsRequest:
		keepOwn(s, resp, func(t kmsg.ListTransactionsResponseTransactionState) string { return t.TransactionalID })
	case *kmsg.ListConfigResourcesRequest:
		keepOwn(s, resp, func(r kmsg.ListConfigResourcesResponseConfigResource) string { return r.Name })
	case *kmsg.DescribeUserSCRAMCredentialsRequest:
		if len(req.Users) == 0 {
			keepOwn(s, resp, func(r kmsg.DescribeUserSCRAMCredentialsResponseResult) string { return r.User })
		}
	case *kmsg.DescribeClientQuotasRequest:
		keepOwn(s, resp, func(e kmsg.DescribeClientQuotasResponseEntry) string {
			return *cmp.Or(e.Entity[0].Name, e.Entity[len(e.Entity)-1].Name, new(""))
		})
	}
}

func keepOwn[T any](s *sequence, resp kmsg.Response, nameOf func(T) string) {
	eachList(resp, func(list *[]T) {
		var own []T
		for _, item := range *list {
			if name := nameOf(item); strings.HasPrefix(name, s.prefix) || name == thisBroker.name {
				own = append(own, item)
			}
		}
		*list = own
	})
}

// sortHashed sorts the lists that Kafka fills from hash tables, or shuffles.
func sortHashed(req kmsg.Request, resp kmsg.Response) {
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		sortLists[kmsg.ProduceResponseTopicPartition](resp)
		sortLists[kmsg.ProduceResponseTopic](resp)
	case *kmsg.FetchRequest:
		sortLists[kmsg.FetchResponseTopicPartitionAbortedTransaction](resp)
	case *kmsg.ListOffsetsRequest:
		sortLists[kmsg.ListOffsetsResponseTopicPartition](resp)
		sortLists[kmsg.ListOffsetsResponseTopic](resp)
	case *kmsg.MetadataRequest:
		sortLists[kmsg.MetadataResponseTopicPartition](resp)
		sortLists[kmsg.MetadataResponseTopic](resp)
	case *kmsg.CreateTopicsRequest:
		sortLists[kmsg.CreateTopicsResponseTopic](resp)
	case *kmsg.CreatePartitionsRequest:
		sortLists[kmsg.CreatePartitionsResponseTopic](resp)
	case *kmsg.DeleteTopicsRequest:
		sortLists[kmsg.DeleteTopicsResponseTopic](resp)
	case *kmsg.DeleteRecordsRequest:
		sortLists[kmsg.DeleteRecordsResponseTopicPartition](resp)
		sortLists[kmsg.DeleteRecordsResponseTopic](resp)
	case *kmsg.DescribeConfigsRequest:
		sortLists[kmsg.DescribeConfigsResponseResourceConfig](resp)
	case *kmsg.DescribeLogDirsRequest:
		sortLists[kmsg.DescribeLogDirsResponseDirTopicPartition](resp)
		sortLists[kmsg.DescribeLogDirsResponseDirTopic](resp)
	case *kmsg.DescribeProducersRequest:
		sortLists[kmsg.DescribeProducersResponseTopicPartitionActiveProducer](resp)
	case *kmsg.ListConfigResourcesRequest:
		sortLists[kmsg.ListConfigResourcesResponseConfigResource](resp)
	case *kmsg.OffsetFetchRequest:
		sortOffsetListings(req, resp.(*kmsg.OffsetFetchResponse))
	case *kmsg.JoinGroupRequest:
		sortLists[kmsg.JoinGroupResponseMember](resp)
	case *kmsg.DescribeGroupsRequest:
		sortLists[kmsg.DescribeGroupsResponseGroupMember](resp)
		sortLists[kmsg.DescribeGroupsResponseGroup](resp)
	case *kmsg.ListGroupsRequest:
		sortLists[kmsg.ListGroupsResponseGroup](resp)
	case *kmsg.DeleteGroupsRequest:
		sortLists[kmsg.DeleteGroupsResponseGroup](resp)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		sortPartitions(resp)
		sortLists[kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic](resp)
	case *kmsg.ConsumerGroupDescribeRequest:
		sortPartitions(resp)
		for _, m := range all[kmsg.ConsumerGroupDescribeResponseGroupMember](resp) {
			slices.Sort(m.SubscribedTopics)
		}
		sortLists[kmsg.AssignmentTopicPartition](resp)
		sortLists[kmsg.ConsumerGroupDescribeResponseGroupMember](resp)
		sortLists[kmsg.ConsumerGroupDescribeResponseGroup](resp)
	case *kmsg.AddPartitionsToTxnRequest:
		sortLists[kmsg.AddPartitionsToTxnResponseTopicPartition](resp)
		sortLists[kmsg.AddPartitionsToTxnResponseTopic](resp)
	case *kmsg.WriteTxnMarkersRequest:
		sortLists[kmsg.WriteTxnMarkersResponseMarkerTopicPartition](resp)
		sortLists[kmsg.WriteTxnMarkersResponseMarkerTopic](resp)
	case *kmsg.DescribeTransactionsRequest:
		sortPartitions(resp)
		sortLists[kmsg.DescribeTransactionsResponseTransactionStateTopic](resp)
	case *kmsg.ListTransactionsRequest:
		slices.Sort(resp.(*kmsg.ListTransactionsResponse).UnknownStateFilters)
		sortLists[kmsg.ListTransactionsResponseTransactionState](resp)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		sortLists[kmsg.AlterUserSCRAMCredentialsResponseResult](resp)
	case *kmsg.DescribeUserSCRAMCredentialsRequest:
		sortLists[kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo](resp)
		sortLists[kmsg.DescribeUserSCRAMCredentialsResponseResult](resp)
	case *kmsg.AlterClientQuotasRequest:
		sortLists[kmsg.AlterClientQuotasResponseEntryEntity](resp)
		sortLists[kmsg.AlterClientQuotasResponseEntry](resp)
	case *kmsg.DescribeClientQuotasRequest:
		sortLists[kmsg.DescribeClientQuotasResponseEntryEntity](resp)
		sortLists[kmsg.DescribeClientQuotasResponseEntryValue](resp)
		sortLists[kmsg.DescribeClientQuotasResponseEntry](resp)
	}
}

// sortOffsetListings sorts the offsets of each group that was asked for all of them.
func sortOffsetListings(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	if req.Topics == nil {
		sortLists[kmsg.OffsetFetchResponseTopicPartition](resp)
		sortLists[kmsg.OffsetFetchResponseTopic](resp)
	}
	for i := range min(len(req.Groups), len(resp.Groups)) {
		if req.Groups[i].Topics == nil {
			sortLists[kmsg.OffsetFetchResponseGroupTopicPartition](&resp.Groups[i])
			sortLists[kmsg.OffsetFetchResponseGroupTopic](&resp.Groups[i])
		}
	}
}

func sortLists[T any](m message) {
	eachList(m, func(list *[]T) {
		slices.SortStableFunc(*list, func(a, b T) int { return strings.Compare(render(&a), render(&b)) })
	})
}

func sortPartitions(m message) {
	eachField(reflect.ValueOf(m), func(name string, field reflect.Value) {
		if indexes, ok := field.Interface().([]int32); ok && name == "Partitions" {
			slices.Sort(indexes)
		}
	})
}

// sortedAssignment is for the assignments that a consumer group encodes for its classic members.
func sortedAssignment(encoded []byte) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(encoded) != nil || len(assignment.AppendTo(nil)) != len(encoded) {
		return encoded
	}
	sortPartitions(&assignment)
	sortLists[kmsg.ConsumerMemberAssignmentTopic](&assignment)
	return assignment.AppendTo(nil)
}
