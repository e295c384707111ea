package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/wal"
)

// text lays out the findings, then the totals, and last what to do.
func (r *verifyReport) text() string {
	var text, remedies strings.Builder
	for _, d := range r.Directories {
		state := "no broker is using it"
		if d.InUse {
			state = "a broker is using it, so the journals and the very end of each log are not judged"
		}
		fmt.Fprintf(&text, "%s: %s\n%s", show.Text(d.Path), state, findingLines(d.Findings))
		if slices.ContainsFunc(d.Findings, func(f wal.Finding) bool { return f.Kind == wal.BadJournal }) {
			fmt.Fprintf(&remedies, "  penstock wal salvage %s    (with the broker stopped)\n", show.Text(d.Path))
		}
	}
	var batches, size int64
	var damaged []checkedLog
	for _, l := range r.Logs {
		if batches, size = batches+l.Batches, size+l.Bytes; len(l.Findings) > 0 {
			fmt.Fprintf(&text, "\ntopic %s, partition %d\n%s", show.Text(cmp.Or(l.Topic, "with id "+l.TopicID)), l.Partition, findingLines(l.Findings))
		}
		if l.Omitted > 0 {
			fmt.Fprintf(&text, "  and %s more\n", show.Count(l.Omitted))
		}
		if l.Damaged {
			damaged = append(damaged, l)
		}
	}
	verdict := "No damage."
	if len(damaged) > 0 {
		verdict = fmt.Sprintf("Damaged logs: %s.", show.Count(len(damaged)))
	} else if r.Damaged {
		verdict = "A directory is damaged."
	}
	fmt.Fprintf(&text, "\nRead %s with %s intact batches, %s. %s\n", english.Plural(len(r.Logs), "log", ""), show.Count(batches), show.Size(size), verdict)
	if remedies.WriteString(repairCommands(damaged)); remedies.Len() > 0 {
		fmt.Fprintf(&text, "\nTo rebuild what can be rebuilt without loss:\n%s", remedies.String())
	}
	return text.String()
}

func repairCommands(damaged []checkedLog) (text string) {
	const most = 5
	if len(damaged) > most || slices.ContainsFunc(damaged, func(l checkedLog) bool { return l.Topic == "" }) {
		return "  penstock cluster repair --all    (with the broker running)\n"
	}
	for _, l := range damaged {
		text += fmt.Sprintf("  penstock cluster repair %s %d    (with the broker running)\n", show.Text(l.Topic), l.Partition)
	}
	return text
}

func findingLines(findings []wal.Finding) (text string) {
	for _, f := range findings {
		text += "  " + findingLine(f)
	}
	return text
}

func findingLine(f wal.Finding) string {
	if f.Damage {
		return "DAMAGE  " + show.Text(f.String()) + "\n"
	}
	return "note    " + show.Text(f.String()) + "\n"
}

// meter returns what counts the bytes that a check of the logs has read.
func meter(progress *show.Progress, inspections []*wal.Inspection) func(bytes int) error {
	var readBytes, totalBytes int64
	for _, in := range inspections {
		for _, id := range in.Logs() {
			totalBytes += in.Log(id).Bytes()
		}
	}
	return func(bytes int) error {
		readBytes += int64(bytes)
		progress.Update(func() string {
			return "read " + show.Size(readBytes) + " of about " + show.Size(max(readBytes, totalBytes))
		})
		return nil
	}
}
