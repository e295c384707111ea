package iceberg

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/config"
)

const (
	previousMetadataFiles = 10
	lastAddedSpec         = -1
)

// Check says whether Ensure could give the table to the topic. It writes nothing.
func (c *Catalogs) Check(ctx context.Context, t Table) error {
	home, name, err := c.find(t)
	if err != nil {
		return t.wrap(err)
	}
	current, err := home.load(ctx, name)
	if errors.Is(err, icecatalog.ErrNoSuchTable) {
		return nil
	}
	if err == nil {
		_, err = admit(current, t)
	}
	return t.wrap(err)
}

// Ensure creates the table and its namespaces or claims an empty one, and has it partitioned by g. It returns the ids
// that the table's data files must give their columns.
func (c *Catalogs) Ensure(ctx context.Context, t Table, g config.Granularity) (parquet.FieldIDs, error) {
	layout, err := c.Evolve(ctx, t, g, parquet.Types{})
	return layout.FieldIDs, err
}

// Evolve is Ensure for a topic with schemas, whose fields it also adds to the table.
func (c *Catalogs) Evolve(ctx context.Context, t Table, g config.Granularity, types parquet.Types) (Layout, error) {
	var layout Layout
	plan := func(d *draft) (err error) {
		if _, err := admit(d.base, t); err != nil {
			return err
		}
		if layout, err = d.evolve(types); err != nil {
			return err
		}
		if err := d.partitionBy(g); err != nil {
			return err
		}
		if t.owns(d.base) {
			return nil
		}
		return d.claim(ctx, t)
	}
	err := c.update(ctx, t, plan)
	if errors.Is(err, icecatalog.ErrNoSuchTable) {
		if err := c.create(ctx, t, g); err != nil {
			return Layout{}, t.wrap(fmt.Errorf("creating it: %w", err))
		}
		err = c.update(ctx, t, plan)
	}
	if err := c.despiteGarbage(err); err != nil {
		return Layout{}, err
	}
	return layout, nil
}

// admit accepts a table that is the topic's, or that it may claim.
func admit(current *state, t Table) (parquet.FieldIDs, error) {
	if t.owns(current) {
		return fieldIDs(current)
	}
	if owner := current.Properties()[topicProperty]; owner != "" {
		return nil, fmt.Errorf("%w: it belongs to the topic with id %s", ErrTaken, owner)
	}
	if head := current.CurrentSnapshot(); head != nil && summaryOf(head)[totalDataFiles] != "0" {
		return nil, fmt.Errorf("%w: it holds rows from elsewhere", ErrTaken)
	}
	ids, err := fieldIDs(current)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTaken, err)
	}
	return ids, nil
}

func ownerProperties(t Table) iceberg.Properties {
	return iceberg.Properties{
		topicProperty: t.owner(),
		table.MetadataDeleteAfterCommitEnabledKey: "true",
		table.MetadataPreviousVersionsMaxKey:      strconv.Itoa(previousMetadataFiles),
	}
}

func (c *Catalogs) create(ctx context.Context, t Table, g config.Granularity) error {
	home, name, err := c.find(t)
	if err != nil {
		return err
	}
	field, err := timeField(newSchema(), g)
	if err != nil {
		return err
	}
	properties := ownerProperties(t)
	properties[table.PropertyFormatVersion] = strconv.Itoa(formatVersion)
	return home.create(ctx, name, iceberg.NewPartitionSpec(field), properties)
}

// claim keeps the properties that the table's creator chose. A catalog cannot be asked to compare properties, so an
// empty pin decides between rival claims.
func (d *draft) claim(ctx context.Context, t Table) error {
	for key, value := range ownerProperties(t) {
		if d.base.Properties()[key] == "" {
			d.properties[key] = value
		}
	}
	pin, err := d.openPin(ctx)
	if err != nil {
		return err
	}
	return d.seal(ctx, nil, pin, false)
}

func (d *draft) partitionBy(g config.Granularity) error {
	spec, err := d.timeSpec(g)
	switch {
	case err != nil:
		return err
	case spec == nil:
		d.updates = append(d.updates, table.NewSetDefaultSpecUpdate(lastAddedSpec))
	case spec.ID() != d.base.DefaultPartitionSpec():
		d.updates = append(d.updates, table.NewSetDefaultSpecUpdate(spec.ID()))
	}
	return nil
}
