package differential

import (
	"cmp"
	"net"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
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
	for _, b := range wire.Batches(records) {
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
