package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestApiVersionsNewerThanTheBrokerIsRefusedInTheOldestLayout(t *testing.T) {
	onEachBroker(t, func(c *client) {
		api := c.advertised(kmsg.ApiVersions)
		first := c.another()
		first.send(at(api.MaxVersion+1, apiVersionsRequest()))
		frame, err := first.conn.ReadRaw()
		c.must(err)

		want := kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: []kmsg.ApiVersionsResponseApiKey{api}}
		equal(c, "the answer after its correlation id", frame[4:], want.AppendTo(nil))
	})
}

func TestClientCanStepDownApiVersionsOnTheSameConnection(t *testing.T) {
	onEachBroker(t, func(c *client) {
		refusal := do[*kmsg.ApiVersionsResponse](c, at(100, apiVersionsRequest()))
		c.wantCode("ApiVersions v100", refusal.ErrorCode, kerr.UnsupportedVersion)
		retry := at(only(c, refusal.ApiKeys).MaxVersion, apiVersionsRequest())
		c.wantOK("ApiVersions at the offered version", do[*kmsg.ApiVersionsResponse](c, retry).ErrorCode)
	})
}

func TestApiVersionsGivesOneTableAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		table := do[*kmsg.ApiVersionsResponse](c, apiVersionsRequest()).ApiKeys
		c.atEachVersion(kmsg.ApiVersions, 0, func(c *client, version int16) {
			response := do[*kmsg.ApiVersionsResponse](c, at(version, apiVersionsRequest()))
			c.wantOK("ApiVersions", response.ErrorCode)
			equal(c, "table", response.ApiKeys, table)
		})
	})
}

func TestApiVersionsRefusesAnIllegalSoftwareName(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, name := range []string{"", "two words"} {
			req := apiVersionsRequest()
			req.ClientSoftwareName = name
			c.wantCode("software name "+name, do[*kmsg.ApiVersionsResponse](c, req).ErrorCode, kerr.InvalidRequest)
		}
	})
}

// wantAdvertised checks that each API's range includes the listed versions.
func wantAdvertised(c *client, needed map[kmsg.Key][]int16) {
	c.Helper()
	for key, versions := range needed {
		api := c.advertised(key)
		for _, version := range versions {
			if version < api.MinVersion || version > api.MaxVersion {
				c.Errorf("%s is advertised at %d to %d, without %d", key.Name(), api.MinVersion, api.MaxVersion, version)
			}
		}
	}
}

// Without these, librdkafka before 2.11.1 silently turns off compression,
// idempotence, lookups by time or groups.
func TestAdvertisedVersionsSwitchOnLibrdkafkaFeatures(t *testing.T) {
	onEachBroker(t, func(c *client) {
		wantAdvertised(c, map[kmsg.Key][]int16{
			kmsg.Produce: {0, 3, 7}, kmsg.Fetch: {4, 10}, kmsg.ListOffsets: {1}, kmsg.InitProducerID: {0},
			kmsg.FindCoordinator: {0}, kmsg.JoinGroup: {0}, kmsg.SyncGroup: {0}, kmsg.Heartbeat: {0}, kmsg.LeaveGroup: {0},
			kmsg.OffsetCommit: {2}, kmsg.OffsetFetch: {1},
		})
	})
}

// Some clients hard-code old versions, and others guess a Kafka release from a
// few maxima and then assume the rest. These are the oldest that Kafka 4 serves
// and the newest of Kafka 3.3.
func TestAdvertisedRangesSuitClientsThatDoNotNegotiate(t *testing.T) {
	onEachBroker(t, func(c *client) {
		wantAdvertised(c, map[kmsg.Key][]int16{
			kmsg.ApiVersions: {0, 3}, kmsg.Metadata: {0, 12}, kmsg.Produce: {3, 9}, kmsg.Fetch: {4, 13},
			kmsg.ListOffsets: {1, 7}, kmsg.OffsetForLeaderEpoch: {2, 4}, kmsg.InitProducerID: {0, 4},
			kmsg.CreateTopics: {2, 7}, kmsg.DeleteTopics: {1, 6}, kmsg.DescribeConfigs: {1, 4},
			kmsg.FindCoordinator: {0, 4}, kmsg.JoinGroup: {0, 9}, kmsg.SyncGroup: {0, 5}, kmsg.Heartbeat: {0, 4},
			kmsg.LeaveGroup: {0, 5}, kmsg.OffsetCommit: {2, 8}, kmsg.OffsetFetch: {1, 8},
		})
	})
}
