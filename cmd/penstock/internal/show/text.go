// Package show lays out what the commands print: tables for people, JSON for scripts, and progress.
//
// Names, settings, records and errors come from whoever could reach the broker, so none of them may reach a terminal
// except through Text or JSON. Any command may call this package. It knows nothing of Kafka.
package show

import (
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// Text spells out, as Go would, whatever a terminal would obey or hide: control characters, line breaks, bidi
// controls, and bytes that are not UTF-8.
func Text(raw string) string {
	var text strings.Builder
	text.Grow(len(raw))
	for raw != "" {
		r, width := utf8.DecodeRuneInString(raw)
		char := raw[:width]
		if !strconv.IsPrint(r) || r == utf8.RuneError && width == 1 {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		text.WriteString(char)
		raw = raw[width:]
	}
	return text.String()
}

// Document is Text for something that has lines and indentation of its own, such as a schema.
func Document(raw string) string {
	var text strings.Builder
	for line := range strings.Lines(raw) {
		text.WriteString(Text(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	return text.String()
}

// Table aligns rows of cells, each of which it passes through Text.
func Table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
		}
		_, _ = io.WriteString(columns, strings.Join(cells, "\t")+"\n") // a strings.Builder does not fail
	}
	_ = columns.Flush()
	return text.String()
}

// Count groups a number's digits.
func Count[N int | int32 | int64](n N) string { return humanize.Comma(int64(n)) }

// Size rounds a number of bytes to a binary unit.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Time gives a Kafka timestamp in UTC. A negative one stands for none.
func Time(ms int64) string {
	if ms < 0 {
		return "none"
	}
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}

// IsTerminal reports whether a person reads what is written to out.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
