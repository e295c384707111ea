package differential

import (
	"reflect"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// unordered names the lists in each API's response that Kafka fills from hash tables, or shuffles.
var unordered = map[kmsg.Key][]string{
	kmsg.Produce:                      {"Topics", "Partitions"},
	kmsg.Fetch:                        {"AbortedTransactions"},
	kmsg.ListOffsets:                  {"Topics", "Partitions"},
	kmsg.Metadata:                     {"Topics", "Partitions"},
	kmsg.CreateTopics:                 {"Topics"},
	kmsg.CreatePartitions:             {"Topics"},
	kmsg.DeleteTopics:                 {"Topics"},
	kmsg.DeleteRecords:                {"Topics", "Partitions"},
	kmsg.DescribeConfigs:              {"Configs"},
	kmsg.DescribeLogDirs:              {"Topics", "Partitions"},
	kmsg.DescribeProducers:            {"ActiveProducers"},
	kmsg.ListConfigResources:          {"ConfigResources"},
	kmsg.JoinGroup:                    {"Members"},
	kmsg.DescribeGroups:               {"Groups", "Members"},
	kmsg.ListGroups:                   {"Groups"},
	kmsg.DeleteGroups:                 {"Groups"},
	kmsg.ConsumerGroupHeartbeat:       {"Topics", "Partitions"},
	kmsg.ConsumerGroupDescribe:        {"Groups", "Members", "SubscribedTopics", "TopicPartitions", "Partitions"},
	kmsg.AddPartitionsToTxn:           {"Topics", "Partitions"},
	kmsg.WriteTxnMarkers:              {"Topics", "Partitions"},
	kmsg.DescribeTransactions:         {"Topics", "Partitions"},
	kmsg.ListTransactions:             {"TransactionStates", "UnknownStateFilters"},
	kmsg.AlterUserSCRAMCredentials:    {"Results"},
	kmsg.DescribeUserSCRAMCredentials: {"Results", "CredentialInfos"},
	kmsg.AlterClientQuotas:            {"Entries", "Entity"},
	kmsg.DescribeClientQuotas:         {"Entries", "Entity", "Values"},
}

// sortHashed sorts a response's unordered lists.
func sortHashed(req kmsg.Request, resp kmsg.Response) {
	if req, ok := req.(*kmsg.OffsetFetchRequest); ok {
		sortOffsetListings(req, resp.(*kmsg.OffsetFetchResponse))
	}
	sortLists(resp, unordered[kmsg.Key(req.Key())]...)
}

// sortOffsetListings sorts the offsets of each group that was asked for all of them.
func sortOffsetListings(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	if req.Topics == nil {
		sortLists(&struct {
			Topics []kmsg.OffsetFetchResponseTopic
		}{resp.Topics}, "Topics", "Partitions") // not those under Groups
	}
	for i := range min(len(req.Groups), len(resp.Groups)) {
		if req.Groups[i].Topics == nil {
			sortLists(&resp.Groups[i], "Topics", "Partitions")
		}
	}
}

// sortLists sorts, in place and innermost first, every list in m that has one of these names.
func sortLists(m message, names ...string) {
	eachField(reflect.ValueOf(m), func(name string, field reflect.Value) {
		if !slices.Contains(names, name) {
			return
		}
		switch list := field.Interface().(type) {
		case []int32:
			slices.Sort(list)
		case []string:
			slices.Sort(list)
		default:
			sort.SliceStable(list, func(a, b int) bool { return renderValue("", field.Index(a)) < renderValue("", field.Index(b)) })
		}
	})
}

// sortedAssignment is for the assignments that a consumer group encodes for its classic members.
func sortedAssignment(encoded []byte) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(encoded) != nil || len(assignment.AppendTo(nil)) != len(encoded) {
		return encoded
	}
	sortLists(&assignment, "Topics", "Partitions")
	return assignment.AppendTo(nil)
}
