package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Need ends the test if err says that a program could not be installed. In CI,
// where $CI is set, the test fails. Elsewhere it is skipped, with how to get
// the program.
func Need(tb testing.TB, err error, how string) {
	tb.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s: %v", how, err)
	}
	tb.Skipf("%s: %v", how, err)
}

// Conda installs a package of conda-forge, given as name=version, and returns
// the directory of its programs. The first call needs micromamba.
func Conda(ctx context.Context, pkg string) (binDir string, err error) {
	dir, err := installOnce(ctx, pkg, func(dir string) *exec.Cmd {
		return exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", pkg)
	})
	return filepath.Join(dir, "bin"), err
}

// GoTool builds a Go command, given as path@version, and returns the directory
// that holds it. Its dependencies stay out of this module.
func GoTool(ctx context.Context, pkg string) (binDir string, err error) {
	return installOnce(ctx, pkg, func(dir string) *exec.Cmd {
		install := exec.CommandContext(ctx, "go", "install", pkg)
		install.Env = append(install.Environ(), "CGO_ENABLED=0", "GOBIN="+dir)
		return install
	})
}

// NPM installs a package, given as name@version, and returns the directory of
// its programs. They need Node.js, and the first call needs npm.
func NPM(ctx context.Context, pkg string) (binDir string, err error) {
	if _, err := exec.LookPath("node"); err != nil {
		return "", err
	}
	dir, err := installOnce(ctx, pkg, func(dir string) *exec.Cmd {
		return exec.CommandContext(ctx, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", dir, pkg)
	})
	return filepath.Join(dir, "node_modules", ".bin"), err
}

// installOnce returns the directory of pkg in the source tree's .cache, after
// having install fill it if no earlier call has. Installed programs may hold
// their own path, so a stamp marks the directory complete, not a rename.
func installOnce(ctx context.Context, pkg string, install func(dir string) *exec.Cmd) (string, error) {
	root, err := sourceTree(ctx)
	if err != nil {
		return "", err
	}
	home := filepath.Join(root, ".cache", "installed", strings.NewReplacer("/", "-", "=", "-", "@", "-").Replace(pkg))
	dir, stamp := filepath.Join(home, "files"), filepath.Join(home, "complete")
	err = withLock(ctx, home, func() error {
		if _, err := os.Stat(stamp); err == nil {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "installing %s, once, into %s\n", pkg, home)
		if _, err := output(install(dir)); err != nil {
			return err
		}
		return os.WriteFile(stamp, nil, 0o600)
	})
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", pkg, err)
	}
	return dir, nil
}

func sourceTree(ctx context.Context) (string, error) {
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", modulePath))
	if err != nil {
		return "", fmt.Errorf("finding the source tree: %w", err)
	}
	return root, nil
}
