package shard

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheDescriptorTableGrowsAtOnce(t *testing.T) {
	var allowed unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &allowed); err != nil {
		t.Fatal(err)
	}
	growDescriptorTable(unix.Stderr)
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	size, err := strconv.ParseUint(string(regexp.MustCompile(`FDSize:\s+(\d+)`).FindSubmatch(status)[1]), 10, 64)
	if want := min(allowed.Cur, 1<<16); err != nil || size < want {
		t.Errorf("the table has room for %d descriptors (%v), want %d", size, err, want)
	}
}
