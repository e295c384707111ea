package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// shell runs commands against one broker, in one directory, as a user would.
type shell struct {
	t                     *testing.T
	dir, kafkaAddr, stdin string
	env                   []string
}

func newShell(t *testing.T, configuration string) shell {
	t.Helper()
	kafkaAddr, httpAddr, _, _ := startServingAll(t, configuration)
	s := shell{t: t, dir: t.TempDir(), kafkaAddr: kafkaAddr, env: []string{"PENSTOCK_CONFIG=broker.yaml"}}
	s.write("broker.yaml", fmt.Sprintf("%s\nkafka.listen_addr: %s\nlisten_addr: %s", configuration, kafkaAddr, httpAddr))
	return s
}

func (s shell) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s shell) write(name, content string) {
	s.t.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func (s shell) with(variables ...string) shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

func (s shell) piping(stdin string) shell {
	s.stdin = stdin
	return s
}

// prepare splits line at spaces, and at nothing else.
func (s shell) prepare(line string) *exec.Cmd {
	cmd := command(s.t, "", strings.Split(line, " ")...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, append(cmd.Env, s.env...), strings.NewReader(s.stdin)
	return cmd
}

// ok returns the standard output of a command that must succeed, and must print each of the parts there.
func (s shell) ok(line string, parts ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.prepare(line)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%q: %v: %s", line, err, &stderr)
	}
	s.has(line, string(output), parts...)
	return string(output)
}

func (s shell) prints(line, want string) {
	s.t.Helper()
	if got := s.ok(line); got != want {
		s.t.Errorf("%q printed %.300q, want %.300q", line, got, want)
	}
}

func (s shell) fails(line string, parts ...string) {
	s.t.Helper()
	cmd := s.prepare(line)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		s.t.Fatalf("%q: %v: %s", line, cmd.ProcessState, output)
	}
	s.has(line, string(output), parts...)
}

// has takes any run of spaces for one, so that a test need not align a table.
func (s shell) has(line, output string, parts ...string) {
	s.t.Helper()
	squeezed := strings.Join(strings.FieldsFunc(output, func(r rune) bool { return r == ' ' }), " ")
	for _, part := range parts {
		if !strings.Contains(squeezed, part) {
			s.t.Errorf("%q printed no %q:\n%.2000s", line, part, output)
		}
	}
}

// completes tries again, since on a slow machine a completion may rightly give up.
func (s shell) completes(line, name string) {
	s.t.Helper()
	for range 10 {
		if strings.HasPrefix(s.ok("__complete "+line), name+"\n:") {
			return
		}
	}
	s.t.Errorf("%q is not completed to %q alone", line, name)
}

// onTerminal returns the screen of a command that must succeed. dialogue is prompts, each followed by its reply.
func (s shell) onTerminal(line string, dialogue ...string) string {
	s.t.Helper()
	person, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	s.must(err)
	defer person.Close()
	s.must(unix.IoctlSetPointerInt(int(person.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(person.Fd()), unix.TIOCGPTN)
	s.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	s.must(err)
	cmd := s.prepare(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	s.must(cmd.Start())
	s.must(terminal.Close())

	var screen bytes.Buffer
	for {
		if _, err := io.CopyN(&screen, person, 1); err != nil {
			break // the command has ended
		}
		if len(dialogue) > 0 && strings.HasSuffix(screen.String(), dialogue[0]) {
			_, err := person.WriteString(dialogue[1])
			s.must(err)
			dialogue = dialogue[2:]
		}
	}
	if err := cmd.Wait(); err != nil || len(dialogue) > 0 {
		s.t.Fatalf("%q: %v, with %q left: %q", line, err, dialogue, &screen)
	}
	return screen.String()
}
