package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"

	"github.com/penstock-io/penstock/archive/objstore"
)

const maxMetadataFileBytes = 256 << 20

// files reaches a table's files by their URLs, which may lie outside the store's root.
type files struct{ store objstore.Store }

func (f files) size(ctx context.Context, url string) (int64, error) {
	store, key, err := f.store.Resolve(url)
	if err != nil {
		return 0, err
	}
	return store.Size(ctx, key)
}

func (f files) read(ctx context.Context, url string) ([]byte, error) {
	size, err := f.size(ctx, url)
	if err != nil {
		return nil, err
	}
	return f.readSized(ctx, url, size)
}

func (f files) readSized(ctx context.Context, url string, size int64) ([]byte, error) {
	if size <= 0 || size > maxMetadataFileBytes {
		return nil, fmt.Errorf("%s has %d bytes, and a metadata file must have 1 to %d", url, size, maxMetadataFileBytes)
	}
	store, key, err := f.store.Resolve(url)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	return data, store.ReadAt(ctx, key, data, 0)
}

func (f files) write(ctx context.Context, url string, data []byte) error {
	store, key, err := f.store.Resolve(url)
	if err != nil {
		return err
	}
	return store.Create(ctx, key, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (f files) remove(ctx context.Context, urls ...string) error {
	keys := map[string][]string{} // by their store's root
	stores := map[string]objstore.Store{}
	for _, url := range urls {
		store, key, err := f.store.Resolve(url)
		if err != nil {
			return err
		}
		root := url[:max(0, len(url)-len(key))]
		stores[root], keys[root] = store, append(keys[root], key)
	}
	for root, store := range stores {
		if err := store.Delete(ctx, keys[root]...); err != nil {
			return err
		}
	}
	return nil
}

func (f files) manifests(ctx context.Context, listURL string) ([]iceberg.ManifestFile, error) {
	data, err := f.read(ctx, listURL)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", listURL, err)
	}
	return manifests, nil
}

// liveEntries leaves out the entries that record a removal.
func (f files) liveEntries(ctx context.Context, manifest iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	data, err := f.readSized(ctx, manifest.FilePath(), manifest.Length())
	if err != nil {
		return nil, err
	}
	entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(data), true)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", manifest.FilePath(), err)
	}
	return entries, nil
}
