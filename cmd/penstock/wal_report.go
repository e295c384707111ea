package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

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
		fmt.Fprintf(&text, "%s: %s\n%s", asText(d.Path), state, findingLines(d.Findings))
		if slices.ContainsFunc(d.Findings, func(f wal.Finding) bool { return f.Kind == wal.BadJournal }) {
			fmt.Fprintf(&remedies, "  penstock wal salvage %s    (with the broker stopped)\n", asText(d.Path))
		}
	}
	var batches, size int64
	var damaged []checkedLog
	for _, l := range r.Logs {
		if batches, size = batches+l.Batches, size+l.Bytes; len(l.Findings) > 0 {
			fmt.Fprintf(&text, "\ntopic %s, partition %d\n%s", asText(cmp.Or(l.Topic, "with id "+l.TopicID)), l.Partition, findingLines(l.Findings))
		}
		if l.Omitted > 0 {
			fmt.Fprintf(&text, "  and %s more\n", count(l.Omitted))
		}
		if l.Damaged {
			damaged = append(damaged, l)
		}
	}
	verdict := "No damage."
	if len(damaged) > 0 {
		verdict = fmt.Sprintf("Damaged logs: %s.", count(len(damaged)))
	} else if r.Damaged {
		verdict = "A directory is damaged."
	}
	fmt.Fprintf(&text, "\nRead %s with %s intact batches, %s. %s\n", english.Plural(len(r.Logs), "log", ""), humanize.Comma(batches), humanize.IBytes(uint64(size)), verdict)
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
		text += fmt.Sprintf("  penstock cluster repair %s %d    (with the broker running)\n", asText(l.Topic), l.Partition)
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
		return "DAMAGE  " + asText(f.String()) + "\n"
	}
	return "note    " + asText(f.String()) + "\n"
}

// writeJSON also escapes the characters that JSON allows in a string, and a terminal would obey.
func writeJSON[T *verifyReport | *dumpedBatch | dumpedFinding](out io.Writer, value T, indent string) error {
	var plain, escaped bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if encoder.SetIndent("", indent); encoder.Encode(value) != nil {
		panic(fmt.Sprintf("%T has no JSON", value))
	}
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := escaped.WriteTo(out)
	return err
}

// meter shows progress on a terminal, and nowhere else.
type meter struct {
	terminal              io.Writer // or nil
	readBytes, totalBytes uint64
	redraw                rate.Sometimes
}

func newMeter(out io.Writer, inspections []*wal.Inspection) *meter {
	m := &meter{redraw: rate.Sometimes{Interval: 200 * time.Millisecond}}
	if file, ok := out.(*os.File); !ok {
		return m
	} else if _, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS); err != nil {
		return m
	}
	m.terminal = out
	for _, in := range inspections {
		for _, id := range in.Logs() {
			m.totalBytes += uint64(in.Log(id).Bytes())
		}
	}
	return m
}

func (m *meter) add(bytes int) error {
	if m.readBytes += uint64(bytes); m.terminal != nil {
		m.redraw.Do(func() {
			m.show(fmt.Sprintf("read %s of about %s", humanize.IBytes(m.readBytes), humanize.IBytes(max(m.readBytes, m.totalBytes))))
		})
	}
	return nil
}

func (m *meter) clear() { m.show("") }

func (m *meter) show(line string) {
	if m.terminal != nil {
		_, _ = io.WriteString(m.terminal, "\r\x1b[K"+line) // the check goes on without it
	}
}
