package differential

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
)

// inManual returns the first group of each match in docs/compatibility.md.
func inManual(t *testing.T, pattern string) (found []string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(page, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

func TestManualListsTheAdvertisedAPIs(t *testing.T) {
	p, err := prepare(startPenstock(t, "Penstock", 1, ""))
	if err != nil {
		t.Fatal(err)
	}
	defer p.conn.Close()

	var want []string
	for _, key := range slices.Sorted(maps.Keys(p.versions)) {
		want = append(want, fmt.Sprintf("%d | %s | %d-%d", key, key.Name(), p.versions[key].min, p.versions[key].max))
	}
	got := inManual(t, `\| (\d+ \| \w+ \| \d+-\d+) `)
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the manual lists\n%q\nbut the broker advertises\n%q", got, want)
	}
}

func TestManualListsEveryException(t *testing.T) {
	var want []string
	for _, e := range exceptions {
		want = append(want, e.name)
	}
	got := inManual(t, "(?m)^\\| `([a-z-]+)` \\|")
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the manual lists\n%q\nbut the exceptions are\n%q", got, want)
	}
}
