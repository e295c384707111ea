package machine

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Describe names the processor, the memory and the kernel in one line.
func Describe() (string, error) {
	model, err := readField("/proc/cpuinfo", "model name")
	if err != nil {
		model = runtime.GOARCH // Arm kernels name no model
	}
	memory, err := readKiB("/proc/meminfo", "MemTotal")
	if err != nil {
		return "", err
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, %d CPUs, %.0f GiB, Linux %s",
		model, runtime.NumCPU(), float64(memory)/(1<<30), unix.ByteSliceToString(system.Release[:])), nil
}

// readField returns the first value of a name in a file of "name: value" lines.
func readField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

// readKiB returns, in bytes, a field that is given in kB.
func readKiB(path, name string) (int64, error) {
	value, err := readField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	return kib << 10, err
}

// readColumn returns one number from a file that is a single row of them.
func readColumn(path string, column int) (int64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	columns := strings.Fields(string(text))
	if column >= len(columns) {
		return 0, fmt.Errorf("%s has no column %d", path, column)
	}
	return strconv.ParseInt(columns[column], 10, 64)
}
