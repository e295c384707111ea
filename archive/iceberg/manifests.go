package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// Manifests merge like the runs of a size-tiered tree: eight of one tier become one of a higher tier. An entry is thus
// rewritten at most four times, and a snapshot lists a few dozen manifests plus one for every 4096 files.
const (
	mergeFanInBits = 3
	mergeTiers     = 4
)

// writeManifest adds to r a manifest of what fill writes, which must be at least one entry.
func (d *draft) writeManifest(ctx context.Context, r *revision, specID int32, fill func(*iceberg.ManifestWriter) error) error {
	spec := d.base.PartitionSpecByID(int(specID))
	if spec == nil {
		return fmt.Errorf("a manifest has the partition spec %d, which the table lacks", specID)
	}
	var data bytes.Buffer
	w, err := iceberg.NewManifestWriter(formatVersion, &data, *spec, d.base.CurrentSchema(), r.id)
	if err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	url, err := d.write(ctx, "manifest", data.Bytes())
	if err != nil {
		return err
	}
	manifest, err := w.ToManifestFile(url, int64(data.Len()))
	if err != nil {
		return err
	}
	r.manifests = append(r.manifests, manifest)
	return nil
}

// addFiles gives the files the same sequence number in main and in the pin, which sweep relies on.
func (d *draft) addFiles(ctx context.Context, r *revision, files []iceberg.DataFile) error {
	if err := d.merge(ctx, r); err != nil {
		return err
	}
	bySpec := map[int32][]iceberg.DataFile{}
	for _, file := range files {
		bySpec[file.SpecID()] = append(bySpec[file.SpecID()], file)
		r.added.count(file)
	}
	var sequence *int64 // main's entries inherit theirs
	if r.ref == pinTag {
		sequence = new(d.nextSequence())
	}
	for specID, files := range bySpec {
		err := d.writeManifest(ctx, r, specID, func(w *iceberg.ManifestWriter) error {
			for _, file := range files {
				if err := w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &r.id, sequence, nil, file)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// merge joins the manifests of each full tier.
func (d *draft) merge(ctx context.Context, r *revision) error {
	type tier struct {
		specID int32
		level  int
	}
	tiers := map[tier][]iceberg.ManifestFile{}
	for _, m := range r.manifests {
		level := (bits.Len32(uint32(m.AddedDataFiles()+m.ExistingDataFiles())) - 1) / mergeFanInBits
		if level < mergeTiers && strings.HasPrefix(path.Base(m.FilePath()), ourFilePrefix) {
			key := tier{m.PartitionSpecID(), level}
			tiers[key] = append(tiers[key], m)
		}
	}
	for key, members := range tiers {
		if len(members) < 1<<mergeFanInBits {
			continue
		}
		r.manifests = slices.DeleteFunc(r.manifests, func(m iceberg.ManifestFile) bool { return slices.Contains(members, m) })
		err := d.writeManifest(ctx, r, key.specID, func(w *iceberg.ManifestWriter) error { return d.copyEntries(ctx, w, members) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) copyEntries(ctx context.Context, w *iceberg.ManifestWriter, manifests []iceberg.ManifestFile) error {
	for _, manifest := range manifests {
		entries, err := d.files.liveEntries(ctx, manifest)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := w.Existing(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeFiles rewrites the manifests of r that list a doomed data file.
func (d *draft) removeFiles(ctx context.Context, r *revision, doomed func(iceberg.DataFile) bool) error {
	manifests := r.manifests
	r.manifests = nil
	for _, manifest := range manifests {
		var entries []iceberg.ManifestEntry
		var err error
		if manifest.ManifestContent() == iceberg.ManifestContentData {
			if entries, err = d.files.liveEntries(ctx, manifest); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(entries, func(e iceberg.ManifestEntry) bool { return doomed(e.DataFile()) }) {
			r.manifests = append(r.manifests, manifest)
			continue
		}
		err = d.writeManifest(ctx, r, manifest.PartitionSpecID(), func(w *iceberg.ManifestWriter) error {
			for _, entry := range entries {
				write := w.Existing
				if doomed(entry.DataFile()) {
					write = w.Delete
					r.removed.count(entry.DataFile())
				}
				if err := write(entry); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
