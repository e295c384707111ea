package conformance

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestListOffsetsRoundTripsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, plain(timed(recentMs+2, recentMs+4, recentMs+6, recentMs+8)))
		c.atEachVersion(kmsg.ListOffsets, 0, func(c *client, version int16) {
			epoch := int32(0)
			if version < 4 {
				epoch = noEpoch
			}
			for timestampMs, want := range map[int64]position{
				earliestOffset: {0, -1, epoch},
				latestOffset:   {4, -1, epoch},
				0:              {0, recentMs + 2, epoch},
				recentMs + 5:   {2, recentMs + 6, epoch},
				recentMs + 8:   {3, recentMs + 8, epoch},
				recentMs + 9:   nowhere,
			} {
				for isolation := range int8(2) {
					req := at(version, listOffsetsRequest(topic, 0, timestampMs))
					req.IsolationLevel = isolation
					p := c.listOffsets(req)
					c.wantOK("ListOffsets", p.ErrorCode)
					equal(c, fmt.Sprint("lookup of ", timestampMs), positionOf(p), want)
				}
			}
		})
	})
}

func TestListOffsetsOnAnEmptyLog(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		equal(c, "earliest", c.lookUp(topic, 0, earliestOffset), position{0, -1, 0})
		equal(c, "latest", c.lookUp(topic, 0, latestOffset), position{0, -1, 0})
		equal(c, "by time", c.lookUp(topic, 0, 0), nowhere)
		equal(c, "max timestamp", c.lookUp(topic, 0, maxTimeOffset), nowhere)
	})
}

func TestLookupByTimeFindsTheFirstRecordThatLateAmongUnorderedTimes(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, smallSegments)
		var timesMs []int64 // by offset
		for i, deltasMs := range [][]int64{{3, 1, 4}, {2, 2}, {9, 5, 7}, {6}, {8, 12, 12, 10}, {0, 12}, {11}} {
			records := numbered(len(deltasMs))
			for j, deltaMs := range deltasMs {
				records[j].TimestampMs = recentMs + deltaMs
				timesMs = append(timesMs, recentMs+deltaMs)
			}
			records[0].Value = bulky(400<<10, 0)[0].Value // two batches to a segment
			c.produce(topic, 0, compressed(codecs[i%len(codecs)], records))
		}
		for deltaMs, offset := range []int64{0, 0, 0, 0, 2, 5, 5, 5, 5, 5, 10, 10, 10} {
			equal(c, fmt.Sprint("lookup of +", deltaMs), c.lookUp(topic, 0, recentMs+int64(deltaMs)), position{offset, timesMs[offset], 0})
		}
		equal(c, "lookup of +13", c.lookUp(topic, 0, recentMs+13), nowhere)
		equal(c, "max timestamp", c.lookUp(topic, 0, maxTimeOffset), position{10, recentMs + 12, 0})
	})
}

func TestSpecialTimestampsNeedTheVersionThatBroughtThem(t *testing.T) {
	const earliestLocal, latestTiered, earliestPendingUpload, unassigned = -4, -5, -6, -100
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, plain(timed(recentMs, recentMs+1)))
		c.atEachVersion(kmsg.ListOffsets, 6, func(c *client, version int16) {
			for timestamp, special := range map[int64]struct {
				since int16
				want  position
			}{
				maxTimeOffset:         {7, position{1, recentMs + 1, 0}},
				earliestLocal:         {8, position{0, -1, 0}},
				latestTiered:          {9, nowhere},
				earliestPendingUpload: {11, nowhere},
				unassigned:            {version + 1, nowhere},
			} {
				what := fmt.Sprint("lookup of ", timestamp)
				p := c.listOffsets(at(version, listOffsetsRequest(topic, 0, timestamp)))
				if version < special.since {
					c.wantCode(what, p.ErrorCode, kerr.UnsupportedVersion)
					continue
				}
				c.wantOK(what, p.ErrorCode)
				equal(c, what, positionOf(p), special.want)
			}
		})
	})
}

func TestFailedListOffsetsReportsNoPosition(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		twice := listOffsetsRequest(topic, 0, latestOffset)
		twice.Topics[0].Partitions = append(twice.Topics[0].Partitions, twice.Topics[0].Partitions[0])
		for req, wanted := range map[*kmsg.ListOffsetsRequest]*kerr.Error{
			listOffsetsRequest(missingTopic(), 0, latestOffset): kerr.UnknownTopicOrPartition,
			listOffsetsRequest(topic, 1, latestOffset):          kerr.UnknownTopicOrPartition,
			twice: kerr.InvalidRequest,
		} {
			p := only(c, do[*kmsg.ListOffsetsResponse](c, req).Topics).Partitions[0]
			c.wantCode("ListOffsets", p.ErrorCode, wanted)
			equal(c, "position", positionOf(p), nowhere)
		}
	})
}
