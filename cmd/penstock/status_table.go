package main

import (
	"cmp"

	"github.com/dustin/go-humanize"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/config"
)

// statusTable lays out one row for each topic, and below them the errors, which are too long for a column.
func statusTable(topics []archive.Status) string {
	if len(topics) == 0 {
		return "There are no topics.\n"
	}
	rows := [][]string{{"TOPIC", "KIND", "LAG OFFSETS", "LAG", "UNEXPORTED", "LOCAL", "STORED", "TABLE", "PATH"}}
	var failures string
	for _, t := range topics {
		icebergTable := "-"
		if t.Kind == config.Iceberg {
			icebergTable = t.Catalog + ":" + t.Table
		}
		rows = append(rows, []string{
			t.Topic, string(t.Kind), humanize.Comma(t.LagOffsets), show.Size(t.LagBytes), show.Size(t.UnexportedBytes),
			show.Size(t.LocalBytes), show.Size(t.StoredBytes), icebergTable, cmp.Or(t.Path, "(the local segments)"),
		})
		if t.Error != "" {
			failures += "\n" + show.Text(t.Topic+" is failing: "+t.Error) + "\n"
		}
	}
	return show.Table(rows) + failures
}
