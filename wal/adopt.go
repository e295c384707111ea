package wal

import (
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Origin says where a partition stands whose records are all in other tiers.
type Origin struct {
	StartOffset, EndOffset, CleanedOffset int64
	State                                 []byte // a snapshot at EndOffset; if empty, the State starts anew
}

// AdoptLogs durably adds logs, all or none, that have no local batch and go on at their
// origins' ends. Each replaces any log of its id, which must be unopened or detached.
func (d *Drive) AdoptLogs(origins map[ID]Origin) error {
	for id, o := range origins {
		if min(o.StartOffset, o.CleanedOffset) < 0 || max(o.StartOffset, o.CleanedOffset) > o.EndOffset {
			return fmt.Errorf("log %v cannot start at offset %d, be cleaned up to %d and end at %d", id, o.StartOffset, o.CleanedOffset, o.EndOffset)
		}
	}
	replaced, err := d.segments.list()
	if err != nil {
		return err
	}
	records, err := d.reserveSerials(origins)
	if err != nil {
		return err
	}
	if err := d.writeSnapshots(records, origins); err != nil {
		return err
	}
	if err := d.manifest.replaceLogs(records); err != nil {
		return err
	}
	if err := d.forget(slices.Collect(maps.Keys(origins)), replaced); err != nil {
		d.logger.Warn("the files of replaced logs stay until the next start", "error", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range origins {
		d.unopened[id] = nil // spares OpenLog a listing
	}
	return nil
}

// reserveSerials comes before any file, since one with a serial that the manifest has
// not given out shows that the manifest is stale.
func (d *Drive) reserveSerials(origins map[ID]Origin) (records []logRecord, err error) {
	err = d.manifest.update(func(c *catalog) {
		for _, id := range slices.SortedFunc(maps.Keys(origins), ID.compare) {
			o := origins[id]
			records = append(records, logRecord{
				ID: id, Serial: c.takeSerial(), Start: o.EndOffset, Durable: o.EndOffset, Floor: o.StartOffset, Cleaned: o.CleanedOffset,
			})
		}
	})
	return records, err
}

// writeSnapshots gives each log the index of an empty segment. Until the manifest lists
// the logs, a restart takes these for leftovers.
func (d *Drive) writeSnapshots(records []logRecord, origins map[ID]Origin) error {
	var group errgroup.Group
	group.SetLimit(maxSyncs)
	images := make([]segmentImage, len(records))
	for i, record := range records {
		images[i] = emptyImage(d.segments.files(record.ID, record.Serial, segmentKey{base: record.Start}))
		group.Go(func() error { return images[i].writeIndex(appendFrame(nil, stateMagic, origins[record.ID].State)) })
	}
	err := group.Wait()
	if err == nil {
		return d.segments.sync()
	}
	for _, image := range images {
		image.files.discard()
	}
	return err
}
