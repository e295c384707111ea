package iceberg

import (
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

const totalDataFiles = "total-data-files"

// tally sums up data files.
type tally struct{ files, rows, bytes int64 }

func (t *tally) count(file iceberg.DataFile) {
	t.files++
	t.rows += file.Count()
	t.bytes += file.FileSizeBytes()
}

// summary has the standard counters, from which engines plan joins.
func (r *revision) summary() *table.Summary {
	summary := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{lineageKey: r.ref}}
	if r.removed.files > 0 {
		summary.Operation = table.OpDelete
	}
	before := summaryOf(r.parent)
	for _, counter := range []struct {
		totalKey, addedKey, removedKey string
		added, removed                 int64
	}{
		{totalDataFiles, "added-data-files", "deleted-data-files", r.added.files, r.removed.files},
		{"total-records", "added-records", "deleted-records", r.added.rows, r.removed.rows},
		{"total-files-size", "added-files-size", "removed-files-size", r.added.bytes, r.removed.bytes},
		{totalKey: "total-delete-files"},
		{totalKey: "total-position-deletes"},
		{totalKey: "total-equality-deletes"},
	} {
		if counter.added > 0 {
			summary.Properties[counter.addedKey] = strconv.FormatInt(counter.added, 10)
		}
		if counter.removed > 0 {
			summary.Properties[counter.removedKey] = strconv.FormatInt(counter.removed, 10)
		}
		// A total that another engine has left out stays unknown.
		if total, err := strconv.ParseInt(before[counter.totalKey], 10, 64); err == nil || r.parent == nil {
			summary.Properties[counter.totalKey] = strconv.FormatInt(total+counter.added-counter.removed, 10)
		}
	}
	return summary
}

func summaryOf(snapshot *table.Snapshot) iceberg.Properties {
	if snapshot == nil || snapshot.Summary == nil {
		return nil
	}
	return snapshot.Summary.Properties
}

// lineageOf is the ref that we made a snapshot for. It is empty for another engine's.
func lineageOf(snapshot *table.Snapshot) string { return summaryOf(snapshot)[lineageKey] }
