package wal

import (
	"fmt"

	"github.com/penstock-io/penstock/wal/vfs"
)

// StampOf returns the id of the cluster that uses a directory, or ErrNoWAL. It reads only the manifest, and takes no lock.
func StampOf(fileSystem vfs.FS, path string) (clusterID string, err error) {
	if !IsDirectory(fileSystem, path) {
		return "", ErrNoWAL
	}
	in := &Inspection{Path: path, fs: fileSystem}
	if err := in.readManifest(); err != nil {
		return "", err
	}
	if in.catalog.sequence == 0 {
		return "", fmt.Errorf("%w: neither copy of the manifest in %s is intact", ErrCorrupt, path)
	}
	return in.catalog.clusterID, nil
}

// WalkTail is Walk from the segment that has the last durable record.
func (l *StoredLog) WalkTail(v Visitor) (endOffset int64, err error) {
	return l.Walk(max(l.durableOffset()-1, 0), v)
}
