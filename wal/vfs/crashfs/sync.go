package crashfs

import "fmt"

// SyncKind says which call reached a sync point.
type SyncKind string

// The calls that make something durable.
const (
	FileSync      SyncKind = "file sync"      // Sync or SyncRange
	DirectorySync SyncKind = "directory sync" // SyncDir or MkdirAll
	DurableWrite  SyncKind = "durable write"  // WriteAt on a WriteThrough file
	QueuedWrite   SyncKind = "queued write"   // a Queue's write
)

// A SyncPoint is a call that is about to make something durable.
type SyncPoint struct {
	Number int // from 1
	Kind   SyncKind
	Path   string
}

func (p SyncPoint) String() string {
	return fmt.Sprintf("sync point %d (%s of %s)", p.Number, p.Kind, p.Path)
}

// OnSync has visit called at every sync point from now on; nil stops that.
//
// It runs on the syncing goroutine, and nothing becomes durable until it returns.
// What the call covers is written but unsynced, so a Snapshot taken inside visit
// yields both the disk from before the call and the call torn part-way.
func (f *FS) OnSync(visit func(SyncPoint)) {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.onSync = visit
}

// SyncPoints returns how many sync points have been reached.
func (f *FS) SyncPoints() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.syncPoints
}

// IgnoreSyncs makes every sync succeed and do nothing, like a drive that lies
// about its cache. A durability test that still passes is checking nothing.
func (f *FS) IgnoreSyncs() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ignoreSyncs = true
}

// syncPoint announces a sync and then runs settle, with mu held.
func (f *FS) syncPoint(kind SyncKind, path string, settle func()) error {
	if kind != QueuedWrite { // Poll never blocks; it has looked for stalls itself
		f.await(Syncs, path)
	}
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	f.syncPoints++
	point := SyncPoint{Number: f.syncPoints, Kind: kind, Path: path}
	f.mu.Unlock()
	if f.onSync != nil {
		f.onSync(point)
	}
	if err := f.check(Syncs, "sync", path); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ignoreSyncs {
		settle()
	}
	return nil
}
