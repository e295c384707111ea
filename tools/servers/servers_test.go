package servers

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func startPenstock(t *testing.T, opts PenstockOptions) *Process {
	t.Helper()
	opts.Dir = t.TempDir()
	p, err := StartPenstock(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Stop(); err != nil {
			t.Error(err)
		}
	})
	return p
}

func TestRestartServesTheSameAddress(t *testing.T) {
	p := startPenstock(t, PenstockOptions{Shards: 1})
	for name, end := range map[string]func() error{"Stop": p.Stop, "Kill": p.Kill} {
		if err := end(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if answers(p.Addr) {
			t.Fatalf("the broker still answers after %s", name)
		}
		if err := p.Restart(t.Context()); err != nil {
			t.Fatalf("Restart after %s: %v", name, err)
		}
		if !answers(p.Addr) {
			t.Fatalf("the broker does not answer after %s and Restart", name)
		}
	}
}

func TestStopReportsAnEarlierCrash(t *testing.T) {
	p := startPenstock(t, PenstockOptions{Shards: 1})
	if err := syscall.Kill(p.PID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if err := p.Stop(); err == nil || !strings.Contains(err.Error(), "signal: killed") {
		t.Fatalf("Stop returned %v, want the signal", err)
	}
}

func TestRunningReportsAnExit(t *testing.T) {
	p := startPenstock(t, PenstockOptions{Shards: 1})
	if err := p.Running(); err != nil {
		t.Fatal(err)
	}
	if err := p.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := p.Running(); err == nil || !strings.Contains(err.Error(), "signal: killed") {
		t.Fatalf("Running returned %v, want the signal", err)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	_, err := StartPenstock(t.Context(), PenstockOptions{Dir: t.TempDir(), Config: "no_such_key: 1\n"})
	if err == nil || !strings.Contains(err.Error(), "no_such_key") {
		t.Fatalf("got %v, want the broker's complaint about no_such_key", err)
	}
}

func TestCPUsConfinesEveryThread(t *testing.T) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	p := startPenstock(t, PenstockOptions{CPUs: fmt.Sprint(cpu)})

	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
	if err != nil || len(threads) < 2 {
		t.Fatalf("found threads %v, error %v", threads, err)
	}
	for _, path := range threads {
		status, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue // the thread has ended
		}
		if err != nil || !strings.Contains(string(status), fmt.Sprintf("Cpus_allowed_list:\t%d\n", cpu)) {
			t.Fatalf("%s is not confined to CPU %d (error %v):\n%s", path, cpu, err, status)
		}
	}
}

func TestReservedAddressesAreDistinctAndUsable(t *testing.T) {
	seen := map[string]bool{}
	// Enough that ports chosen at random would repeat.
	for range 500 {
		addr, err := ReserveAddr()
		if err != nil {
			t.Fatal(err)
		}
		if seen[addr] {
			t.Fatalf("%s was reserved twice", addr)
		}
		seen[addr] = true
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		if err := listener.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
