package compat

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/compat/trio"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	// Enough for the members of its groups to come and go while records flow.
	franzSuiteRecords = "20000"
	// These test the client alone, seeded with a fixed port where they trust
	// that nothing listens. None uses the broker.
	franzSuiteLeftOut = "^Test(Audit|Merge|Renumber|UndoStaged|CreateReq|OptValues|RackAwarePartitioning)"
)

// franzSuiteMaySkip matches the reasons for which a test may skip. The last is
// given for Kafka too: it advertises Produce from version 0 for librdkafka's sake.
var franzSuiteMaySkip = regexp.MustCompile(`does not support share groups|skipping (SCRAM|OAUTHBEARER)|broker still takes produce v2`)

// franzSuiteGaveUp is what a test logs when it stops checking and passes.
const franzSuiteGaveUp = "skipping validation"

func TestFranzGoIntegrationSuite(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b broker) { runFranzSuite(t, b.Process) })
}

func TestFranzGoIntegrationSuiteOnThreeBrokers(t *testing.T) {
	runFranzSuite(t, trio.Start(t, *againstKafka)...)
}

// runFranzSuite asks for a replica of each topic on every broker.
func runFranzSuite(t *testing.T, brokers ...*servers.Process) {
	suite := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-parallel=16", "-timeout=8m",
		"-skip", franzSuiteLeftOut, "github.com/twmb/franz-go/pkg/kgo")
	suite.Env = slices.DeleteFunc(suite.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KGO_") })
	suite.Env = append(suite.Env, "KGO_SEEDS="+strings.Join(trio.Addrs(brokers), ","), "KGO_TEST_RF="+strconv.Itoa(len(brokers)),
		"KGO_TEST_RECORDS="+franzSuiteRecords, "KGO_LOG_LEVEL=none")
	var events, stderr strings.Builder
	suite.Stdout, suite.Stderr = &events, &stderr
	if err := servers.Run(suite); err != nil {
		t.Errorf("go test: %v\n%s", err, &stderr)
	}
	judgeSuite(t, parseOutcomes(t, events.String()))
}

// outcome is how one test ended. The package as a whole is a test with no name.
type outcome struct {
	action string // pass, skip or fail; empty if it never ended
	output strings.Builder
}

func parseOutcomes(t *testing.T, events string) map[string]*outcome {
	t.Helper()
	outcomes := map[string]*outcome{}
	for line := range strings.Lines(events) {
		var event struct{ Action, Test, Output string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("go test printed %q: %v", line, err)
		}
		if outcomes[event.Test] == nil {
			outcomes[event.Test] = &outcome{}
		}
		outcomes[event.Test].output.WriteString(event.Output)
		if slices.Contains([]string{"pass", "skip", "fail"}, event.Action) {
			outcomes[event.Test].action = event.Action
		}
	}
	return outcomes
}

func judgeSuite(t *testing.T, outcomes map[string]*outcome) {
	t.Helper()
	var passed, skipped []string
	for name, o := range outcomes {
		switch output := o.output.String(); {
		case o.action == "skip" && franzSuiteMaySkip.MatchString(output):
			skipped = append(skipped, name)
		case o.action != "pass" || strings.Contains(output, franzSuiteGaveUp):
			t.Errorf("%q did not pass in full:\n%s", name, output)
		case name != "":
			passed = append(passed, name)
		}
	}
	for _, name := range []string{"TestGroupETL/sticky/848/static", "TestTxnEtl"} {
		if !slices.Contains(passed, name) {
			t.Errorf("%s is not among the tests that passed", name)
		}
	}
	slices.Sort(skipped)
	t.Logf("%d tests and subtests passed, and %d skipped: %s", len(passed), len(skipped), strings.Join(skipped, " "))
}
