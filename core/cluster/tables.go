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

// tableClaims checks that a change leaves each Iceberg table to one topic.
type tableClaims struct {
	c      *Controller
	before *meta.Snapshot
	owners map[tableKey]*meta.Topic // nil until a topic with a table comes up
}

func tableOf(settings *config.Topic) (key tableKey, ok bool) {
	return tableKey{settings.Archive.Catalog, strings.ToLower(settings.Archive.Table)}, settings.Archive.Kind == config.Iceberg
}

// claim refuses a topic whose settings, on top of defaults, name the table of another topic, even a deleted one.
func (t *tableClaims) claim(topic *meta.Topic, defaults config.Defaults) error {
	settings, err := defaults.Resolve(topic.Settings)
	key, ok := tableOf(&settings)
	if err != nil || !ok {
		return err
	}
	if t.owners == nil {
		t.findOwners()
	}
	switch owner := t.owners[key]; {
	case owner == nil:
		if err := t.c.opts.Archiver.CheckTable(topic.ID, &settings); err != nil {
			return errcode.Newf(kerr.InvalidConfig, "bufstream.archive.iceberg.table: %v", err)
		}
	case owner.ID != topic.ID:
		return errcode.Newf(kerr.InvalidConfig, "bufstream.archive.iceberg.table: %s belongs to topic %s", settings.Archive.Table, owner.Name)
	}
	t.owners[key] = topic
	return nil
}

func (t *tableClaims) findOwners() {
	t.owners = map[tableKey]*meta.Topic{}
	defaults := t.c.defaultsIn(t.before)
	for _, topic := range t.before.Topics {
		if settings, err := defaults.Resolve(topic.Settings); err == nil {
			if key, ok := tableOf(&settings); ok {
				t.owners[key] = topic
			}
		}
	}
}
