package readme

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// commandTimeout allows for a build that finds nothing cached.
	commandTimeout = 15 * time.Minute
	// endOfOutput comes between what a command prints and its status.
	endOfOutput = "\x1e"
)

// shell is a user's terminal: directories, variables and background jobs last from one command to the next.
type shell struct {
	t       *testing.T
	typed   io.Writer
	pipe    *os.File
	printed *bufio.Reader
}

// login opens a shell in the user's home. On an isolated host it has the given ids.
func (h *host) login(uid, gid uint32) *shell {
	pipe, terminal, err := os.Pipe()
	check(h.t, err)
	defer terminal.Close()

	cmd := exec.Command("bash", "-o", "pipefail")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = h.home, h.env, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if h.isolated {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uid, Gid: gid}
	}
	typed, err := cmd.StdinPipe()
	check(h.t, err)
	check(h.t, cmd.Start())
	h.t.Cleanup(func() {
		check(h.t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
		_ = cmd.Wait() // it reports the kill
		check(h.t, pipe.Close())
	})

	s := &shell{t: h.t, typed: typed, pipe: pipe, printed: bufio.NewReader(pipe)}
	s.run(`trap 'kill 0' EXIT`) // if the test dies, the input ends, and the jobs go too
	if s.run("id -u") == "0" {
		h.t.Fatal("the user is root")
	}
	return s
}

// try runs a command, and returns its output and errors together, and its status.
func (s *shell) try(command string) (printed string, status int) {
	s.t.Helper()
	check(s.t, s.pipe.SetReadDeadline(time.Now().Add(commandTimeout)))
	_, err := fmt.Fprintf(s.typed, "{ %s\n} </dev/null; echo \"%s$?\"\n", command, endOfOutput)
	check(s.t, err)
	if printed, err = s.printed.ReadString(endOfOutput[0]); err != nil {
		s.t.Fatalf("$ %s\n%s\n%v", command, printed, err)
	}
	line, err := s.printed.ReadString('\n')
	check(s.t, err)
	status, err = strconv.Atoi(strings.TrimSpace(line))
	check(s.t, err)
	printed = strings.TrimRight(printed, "\n"+endOfOutput)
	s.t.Logf("$ %s\n%s", command, printed)
	return printed, status
}

// run is try for a command that must succeed.
func (s *shell) run(command string) string {
	s.t.Helper()
	printed, status := s.try(command)
	if status != 0 {
		s.t.Fatalf("%s: exit status %d", command, status)
	}
	return printed
}

// expect runs a command that must print want.
func (s *shell) expect(command, want string) {
	s.t.Helper()
	if got := s.run(command); got != want {
		s.t.Fatalf("%s printed\n%s\nand not\n%s", command, got, want)
	}
}

// follow types each step, and then stops the broker that one of them started.
func (s *shell) follow(steps []step) {
	s.t.Helper()
	for _, step := range steps {
		if step.shown == "" {
			s.run(step.command)
		} else {
			s.expect(step.command, step.shown)
		}
		if strings.HasSuffix(step.command, "&") {
			s.awaitBroker()
		}
	}
	if page := get("/"); !strings.Contains(page, "text/html") {
		s.t.Errorf("%s has no console:\n%s", adminAddr, page)
	}
	s.run("kill %1 && wait $!")
}

// awaitBroker stands for the moment that a person takes to type the next command.
func (s *shell) awaitBroker() {
	s.t.Helper()
	for deadline := time.Now().Add(commandTimeout); !strings.HasPrefix(get("/readyz"), "HTTP/1.0 200"); {
		if time.Now().After(deadline) {
			s.t.Fatal("the broker does not become ready")
		}
		s.run("kill -0 $! && sleep 0.2 || { cat penstock.log; false; }")
	}
}

// get returns the admin listener's whole answer, or the error's text. net/http would dial from another goroutine,
// and so outside the host's network.
func get(path string) string {
	conn, err := net.Dial("tcp", adminAddr)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: %s\r\n\r\n", path, adminAddr)
	answer, err := io.ReadAll(conn)
	if err != nil {
		return err.Error()
	}
	return string(answer)
}
