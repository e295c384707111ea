package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
)

// statusTable lays out one row for each topic, and below them the errors, which are too long for a column.
func statusTable(topics []archive.Status) string {
	if len(topics) == 0 {
		return "There are no topics.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = asText(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // a strings.Builder does not fail
	}
	row("TOPIC", "KIND", "LAG OFFSETS", "LAG", "UNEXPORTED", "LOCAL", "STORED", "TABLE", "PATH")
	var failures string
	for _, t := range topics {
		icebergTable := "-"
		if t.Kind == config.Iceberg {
			icebergTable = t.Catalog + ":" + t.Table
		}
		row(t.Topic, string(t.Kind), humanize.Comma(t.LagOffsets), size(t.LagBytes), size(t.UnexportedBytes),
			size(t.LocalBytes), size(t.StoredBytes), icebergTable, cmp.Or(t.Path, "(the local segments)"))
		if t.Error != "" {
			failures += "\n" + asText(t.Topic+" is failing: "+t.Error) + "\n"
		}
	}
	_ = table.Flush()
	return text.String() + failures
}

func size(bytes int64) string {
	return humanize.IBytes(uint64(max(bytes, 0)))
}

// asText spells out the characters that a terminal would obey. An error may quote whatever a store or catalog sent.
func asText(raw string) string {
	var text strings.Builder
	for _, r := range raw {
		if unicode.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return text.String()
}
