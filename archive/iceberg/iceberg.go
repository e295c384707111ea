// Package iceberg commits a topic's Parquet files to an Iceberg v2 table, in the built-in catalog or a REST catalog, and
// keeps the table's metadata bounded. It is the only importer of iceberg-go, and reaches files only through an
// objstore.Store.
//
// Every call waits for the network, so a shard must never make one. Any number of goroutines and brokers may work on one
// table. The package never deletes a file that a snapshot lists, or that a commit of unknown outcome may list.
//
// Each commit adds up to two snapshots: one to main, for queries, and the pin, which lists exactly the files that
// consumers read. A tag on the pin keeps those files alive through another engine's rewrites and expiry. Every commit
// that touches files also requires that tag to be where it was, and moves it, which fences out all rival commits.
package iceberg

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
)

// The names that this package leaves in a table.
const (
	pinTag = "penstock-consumers"

	topicProperty        = "penstock.topic.id"
	offsetPropertyPrefix = "penstock.archived.offset." // then the partition
	garbageProperty      = "penstock.garbage"

	lineageKey = "penstock.ref" // in the summary of our snapshots: main or pinTag
)

const maxNameBytes = 200

// ErrTaken means that a table belongs to another topic, or is not one of ours and does not fit.
var ErrTaken = errors.New("the table is taken")

// Table names a table, and the topic that it is for.
type Table struct {
	Catalog, Name string // Name is the namespace's levels and the table, joined by dots
	Topic         [16]byte
}

func (t Table) owner() string { return hex.EncodeToString(t.Topic[:]) }

func (t Table) owns(metadata table.Metadata) bool {
	return metadata.Properties()[topicProperty] == t.owner()
}

func (t Table) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %q of catalog %q: %w", t.Name, t.Catalog, err)
}

// catalog is where tables' current metadata is found and replaced. A missing table is iceberg-go's ErrNoSuchTable.
type catalog interface {
	load(ctx context.Context, name table.Identifier) (*state, error)
	// create does nothing if the table exists.
	create(ctx context.Context, name table.Identifier, spec iceberg.PartitionSpec, properties iceberg.Properties) error
	// commit applies all updates or none. Only after errRefused is it certain that they were not applied.
	commit(ctx context.Context, base *state, requirements []table.Requirement, updates []table.Update) (*state, error)
}

// state is a table at one moment.
type state struct {
	table.Metadata
	name        table.Identifier
	metadataURL string
	pointer     objstore.Version // in the local catalog
}

// Catalogs is the local catalog and the configured ones.
type Catalogs struct {
	local  *localCatalog
	byName map[string]catalog
	files  files
	logger *slog.Logger
}

// Open does no I/O: an outside catalog is first reached when one of its tables is.
func Open(catalogs []config.Catalog, store objstore.Store, logger *slog.Logger) *Catalogs {
	local := &localCatalog{files: files{store}, logger: logger}
	byName := map[string]catalog{config.LocalCatalog: local}
	for _, settings := range catalogs {
		byName[settings.Name] = newRESTCatalog(settings, store)
	}
	return &Catalogs{local: local, byName: byName, files: files{store}, logger: logger}
}

func (c *Catalogs) find(t Table) (catalog, table.Identifier, error) {
	home, ok := c.byName[t.Catalog]
	if !ok {
		return nil, nil, errors.New("no such catalog is configured")
	}
	name, err := parseName(t.Name)
	return home, name, err
}

// A valid name is plain text wherever it goes: in a key, a file's URL or a request's path.
var validName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)

func parseName(name string) (table.Identifier, error) {
	if len(name) > maxNameBytes || !validName.MatchString(name) {
		return nil, fmt.Errorf("a name is namespace.table, in at most %d letters, digits, underscores and hyphens", maxNameBytes)
	}
	return strings.Split(name, "."), nil
}

func joinName(name table.Identifier) string { return strings.Join(name, ".") }
