package fs

import (
	"os"
	"path/filepath"
)

// What a store makes is private to its owner, except in a directory with the set-group-ID bit, which is how Unix marks
// one that a group shares. There the group gets the rights that it has on that directory, as far as the umask allows.
// New directories inherit the bit and the group. Others never get any rights.
const (
	fileMode = 0o600
	dirMode  = 0o700

	groupRights = 0o070
	execRights  = 0o111
)

// sharedRights returns the group's rights on a new entry.
func sharedRights(name string) os.FileMode {
	parent, err := os.Stat(filepath.Dir(name))
	if err != nil || parent.Mode()&os.ModeSetgid == 0 { // making the entry will report the error
		return 0
	}
	return parent.Mode() & groupRights
}

func makeDir(name string) error {
	return os.Mkdir(name, dirMode|sharedRights(name))
}

func createFile(name string, flags int) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|flags, fileMode|sharedRights(name)&^execRights)
}
