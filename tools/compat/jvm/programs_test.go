package jvm

import (
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// compile returns Kafka's classpath with one of the classes in testdata.
func compile(t *testing.T, class string) servers.Classpath {
	t.Helper()
	kafka, err := servers.KafkaClasspath(t.Context())
	check(t, err)
	classpath, err := kafka.Compile(t.Context(), t.TempDir(), filepath.Join("testdata", class+".java"))
	check(t, err)
	return classpath
}

// startJava runs a program until t ends, or until the test ends it.
func startJava(t *testing.T, classpath servers.Classpath, mainClass string, args ...string) *servers.Process {
	t.Helper()
	process, err := classpath.Start(t.TempDir(), mainClass, args...)
	check(t, err)
	stopAtEnd(t, mainClass, process)
	return process
}

// runJava runs a program to its end. An error carries all that it printed.
func runJava(t *testing.T, classpath servers.Classpath, mainClass string, args ...string) (string, error) {
	cmd := classpath.Command(step(t), mainClass, args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := servers.Run(cmd); err != nil {
		return "", fmt.Errorf("%s %q: %w\n%s%s", mainClass, args, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func stopAtEnd(t *testing.T, name string, process *servers.Process) {
	t.Cleanup(func() {
		if err := process.Kill(); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, process.LogTail())
		}
	})
}

// writeFile returns the path of a new file that holds text.
func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// readLines returns the complete lines of a file that a program is writing,
// or has yet to create.
func readLines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

// sampleLines returns the lines of Go's HTTP server: some thousands, among
// them empty ones and repeated ones.
func sampleLines(t *testing.T) []string {
	t.Helper()
	lines := readLines(t, filepath.Join(build.Default.GOROOT, "src", "net", "http", "server.go"))
	if len(lines) == 0 {
		t.Fatal("Go's source is not installed")
	}
	return lines
}
