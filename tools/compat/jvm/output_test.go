package jvm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// matchLines returns an error unless printed has exactly the lines of want, in
// any order. Blank lines and the width of spaces do not count, and a * in want
// stands for any characters but spaces.
func matchLines(printed, want string) error {
	left := squeezedLines(printed)
	for _, line := range squeezedLines(want) {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, `\S*`) + "$")
		at := slices.IndexFunc(left, pattern.MatchString)
		if at < 0 {
			return fmt.Errorf("no line is %q in:\n%s", line, printed)
		}
		left = slices.Delete(left, at, at+1)
	}
	if len(left) > 0 {
		return fmt.Errorf("unexpected line %q in:\n%s", left[0], printed)
	}
	return nil
}

func squeezedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, strings.Join(fields, " "))
		}
	}
	return lines
}

func TestMatchLines(t *testing.T) {
	const printed = "\nID   LAG\na-17\t0\nb.9  5  \n"
	for want, matches := range map[string]bool{
		"ID LAG\nb.9 5\na-* 0":        true,
		"ID LAG\nb.9 5":               false,
		"ID LAG\nb.9 5\na-* 1":        false,
		"ID LAG\nb.9 5\na-*":          false,
		"ID LAG\nb.9 5\na.17 0":       false,
		"ID LAG\nb.9 5\nb.9 5\na-* 0": false,
	} {
		if err := matchLines(printed, want); (err == nil) != matches {
			t.Errorf("%q: got %v, want a match: %t", want, err, matches)
		}
	}
}
