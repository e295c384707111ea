package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// Family is a process and its children.
type Family []int

// FamilyOf returns a process and the children that it has now.
func FamilyOf(pid int) (Family, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	family := Family{pid}
	for _, entry := range entries {
		if child, err := strconv.Atoi(entry.Name()); err == nil {
			// One that cannot be read has gone.
			if parent, _ := readField(filepath.Join("/proc", entry.Name(), "status"), "PPid"); parent == strconv.Itoa(pid) {
				family = append(family, child)
			}
		}
	}
	return family, nil
}

// CPU sums ProcessCPU.
func (f Family) CPU() (time.Duration, error) { return sumOver(f, ProcessCPU) }

// AnonymousBytes sums AnonymousBytes.
func (f Family) AnonymousBytes() (int64, error) { return sumOver(f, AnonymousBytes) }

func sumOver[N ~int64](f Family, of func(pid int) (N, error)) (sum N, err error) {
	for _, pid := range f {
		n, err := of(pid)
		if err != nil {
			return 0, fmt.Errorf("the family of process %d: %w", f[0], err)
		}
		sum += n
	}
	return sum, nil
}
