package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	alertsFile = "alerts.yaml"
	manualFile = "../../docs/monitoring.md"
)

type ruleFile struct {
	Groups []ruleGroup `yaml:"groups"`
}

type ruleGroup struct {
	Name  string `yaml:"name"`
	Rules []rule `yaml:"rules"`
}

type rule struct {
	Alert       string            `yaml:"alert"`
	Expr        string            `yaml:"expr"`
	For         string            `yaml:"for,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

type panel struct {
	Title, Type, Description string
	Datasource               struct{ UID string }
	FieldConfig              struct{ Defaults struct{ Unit string } }
	Targets                  []struct{ Expr string }
	Panels                   []panel // of the dashboard, or of a row that is folded
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func alerts(t *testing.T) (all []rule) {
	t.Helper()
	var file ruleFile
	must(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func charts(t *testing.T) (all []panel) {
	t.Helper()
	var dashboard panel
	must(t, json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard))
	for _, p := range dashboard.Panels {
		if all = append(all, p.Panels...); p.Type != "row" {
			all = append(all, p)
		}
	}
	return all
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	path, err := servers.Promtool(t.Context())
	servers.Need(t, err, "promtool is unpacked from Debian's package: run apt-get update, or put promtool on the PATH")
	if output, err := exec.CommandContext(t.Context(), path, args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %q: %v\n%s", args, err, output)
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	promtool(t, "check", "rules", alertsFile)
	promtool(t, "test", "rules", "alerts_test.yaml")
}

func TestAlertsSayWhatToDoAndAreInTheManual(t *testing.T) {
	var want, got []string
	for _, a := range alerts(t) {
		if a.For == "" || a.Annotations["summary"] == "" || a.Annotations["next_step"] == "" {
			t.Errorf("%s needs a for, a summary and a next_step", a.Alert)
		}
		want = append(want, a.Alert+" "+a.Labels["severity"])
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(Penstock\\w+)` \\| (warning|critical) ").FindAllStringSubmatch(read(t, manualFile), -1) {
		got = append(got, row[1]+" "+row[2])
	}
	if !slices.Equal(got, want) {
		t.Errorf("the manual lists %q, and the rules are %q", got, want)
	}
}

func TestEveryChartHasAUnitAndValidQueries(t *testing.T) {
	t.Parallel()
	variables := strings.NewReplacer("$__rate_interval", "1m", "$job", "penstock", "$instance", ".*")
	queries := ruleGroup{Name: "dashboard"}
	for _, p := range charts(t) {
		if p.FieldConfig.Defaults.Unit == "" || p.Description == "" || p.Datasource.UID != "${datasource}" || len(p.Targets) == 0 {
			t.Errorf("%q needs a unit, a description, the chosen data source and a query", p.Title)
		}
		for _, target := range p.Targets {
			if len(metricName.FindAllString(target.Expr, -1)) != strings.Count(target.Expr, `{job=~"$job", instance=~"$instance"`) {
				t.Errorf("%s ignores the chosen job or instances", target.Expr)
			}
			queries.Rules = append(queries.Rules, rule{Alert: fmt.Sprint("Query", len(queries.Rules)), Expr: variables.Replace(target.Expr)})
		}
	}
	text, err := yaml.Marshal(ruleFile{Groups: []ruleGroup{queries}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "queries.yaml")
	must(t, os.WriteFile(path, text, 0o600))
	promtool(t, "check", "rules", path)
}
