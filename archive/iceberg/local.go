package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	tablesPrefix = "tables/"
	// A table's name has a dot, so no table's directory is called this.
	pointersPrefix = tablesPrefix + "pointers/"
)

// localCatalog keeps, for each table, a small object that holds the URL of its current metadata file.
type localCatalog struct {
	files  files
	logger *slog.Logger
}

func (l *localCatalog) list(ctx context.Context) ([]table.Identifier, error) {
	var names []table.Identifier
	for key, err := range l.files.store.List(ctx, pointersPrefix) {
		if err != nil {
			return nil, err
		}
		if name, err := parseName(strings.TrimPrefix(key, pointersPrefix)); err == nil {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, slices.Compare)
	return names, nil
}

func (l *localCatalog) load(ctx context.Context, name table.Identifier) (*state, error) {
	pointer, version, err := l.files.store.Get(ctx, pointersPrefix+joinName(name))
	if errors.Is(err, objstore.ErrNotFound) {
		return nil, icecatalog.ErrNoSuchTable
	}
	if err != nil {
		return nil, err
	}
	data, err := l.files.read(ctx, string(pointer))
	if err != nil {
		return nil, err
	}
	metadata, err := table.ParseMetadataBytes(data)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", pointer, err)
	}
	return &state{Metadata: metadata, name: name, metadataURL: string(pointer), pointer: version}, nil
}

func (l *localCatalog) create(ctx context.Context, name table.Identifier, spec iceberg.PartitionSpec, properties iceberg.Properties) error {
	location := l.files.store.URL(tablesPrefix + joinName(name))
	metadata, err := table.NewMetadata(newSchema(), &spec, table.UnsortedSortOrder, location, properties)
	if err != nil {
		return err
	}
	if _, err := l.publish(ctx, name, metadata, objstore.Absent); !errors.Is(err, table.ErrCommitFailed) {
		return err
	}
	return nil
}

// commit needs no requirements: the swap demands that nothing at all has changed.
func (l *localCatalog) commit(ctx context.Context, base *state, _ []table.Requirement, updates []table.Update) (*state, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.metadataURL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	next, err := l.publish(ctx, base.name, metadata, base.pointer)
	if err != nil {
		return nil, err
	}
	l.discard(ctx, next, base.metadataURLs()...)
	return next, nil
}

func (l *localCatalog) publish(ctx context.Context, name table.Identifier, metadata table.Metadata, old objstore.Version) (*state, error) {
	data, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	fileURL := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", metadata.Location(), metadata.LastSequenceNumber(), uuid.New())
	if err := l.files.write(ctx, fileURL, data); err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	version, err := l.files.store.Swap(ctx, pointersPrefix+joinName(name), []byte(fileURL), old)
	if errors.Is(err, objstore.ErrConflict) {
		// The rival may have been an earlier try of this very swap.
		if current, err := l.load(ctx, name); err == nil && current.pointer != old {
			l.discard(ctx, current, fileURL)
		}
		return nil, fmt.Errorf("%w: %w", table.ErrCommitFailed, err)
	}
	if err != nil {
		return nil, err
	}
	return &state{Metadata: metadata, name: name, metadataURL: fileURL, pointer: version}, nil
}

// discard deletes those of the metadata files that current does not name.
func (l *localCatalog) discard(ctx context.Context, current *state, urls ...string) {
	kept := current.metadataURLs()
	urls = slices.DeleteFunc(urls, func(url string) bool { return slices.Contains(kept, url) })
	if err := l.files.remove(ctx, urls...); err != nil {
		l.logger.Warn("old Iceberg metadata files were not deleted", "files", urls, "error", err)
	}
}

func (s *state) metadataURLs() []string {
	urls := []string{s.metadataURL}
	for entry := range s.PreviousFiles() {
		urls = append(urls, entry.MetadataFile)
	}
	return urls
}
