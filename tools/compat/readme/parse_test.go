package readme

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// step is a command and what the README shows below it, if anything.
type step struct{ command, shown string }

// readme is the text of a README.md.
type readme string

// install is the command in the table row that starts with way.
func (r readme) install(t *testing.T, way string) string {
	t.Helper()
	row := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(way) + "[^|]*\\| `(.+)` \\|$").FindStringSubmatch(string(r))
	if row == nil {
		t.Fatalf("the README does not say how to install from %q", way)
	}
	return row[1]
}

// tour is every step in the console blocks.
func (r readme) tour(t *testing.T) (steps []step) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```console\n\\$ (.*?)\n```").FindAllStringSubmatch(string(r), -1) {
		for entry := range strings.SplitSeq(block[1], "\n$ ") {
			command, shown, _ := strings.Cut(entry, "\n")
			steps = append(steps, step{command, shown})
		}
	}
	for _, promise := range []string{"serve", "topic produce", "topic consume", "duckdb"} {
		if !slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.command, promise) }) {
			t.Fatalf("the README's console blocks have no %q", promise)
		}
	}
	return steps
}
