// Package doctor reads the host and the configured services, and says what to change.
//
// Only the doctor command calls it. It must never create, stamp or write anything that has a name, here or in a
// service, and never put a secret in a finding.
package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Advice  Level = "advice"  // the broker works, and could do better
	Problem Level = "problem" // it would not start, or not work as configured
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"` // the directory, key or address, where there may be several
	Level   Level  `json:"level"`
	Found   string `json:"found"`
	Remedy  string `json:"remedy,omitempty"`
}

// Report is all findings, in a fixed order.
type Report struct {
	Findings []Finding `json:"findings"`
	Problems int       `json:"problems"`
	Advice   int       `json:"advice"`
}

// about starts a finding that is OK so far.
func about(check, subject string) Finding { return Finding{Check: check, Subject: subject, Level: OK} }

func (f Finding) found(format string, values ...any) Finding {
	f.Found = fmt.Sprintf(format, values...)
	return f
}

func (f Finding) advice(format string, values ...any) Finding {
	f.Level, f.Remedy = Advice, fmt.Sprintf(format, values...)
	return f
}

func (f Finding) problem(format string, values ...any) Finding {
	f.Level, f.Remedy = Problem, fmt.Sprintf(format, values...)
	return f
}

// exam is what the checks share. None changes it.
type exam struct {
	config *config.Config
	sizing broker.Sizing
	root   fs.FS // for /proc and /sys
}

// probe is a check that waits for something. Its Finding names it if it does not return.
type probe struct {
	Finding
	run func(context.Context, Finding) []Finding
}

// Examine runs every check that applies. Each drive and service has timeout to answer.
func Examine(ctx context.Context, cfg config.Config, timeout time.Duration) (Report, error) {
	sizing, err := broker.Size(cfg)
	if err != nil {
		return Report{}, err
	}
	e := &exam{config: &cfg, sizing: sizing, root: os.DirFS("/")}
	// The drives are timed before the services, whose clients would compete for the CPU.
	report := Report{Findings: slices.Concat(
		e.notices(), e.host(), runAll(ctx, e.directories(), timeout), e.ports(), e.certificates(time.Now()),
		withoutSecrets(runAll(ctx, e.services(), timeout), &cfg),
	)}
	for _, f := range report.Findings {
		switch f.Level {
		case Problem:
			report.Problems++
		case Advice:
			report.Advice++
		}
	}
	return report, nil
}

func (e *exam) isBroker() bool { return e.config.Bus.Type == config.BusLocal }

func (e *exam) notices() (findings []Finding) {
	for _, notice := range e.config.Notices() {
		findings = append(findings, about("configuration", "").found("%s", notice).advice("change the configuration, unless you mean this"))
	}
	return findings
}

// lateGrace lets a client that has run out of time say why in its own words.
const lateGrace = time.Second

// runAll runs probes at once. It abandons one that ignores its deadline, as a call to a dead mount does.
func runAll(ctx context.Context, probes []probe, timeout time.Duration) []Finding {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make([][]Finding, len(probes))
	var waiting sync.WaitGroup
	for i, p := range probes {
		done := make(chan []Finding, 1)
		go func() { done <- p.run(ctx, p.Finding) }()
		waiting.Go(func() {
			select {
			case results[i] = <-done:
			case <-time.After(timeout + lateGrace):
				results[i] = []Finding{p.found("no answer within %v", timeout).problem("see that it is up, or allow more with --timeout")}
			}
		})
	}
	waiting.Wait()
	return slices.Concat(results...)
}

// String is the report for people.
func (r Report) String() string {
	var rows [][]string
	for _, f := range r.Findings {
		text := f.Found
		if f.Subject != "" {
			text = f.Subject + ": " + text
		}
		if rows = append(rows, []string{string(f.Level), f.Check, text}); f.Remedy != "" {
			rows = append(rows, []string{"", "", "-> " + f.Remedy})
		}
	}
	return fmt.Sprintf("%s\n%s, %s.\n", show.Table(rows), english.Plural(r.Problems, "problem", ""), english.Plural(r.Advice, "piece of advice", "pieces of advice"))
}

// read returns a small file of the kernel's, or nothing if this kernel or container lacks it.
func (e *exam) read(path string) string {
	text, _ := fs.ReadFile(e.root, strings.TrimPrefix(path, "/"))
	return strings.TrimSpace(string(text))
}

// quoted makes a path one word of a command that the operator may paste.
func quoted(path string) string {
	if path != "" && strings.Trim(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-") == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
