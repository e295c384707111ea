package compat

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// interpreter runs scripts with the pinned packages on its search path.
type interpreter struct {
	program string
	env     []string
}

var python = sync.OnceValues(func() (interpreter, error) { return pythonWith("python/requirements.txt") })

// installing keeps parallel tests out of one another's partial directories.
var installing sync.Mutex

func pythonWith(pinFiles ...string) (interpreter, error) {
	const program = "python3"
	installing.Lock()
	defer installing.Unlock()
	var dirs []string
	for _, pins := range pinFiles {
		dir, err := installOnce(program, pins, func(dir string) *exec.Cmd {
			return exec.Command(program, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:", "--target", dir, "--requirement", pins)
		})
		if err != nil {
			return interpreter{}, err
		}
		dirs = append(dirs, dir)
	}
	return interpreter{program, []string{"PYTHONPATH=" + strings.Join(dirs, string(os.PathListSeparator)), "PYTHONDONTWRITEBYTECODE=1"}}, nil
}

var node = sync.OnceValues(func() (interpreter, error) {
	const program = "node"
	dir, err := installOnce(program, "node/package.json", func(dir string) *exec.Cmd {
		return exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--prefix", dir)
	})
	return interpreter{program, []string{"NODE_PATH=" + filepath.Join(dir, "node_modules")}}, err
})

// installOnce returns the directory, in the user's cache, of the packages that
// a file pins for this version of program. If there is none, install fills a
// new one that holds a copy of the file. It appears by a rename, so it is never
// incomplete.
func installOnce(program, pinsPath string, install func(dir string) *exec.Cmd) (string, error) {
	pins, err := os.ReadFile(pinsPath)
	if err != nil {
		return "", err
	}
	version, err := output(exec.Command(program, "--version"))
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(version + string(pins)))
	dir := filepath.Join(cache, "penstock", fmt.Sprintf("%s-%x", program, digest[:4]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	partial := fmt.Sprintf("%s.partial-%d", dir, os.Getpid())
	if err := os.MkdirAll(partial, 0o750); err != nil {
		return "", err
	}
	err = os.WriteFile(filepath.Join(partial, filepath.Base(pinsPath)), pins, 0o600)
	if err == nil {
		_, err = output(install(partial))
	}
	if err == nil {
		err = os.Rename(partial, dir)
	}
	if errors.Is(err, fs.ErrExist) { // another run was quicker
		err = nil
	}
	return dir, errors.Join(err, os.RemoveAll(partial))
}
