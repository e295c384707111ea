package differential

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// erasePairs pairs the answers' elements of type T by position. Where excused
// says so of a pair that differs, Penstock's becomes Kafka's.
func erasePairs[T any](x *exchange, excused func(want, got *T) bool) (erased bool) {
	wants, gots := all[T](x.want.resp), all[T](x.got.resp)
	if len(wants) != len(gots) {
		return false
	}
	for i, want := range wants {
		if !reflect.DeepEqual(want, gots[i]) && excused(want, gots[i]) {
			*gots[i], erased = *want, true
		}
	}
	return erased
}

// eraseWhole takes Kafka's answer for Penstock's, if excused.
func eraseWhole(x *exchange, excused bool) bool {
	if excused {
		x.got = x.want
	}
	return excused
}

// eraseItems deletes elements of type T from one answer.
func eraseItems[T any](from message, excused func(T) bool) (erased bool) {
	eachList(from, func(list *[]T) {
		before := len(*list)
		if *list = slices.DeleteFunc(*list, excused); len(*list) == 0 && before > 0 {
			*list = nil
		}
		erased = erased || len(*list) < before
	})
	return erased
}

// eraseFewerAPIs leaves the features that Penstock claims. run.checkVersions has compared the APIs.
func eraseFewerAPIs(_ *sequence, x *exchange) bool {
	want, ok := x.want.resp.(*kmsg.ApiVersionsResponse)
	if !ok || !succeeded(x.want) || !succeeded(x.got) {
		return false
	}
	got := x.got.resp.(*kmsg.ApiVersionsResponse)
	claimsMore := slices.ContainsFunc(got.FinalizedFeatures, func(ours kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return !slices.ContainsFunc(want.FinalizedFeatures, func(theirs kmsg.ApiVersionsResponseFinalizedFeature) bool { return render(&theirs) == render(&ours) })
	})
	return eraseWhole(x, !claimsMore)
}

func eraseExtraSettings(_ *sequence, x *exchange) bool {
	isExtra := func(name string) bool {
		return name == "write.caching" || strings.HasPrefix(name, "penstock.") || strings.HasPrefix(name, "bufstream.")
	}
	return eraseItems(x.got.resp, func(c kmsg.DescribeConfigsResponseResourceConfig) bool { return isExtra(c.Name) }) ||
		eraseItems(x.got.resp, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return isExtra(c.Name) })
}

// eraseBrokerSettings keeps, of a broker's settings, those that are topics' defaults.
func eraseBrokerSettings(_ *sequence, x *exchange) bool {
	isOther := func(c kmsg.DescribeConfigsResponseResourceConfig) bool {
		return !slices.ContainsFunc(slices.Concat(telling, quiet), func(s setting) bool { return s.brokerName == c.Name })
	}
	erased := eraseItems(x.want.resp, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
		return r.Type == int8(kmsg.ConfigResourceTypeBrokerLogger)
	})
	for _, a := range []answer{x.want, x.got} {
		for _, r := range all[kmsg.DescribeConfigsResponseResource](a.resp) {
			if (resource{r.ResourceType, r.ResourceName}) == thisBroker {
				erased = eraseItems(r, isOther) || erased
			}
		}
	}
	return erased
}

var setsDefaultLag = regexp.MustCompile(`log\.cleaner\.(min|max)\.compaction\.lag\.ms`)

func eraseRefusedSettings(_ *sequence, x *exchange) bool {
	asked := render(x.req)
	refused := slices.ContainsFunc([]string{
		`Name:"compression.type" Value:"gzip"`, `Value:"NaN"`, `Name:"log.retention.ms" Value:"-2"`,
	}, func(setting string) bool { return strings.Contains(asked, setting) })
	// Unlike Kafka, Penstock holds a cluster default against each topic's own settings.
	refused = refused || setsDefaultLag.MatchString(asked) && !hasCode(x.want.resp, kerr.InvalidRequest)
	return eraseWhole(x, refused && hasCode(x.got.resp, kerr.InvalidConfig, kerr.InvalidRequest))
}

// eraseTieringSettings is about the cluster's defaults for Kafka's own tiered storage,
// which Kafka holds against those for retention.
func eraseTieringSettings(s *sequence, x *exchange) bool {
	return eraseWhole(x, s.tieringDefaults && hasCode(x.want.resp, kerr.InvalidRequest) && strings.Contains(render(x.req), "ResourceType:BROKER Configs"))
}

// eraseInternalTopics is about a cluster default that keeps Kafka from writing offsets,
// or the tombstones for those of a deleted topic.
func eraseInternalTopics(s *sequence, x *exchange) bool {
	writesOffsets := slices.Contains([]kmsg.Key{kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.DeleteGroups}, x.key())
	offsetsIn := func(a answer) int {
		return len(all[kmsg.OffsetFetchResponseTopicPartition](a.resp)) + len(all[kmsg.OffsetFetchResponseGroupTopicPartition](a.resp))
	}
	refused := writesOffsets && hasCode(x.want.resp, kerr.UnknownServerError, kerr.InvalidCommitOffsetSize)
	return eraseWhole(x, isSolo(s.number) && (refused || s.batchLimitDefault && offsetsIn(x.want) > offsetsIn(x.got)))
}

// eraseNamedTwice is about a request that names a thing twice. Mostly it drops the second answer.
func eraseNamedTwice(_ *sequence, x *exchange) bool {
	switch req := x.req.(type) {
	case *kmsg.DescribeConfigsRequest:
		return eraseRepeats(x.want.resp, func(r kmsg.DescribeConfigsResponseResource) resource { return resource{r.ResourceType, r.ResourceName} })
	case *kmsg.DescribeGroupsRequest:
		return eraseRepeats(x.want.resp, func(g kmsg.DescribeGroupsResponseGroup) string { return g.Group })
	case *kmsg.ConsumerGroupDescribeRequest:
		return eraseRepeats(x.want.resp, func(g kmsg.ConsumerGroupDescribeResponseGroup) string { return g.Group })
	case *kmsg.DescribeTransactionsRequest:
		return eraseRepeats(x.want.resp, func(t kmsg.DescribeTransactionsResponseTransactionState) string { return t.TransactionalID })
	case *kmsg.OffsetFetchRequest:
		return eraseRepeatedOffsets(x.want.resp)
	case *kmsg.ProduceRequest:
		return mergeProducedTopics(req, x.got.resp)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		return erasePairs(x, func(want, got *kmsg.AlterUserSCRAMCredentialsResponseResult) bool {
			return want.User == got.User && want.ErrorCode == kerr.ResourceNotFound.Code && got.ErrorCode == kerr.DuplicateResource.Code
		})
	}
	return false
}

func eraseRepeatedOffsets(resp kmsg.Response) bool {
	erased := eraseRepeats(resp, func(g kmsg.OffsetFetchResponseGroup) string { return g.Group })
	type key struct {
		group int
		topic string
		id    topicID
		index int32
	}
	seen := make(map[key]bool)
	isRepeat := func(k key) bool {
		repeat := seen[k]
		seen[k] = true
		return repeat
	}
	for _, t := range all[kmsg.OffsetFetchResponseTopic](resp) {
		erased = eraseItems(t, func(p kmsg.OffsetFetchResponseTopicPartition) bool {
			return isRepeat(key{topic: t.Topic, index: p.Partition})
		}) || erased
	}
	for i, g := range all[kmsg.OffsetFetchResponseGroup](resp) {
		for _, t := range all[kmsg.OffsetFetchResponseGroupTopic](g) {
			erased = eraseItems(t, func(p kmsg.OffsetFetchResponseGroupTopicPartition) bool {
				return isRepeat(key{i, t.Topic, t.TopicID, p.Partition})
			}) || erased
		}
	}
	return erased
}

func eraseRepeats[T any, Key comparable](from message, keyOf func(T) Key) bool {
	seen := make(map[Key]bool)
	return eraseItems(from, func(item T) bool {
		repeat := seen[keyOf(item)]
		seen[keyOf(item)] = true
		return repeat
	})
}

func eraseUncaughtException(s *sequence, x *exchange) bool {
	if x.want.resp == nil || x.got.resp == nil {
		return false
	}
	if fetch, ok := x.req.(*kmsg.FetchRequest); ok && fetch.SessionEpoch >= 0 && hasCode(x.want.resp, kerr.UnknownServerError) {
		s.over = true // only one of the sessions may have moved on
	}
	isOther := func(code int16) bool { return code != kerr.UnknownServerError.Code }
	if codes := errorCodes(x.want.resp); len(codes) > 1 && !slices.ContainsFunc(codes, isOther) && hasPreciseCode(x.got.resp) {
		// The exception took the whole request with it, where Penstock serves the rest.
		s.over = s.over || !onlyReads(x.key()) && slices.Contains(errorCodes(x.got.resp), 0)
		return eraseWhole(x, true)
	}
	return erasePrecision(reflect.ValueOf(x.want.resp).Elem(), reflect.ValueOf(x.got.resp).Elem())
}

func hasPreciseCode(m message) bool { return slices.Max(append(errorCodes(m), 0)) > 0 }

// erasePrecision finds the parts of an answer that Kafka fails with
// UNKNOWN_SERVER_ERROR, and Penstock with another code.
func erasePrecision(want, got reflect.Value) (erased bool) {
	if code := want.FieldByName("ErrorCode"); code.IsValid() && code.Int() == int64(kerr.UnknownServerError.Code) {
		if erased = hasPreciseCode(got.Addr().Interface()); erased {
			got.Set(want)
		}
		return erased
	}
	for i := range want.NumField() {
		if wants, gots := want.Field(i), got.Field(i); isList(wants) && wants.Len() == gots.Len() {
			for j := range wants.Len() {
				erased = erasePrecision(wants.Index(j), gots.Index(j)) || erased
			}
		}
	}
	return erased
}

// unsendable is true of what Kafka never answers, or what fells its controller.
// No move sends null records, which it never answers either.
func unsendable(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.AlterConfigsRequest:
		return hasRepeats(req.Resources, func(r kmsg.AlterConfigsRequestResource) resource { return resource{r.ResourceType, r.ResourceName} })
	case *kmsg.IncrementalAlterConfigsRequest:
		return hasRepeats(req.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) resource {
			return resource{r.ResourceType, r.ResourceName}
		}) ||
			slices.ContainsFunc(all[kmsg.IncrementalAlterConfigsRequestResourceConfig](req), func(c *kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
				return c.Op > kmsg.IncrementalAlterConfigOpSubtract
			})
	case *kmsg.WriteTxnMarkersRequest:
		return hasRepeats(req.Markers, func(m kmsg.WriteTxnMarkersRequestMarker) int64 { return m.ProducerID }) ||
			slices.ContainsFunc(req.Markers, func(m kmsg.WriteTxnMarkersRequestMarker) bool {
				return hasRepeats(m.Topics, func(t kmsg.WriteTxnMarkersRequestMarkerTopic) string { return t.Topic }) ||
					slices.ContainsFunc(m.Topics, func(t kmsg.WriteTxnMarkersRequestMarkerTopic) bool {
						return hasRepeats(t.Partitions, func(index int32) int32 { return index })
					})
			})
	}
	return false
}

func hasRepeats[T any, Key comparable](items []T, keyOf func(T) Key) bool {
	keys := make(map[Key]bool)
	for _, item := range items {
		keys[keyOf(item)] = true
	}
	return len(keys) < len(items)
}
