package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/compat/secured"
	"github.com/penstock-io/penstock/tools/compat/trio"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	franzModule = "github.com/twmb/franz-go"
	// Enough for the members of its groups to come and go while records flow.
	franzSuiteRecords = "20000"
	// These test the client alone, seeded with a fixed port where they trust
	// that nothing listens. None uses the broker.
	franzSuiteLeftOut = "^Test(Audit|Merge|Renumber|UndoStaged|CreateReq|OptValues|RackAwarePartitioning)"
	// The first has its own dialer, which franz-go does not allow beside TLS settings.
	// The second allows ten seconds, too few on a busy machine where every client logs in at once.
	franzSuiteNotOverTLS = "^TestIssue(769|FetchLargerThanBrokerMaxReadBytes)$"
	// It waits for records of any two topics, and counts __consumer_offsets as one. So it fails if its own two have
	// different leaders, and one of those is slower than that topic's.
	franzSuiteOneBrokerOnly = "^Test848RegexBrokerResolves$"
)

// franzSuiteMaySkip matches the reasons for which a test may skip. The last is
// given for Kafka too: it advertises Produce from version 0 for librdkafka's sake.
var franzSuiteMaySkip = regexp.MustCompile(`does not support share groups|skipping (SCRAM|OAUTHBEARER)|broker still takes produce v2`)

// franzSuiteGaveUp is what a test logs when it stops checking and passes.
const franzSuiteGaveUp = "skipping validation"

func TestFranzGoIntegrationSuite(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b broker) { judgeSuite(t, franzSuite{}.run(t, b.Process)) })
}

func TestFranzGoIntegrationSuiteOnThreeBrokers(t *testing.T) {
	suite := franzSuite{flags: []string{"-skip", franzSuiteLeftOut + "|" + franzSuiteOneBrokerOnly}}
	judgeSuite(t, suite.run(t, trio.Start(t, *againstKafka)...))
}

// The suite's own OAUTHBEARER test skips: it sends an unsigned token, which Penstock never accepts.
func TestFranzGoIntegrationSuiteOverTLSWithSCRAM(t *testing.T) {
	b := secured.Start(t, 0)
	outcomes := franzSuite{
		flags: []string{"-modfile", franzSuiteWithLogins(t), "-skip", franzSuiteLeftOut + "|" + franzSuiteNotOverTLS},
		env: []string{
			"KGO_TEST_TLS=ca:" + b.Root.CAFile, "KGO_TEST_SCRAM=" + b.Root.User + ":" + b.Root.Secret + ":512", "KGO_TEST_SCRAM_SEEDS=" + b.ClearAddr,
		},
	}.run(t, b.Process)
	judgeSuite(t, outcomes, "TestSCRAMAuth", "TestSCRAMAuthBadCredentials")
}

// franzSuiteWithLogins returns a go.mod that selects a copy of franz-go in which every test's client logs in with
// KGO_TEST_SCRAM. As released, only one test's does.
func franzSuiteWithLogins(t *testing.T) (modFile string) {
	t.Helper()
	const lastOption = "\t\tAlwaysRetryEOF(),\n"
	released, err := output(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", franzModule))
	noError(t, err)
	dir := t.TempDir()
	copied := filepath.Join(dir, "franz-go")
	noError(t, os.CopyFS(copied, os.DirFS(strings.TrimSpace(released))))

	rewrite := func(from, to string, change func(string) string) {
		text, err := os.ReadFile(from)
		noError(t, err)
		noError(t, os.WriteFile(to, []byte(change(string(text))), 0o600))
	}
	helpers, modFile := filepath.Join(copied, "pkg", "kgo", "helpers_test.go"), filepath.Join(dir, "go.mod")
	rewrite(helpers, helpers, func(text string) string { return strings.Replace(text, lastOption, lastOption+"SASL(saslScram),\n", 1) })
	rewrite("go.mod", modFile, func(text string) string { return text + fmt.Sprintf("replace %s => %q\n", franzModule, copied) })
	rewrite("go.sum", filepath.Join(dir, "go.sum"), strings.Clone)
	return modFile
}

// franzSuite is what a run adds to the usual flags of go test, over which its own win, and to its environment.
type franzSuite struct{ flags, env []string }

// run asks for a replica of each topic on every broker.
func (f franzSuite) run(t *testing.T, brokers ...*servers.Process) map[string]*outcome {
	suite := exec.CommandContext(t.Context(), "go", slices.Concat(
		[]string{"test", "-json", "-count=1", "-vet=off", "-parallel=16", "-timeout=8m", "-skip", franzSuiteLeftOut},
		f.flags, []string{franzModule + "/pkg/kgo"})...)
	suite.Env = slices.DeleteFunc(suite.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KGO_") })
	suite.Env = append(suite.Env, "KGO_SEEDS="+strings.Join(trio.Addrs(brokers), ","), "KGO_TEST_RF="+strconv.Itoa(len(brokers)),
		"KGO_TEST_RECORDS="+franzSuiteRecords, "KGO_LOG_LEVEL=none")
	suite.Env = append(suite.Env, f.env...)
	var events, stderr strings.Builder
	suite.Stdout, suite.Stderr = &events, &stderr
	if err := servers.Run(suite); err != nil {
		t.Errorf("go test: %v\n%s", err, &stderr)
	}
	return parseOutcomes(t, events.String())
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

func judgeSuite(t *testing.T, outcomes map[string]*outcome, mustPass ...string) {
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
	for _, name := range append(mustPass, "TestGroupETL/sticky/848/static", "TestTxnEtl") {
		if !slices.Contains(passed, name) {
			t.Errorf("%s is not among the tests that passed", name)
		}
	}
	slices.Sort(skipped)
	t.Logf("%d tests and subtests passed, and %d skipped: %s", len(passed), len(skipped), strings.Join(skipped, " "))
}
