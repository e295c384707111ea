package readme

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

const (
	release   = "1.2.3-rc1"
	duckDBPin = "duckdb-cli==1.5.6"
)

// built is what TestMain prepares while it has the network. All but the checkout is in dir, which any user can enter.
var built struct {
	checkout, dir, origin, distDir, duckDBDir string
	readme                                    []byte
}

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	err := build()
	if err == nil {
		m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(built.dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func build() (err error) {
	if built.checkout, err = filepath.Abs("../../.."); err != nil {
		return err
	}
	// Not $TMPDIR, which may be private.
	if built.dir, err = os.MkdirTemp("/tmp", "penstock-readme-"); err != nil {
		return err
	}
	built.origin = filepath.Join(built.dir, "penstock.git")
	built.distDir = filepath.Join(built.dir, "dist")
	built.duckDBDir = filepath.Join(built.dir, "duckdb_cli")
	for _, argv := range [][]string{
		{"chmod", "755", built.dir},
		{"git", "init", "--quiet", "--bare", "--initial-branch=main", built.origin},
		{"git", "-C", built.origin, "fetch", "--quiet", "--depth=1", "file://" + built.checkout, "HEAD:refs/heads/main"},
		{"make", "-C", built.checkout, "dist", "ARCHS=" + runtime.GOARCH, "TRIMPATH=", "VERSION=v" + release, "DIST=" + built.distDir},
		{"python3", "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:", "--target", built.dir, duckDBPin},
		{"chmod", "755", filepath.Join(built.duckDBDir, "duckdb")},
	} {
		if printed, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w\n%s", argv, err, printed)
		}
	}
	built.readme, err = os.ReadFile(filepath.Join(built.checkout, "README.md"))
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
