package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func readManual(t *testing.T) string {
	t.Helper()
	var manual strings.Builder
	for _, page := range []string{"configuration", "buses", "topic-settings", "security"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		manual.Write(text)
	}
	return manual.String()
}

// rowsUnder returns the table rows that follow a heading, up to the next heading.
func rowsUnder(manual, heading string) []string {
	_, section, _ := strings.Cut(manual, "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	return regexp.MustCompile("(?m)^\\| `.*$").FindAllString(section, -1)
}

func expectRowsStartWith(t *testing.T, manual, heading string, starts []string) {
	t.Helper()
	rows := rowsUnder(manual, heading)
	if !slices.EqualFunc(rows, starts, strings.HasPrefix) {
		t.Errorf("the rows under %q should start:\n%s", heading, strings.Join(starts, "\n"))
	}
}

func rowStarts(keys []key) []string {
	var starts []string
	for _, k := range keys {
		starts = append(starts, fmt.Sprintf("| `%s` |", k.path))
	}
	return starts
}

func TestManualListsEveryKey(t *testing.T) {
	manual, defaults := readManual(t), Default()
	var keys []string
	tuning := withOtherNames(new(Tuning).keys())
	for _, k := range defaults.keys() {
		switch {
		case strings.HasPrefix(k.path, topicDefaultsPrefix):
		case slices.ContainsFunc(tuning, func(other key) bool { return k.path == busPrefix+other.path }):
		case k.flag.Name != "":
			keys = append(keys, fmt.Sprintf("| `%s` | `--%s` |", k.path, k.flag.Name))
		default:
			keys = append(keys, fmt.Sprintf("| `%s` | |", k.path))
		}
	}
	expectRowsStartWith(t, manual, "Keys", keys)
	expectRowsStartWith(t, manual, "Iceberg catalogs", rowStarts(new(Catalog).keys("")))
	expectRowsStartWith(t, manual, "Kafka listeners", rowStarts(new(Listener).keys("")))
	expectRowsStartWith(t, manual, "Topics", rowStarts(new(Route).keys()))
	expectRowsStartWith(t, manual, "Tuning", rowStarts(new(Tuning).keys()))
	for _, k := range tuning {
		if k.aliasOf != "" && !strings.Contains(manual, "`"+strings.TrimPrefix(k.path, extraPrefix)+"`") {
			t.Errorf("%s is not in the manual", k.path)
		}
	}
}

func TestManualListsEveryTopicSetting(t *testing.T) {
	manual := readManual(t)
	rows := map[Support][]string{}
	for s := range Settings() {
		var others string
		for _, name := range append([]string{s.Synonym}, slices.Sorted(maps.Keys(s.aliases))...) {
			if cmp.Or(name, s.Name) != s.Name {
				others += " `" + name + "`"
			}
		}
		rows[s.Support] = append(rows[s.Support], fmt.Sprintf("| `%s` | %s | %s |%s |", s.Name, cmp.Or(s.Default, "none"), s.doc, others))
	}
	expectRowsStartWith(t, manual, "Honoured", rows[Honoured])
	expectRowsStartWith(t, manual, "Accepted, with no meaning here", rows[NoMeaning])
	expectRowsStartWith(t, manual, "Refused, except at the default", rows[DefaultOnly])
}

func TestManualExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readManual(t), -1)
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	for _, example := range examples {
		mustLoad(t, example[1], "HOSTNAME=broker-1", "MINIO_USER=u", "MINIO_PASSWORD=p", "LAKE_SECRET=s",
			"NODE_ID=1", "VALKEY_PASSWORD=v", "ETCD_PASSWORD=e", "KAFKA_PASSWORD=k", "ROOT_PASSWORD=r")
	}
}

func TestLimitsPageNamesEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range new(Limits).keys() {
		if !strings.Contains(string(page), "`"+k.path+"`") {
			t.Errorf("%s is not in docs/limits.md", k.path)
		}
	}
}
