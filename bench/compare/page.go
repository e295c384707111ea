package compare

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A generated part of a page lies between two lines:
//
//	<!-- bench PART WORKLOAD... -->
//	<!-- /bench -->
//
// The workloads, or their families, are optional.
const (
	partOpening = "<!-- bench "
	partClosing = "<!-- /bench -->"
)

// RewritePage replaces the generated parts of a Markdown file. The chart, if it has one, goes in an SVG file of the same name.
func (r *Report) RewritePage(path string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var page strings.Builder
	rest := string(old)
	for {
		before, opened, found := strings.Cut(rest, partOpening)
		if !found {
			break
		}
		marker, inside, _ := strings.Cut(opened, " -->")
		stale, after, closed := strings.Cut(inside, partClosing)
		if !closed || strings.Contains(marker+stale, partOpening) {
			return fmt.Errorf("%s: a part that opens with %q lacks its %q", path, partOpening, partClosing)
		}
		text, err := r.part(strings.Fields(marker), strings.TrimSuffix(path, filepath.Ext(path))+".svg")
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		fmt.Fprintf(&page, "%s%s%s -->\n\n%s\n%s", before, partOpening, marker, text, partClosing)
		rest = after
	}
	if page.Len() == 0 {
		return fmt.Errorf("%s has no part that opens with %q", path, partOpening)
	}
	return os.WriteFile(path, []byte(page.String()+rest), 0o600)
}

// part takes the words of a marker.
func (r *Report) part(words []string, chartPath string) (string, error) {
	if len(words) == 0 {
		return "", errors.New("a marker names no part")
	}
	r, err := r.only(words[1:])
	if err != nil {
		return "", err
	}
	switch words[0] {
	case "setup":
		return r.setup() + "\n", nil
	case "chart":
		svg, err := r.chart()
		if err != nil {
			return "", err
		}
		link := fmt.Sprintf("![Each ratio of the table, with its goal and its floor](%s)\n", filepath.Base(chartPath))
		return link, os.WriteFile(chartPath, svg, 0o644)
	case "goals":
		return paragraphs(r.goalTable(), goalsLegend), nil
	case "headline":
		return r.goalTable(), nil
	case "detail":
		return r.details(), nil
	case "workloads":
		return r.workloads(), nil
	default:
		return "", fmt.Errorf("no part is called %q: choose from setup, chart, goals, headline, detail and workloads", words[0])
	}
}

// only keeps the named workloads, or all if there are no names.
func (r *Report) only(names []string) (*Report, error) {
	if len(names) == 0 {
		return r, nil
	}
	selected, err := SelectWorkloads(names)
	some := *r
	some.Results = slices.DeleteFunc(slices.Clone(r.Results), func(result *Result) bool {
		return !slices.ContainsFunc(selected, func(w Workload) bool { return w.Name == result.Workload })
	})
	return &some, err
}
