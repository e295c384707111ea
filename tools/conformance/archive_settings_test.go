package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	archiveKind    = "bufstream.archive.kind"
	archiveCatalog = "bufstream.archive.iceberg.catalog"
	archiveTable   = "bufstream.archive.iceberg.table"
)

func TestPenstockChangesTheArchiveKindOnlyWithAllThatItNeeds(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for what, changes := range map[string][]change{
			"no table":           {set(archiveKind, "ICEBERG"), set(archiveCatalog, "local")},
			"no namespace":       {set(archiveKind, "ICEBERG"), set(archiveCatalog, "local"), set(archiveTable, "orders")},
			"an unknown catalog": {set(archiveKind, "ICEBERG"), set(archiveCatalog, "lake"), set(archiveTable, "shop.orders")},
			"compaction":         {set(archiveKind, "PARQUET"), set("cleanup.policy", "compact")},
		} {
			c.wantCode(what, c.tryAlter(alterRequest(topic, changes...)), kerr.InvalidConfig)
		}
		c.alter(topic, set(archiveCatalog, "local"), set(archiveTable, "shop.orders"))
		c.alter(topic, set(archiveKind, "iceberg"))
		c.awaitSetting(topic, archiveKind, setting{"ICEBERG", kmsg.ConfigSourceDynamicTopicConfig})
		c.wantCode("taking the table away", c.tryAlter(alterRequest(topic, unset(archiveTable))), kerr.InvalidConfig)
	})
}

func TestPenstockTopicsInheritIcebergOnlyWithATableOfTheirOwn(t *testing.T) {
	t.Parallel()
	c := startOwnPenstock(t, servers.PenstockOptions{Dir: t.TempDir()})
	own := c.createTopic(1, archiveTable+"=shop.orders")
	c.wantOK("the default", c.tryAlter(alterDefaultsRequest(set(archiveKind, "ICEBERG"), set(archiveCatalog, "local"))))
	c.awaitSetting(own, archiveKind, setting{"ICEBERG", kmsg.ConfigSourceDynamicDefaultBrokerConfig})
	c.awaitSetting(c.createTopic(1, "cleanup.policy=compact"), archiveKind, setting{"FLAT", kmsg.ConfigSourceDefaultConfig})
	c.wantCode("no table", c.tryCreate(createTopicRequest(uniqueName(), 1)).ErrorCode, kerr.InvalidConfig)

	c.wantOK("a default table", c.tryAlter(alterDefaultsRequest(set(archiveTable, "shop.first"))))
	c.createTopic(1)
	c.wantCode("its second taker", c.tryCreate(createTopicRequest(uniqueName(), 1)).ErrorCode, kerr.InvalidConfig)
}
