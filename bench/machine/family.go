package machine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// ChildrenCPU is the processor time of a process's children, those that have ended included.
func ChildrenCPU(pid int) (time.Duration, error) {
	const (
		endedUserAt = 13 // among the fields after the name; the system's time follows
		tick        = 10 * time.Millisecond
	)
	family, err := FamilyOf(pid)
	if err != nil {
		return 0, err
	}
	living, err := family[1:].CPU()
	if err != nil {
		return 0, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.ParseInt(fields[endedUserAt], 10, 64)
	system, systemErr := strconv.ParseInt(fields[endedUserAt+1], 10, 64)
	return living + time.Duration(user+system)*tick, errors.Join(userErr, systemErr)
}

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
