package cluster

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

// tableKey ignores letter case, as many catalogs do.
type tableKey struct{ catalog, name string }

// tableOwners says which topic writes to each Iceberg table.
type tableOwners map[tableKey]*meta.Topic

func tableOf(settings *config.Topic) (key tableKey, ok bool) {
	return tableKey{settings.Archive.Catalog, strings.ToLower(settings.Archive.Table)}, settings.Archive.Kind == config.Iceberg
}

func (c *Controller) tableOwners() tableOwners {
	owners, stored := tableOwners{}, c.opts.Store.Snapshot().Topics
	for name, t := range c.Directory().ByName {
		if key, ok := tableOf(t.Settings); ok {
			owners[key] = stored[name]
		}
	}
	return owners
}

// claimTable adds topic to owners, unless the settings that it is to have name the table of another, even a deleted one.
func (c *Controller) claimTable(owners tableOwners, topic *meta.Topic, defaults config.Defaults) error {
	settings, err := defaults.Resolve(topic.Settings)
	key, ok := tableOf(&settings)
	if err != nil || !ok {
		return err
	}
	switch owner := owners[key]; {
	case owner == nil:
		if err := c.opts.Archiver.CheckTable(topic.ID, &settings); err != nil {
			return errcode.Newf(kerr.InvalidConfig, "bufstream.archive.iceberg.table: %v", err)
		}
	case owner.ID != topic.ID:
		return errcode.Newf(kerr.InvalidConfig, "bufstream.archive.iceberg.table: %s belongs to topic %s", settings.Archive.Table, owner.Name)
	}
	owners[key] = topic
	return nil
}
