package servers

import (
	"context"
	"os/exec"
	"path/filepath"
)

// Promtool returns the path of Prometheus's promtool: the one on the PATH, or else Debian's, since conda-forge's
// Prometheus lacks it. The package is only unpacked, so it needs no root and starts no service.
func Promtool(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path, nil
	}
	// It has a package of its own from Debian 13 on.
	const unpack = `mkdir -p "$1" && cd "$1" && { apt-get download promtool || apt-get download prometheus; } &&
		dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool && rm ./*.deb`
	dir, err := installOnce(ctx, "promtool", func(dir string) *exec.Cmd { return exec.CommandContext(ctx, "sh", "-c", unpack, "sh", dir) })
	return filepath.Join(dir, "usr", "bin", "promtool"), err
}
