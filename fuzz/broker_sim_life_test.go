package fuzz

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

var (
	// errCrashed stands in for an answer that came after the crash, and so never came.
	errCrashed = errors.New("the broker has crashed")
	// errExcused marks a refusal that a fault accounts for.
	errExcused = errors.New("refused")
)

// refusals are how a broker may tell a client about its disk.
var refusals = []error{kerr.KafkaStorageError, kerr.CoordinatorNotAvailable, kerr.NotCoordinator}

// A life is one process of the broker, from its start to its crash or shutdown.
type life struct {
	*simulation
	random *rand.Rand
	last   bool
	disk   *crashfs.FS

	writer, reader client
	largeShare     int // of a hundred batches, how many are large

	lostWrites    bool // to a power loss, and no start has made up for them
	full          bool
	damage        *damage
	glitch        *crashfs.Glitch
	glitchIsFatal bool // it is a failed sync
	driveIsOut    bool // a client has been refused since that

	crashOnce sync.Once
	ended     chan struct{} // closed at the crash, before the image is taken
	image     brokerImage   // what the life leaves
	imageErr  error
}

// inherit makes the disk that the life before has left, with or without a power loss.
func (l *life) inherit(before *life, root string) (err error) {
	if err := os.Mkdir(root, 0o700); err != nil {
		return err
	}
	if before == nil {
		l.disk, err = crashfs.New(root)
		return err
	}
	after, powerLost := kill, l.random.IntN(3) > 0
	if powerLost {
		after = randomPowerLoss(l.random)
	}
	l.lostWrites = powerLost || before.lostWrites
	l.note("restart", "as after", after.name)
	if l.disk, err = after.leave(before.image.wal, root); err != nil {
		return err
	}
	if err := errors.Join(before.image.putMetadata(l.disk), before.damage.undo(l.disk), l.inheritFault(before)); err != nil {
		return err
	}
	for _, log := range l.logs() {
		log.restart(powerLost, l.damage != nil)
	}
	return nil
}

// inheritFault gives some lives a fault that their recovery meets.
func (l *life) inheritFault(before *life) error {
	switch roll := l.random.IntN(12); {
	case l.last:
	case roll < 3:
		return l.decay(walFiles[l.random.IntN(len(walFiles))])
	case roll == 3:
		l.armGlitch(16)
	case roll == 4:
		l.armCrash(16)
	case roll == 5 || before.full:
		return l.fillDisk()
	}
	return nil
}

func (l *life) live() error {
	l.sabotage(l.disk)
	cfg := brokerConfig(l.disk.Root(), 1+l.random.IntN(3))
	cfg.Storage.RotationMaxBytes = []int64{2 << 10, 64 << 10, 512 << 10}[l.random.IntN(3)]
	cfg.Kafka.RetentionCheckIntervalMs = 2
	l.largeShare = []int{0, 5, 10, 40}[l.random.IntN(4)]
	l.note("start", "shards:", cfg.Shards.Count, "segment bytes:", cfg.Storage.RotationMaxBytes)
	logger := slog.New(slog.NewTextHandler(stepWriter{l.simulation}, &slog.HandlerOptions{Level: slog.LevelWarn}))
	b, err := startBrokerWith(l.t, cfg, broker.Options{FS: l.disk, Logger: logger})
	if err != nil {
		return l.failedToStart(err)
	}
	l.writer, l.lostWrites = b.client, false
	if l.reader, err = dial(b.addr); err == nil {
		err = errors.Join(l.work(), l.reader.Close())
	}
	if err != nil || l.last || l.random.IntN(4) > 0 {
		l.crash()
	}
	return errors.Join(err, l.stopped(b.stop()))
}

type stepWriter struct{ *simulation }

func (w stepWriter) Write(line []byte) (int, error) {
	return len(line), w.steps.Output(0, "    "+string(line))
}

// failedToStart allows for a full disk only where recovery has lost writes to make again.
func (l *life) failedToStart(err error) error {
	l.note("no start", err)
	if l.crashed() || l.struck() || l.damage != nil && errors.Is(err, wal.ErrCorrupt) ||
		l.full && l.lostWrites && errors.Is(err, wal.ErrNoSpace) {
		err = nil
	}
	l.crash()
	return errors.Join(err, l.imageErr)
}

// stopped judges the outcome of the shutdown.
func (l *life) stopped(err error) error {
	crashed := l.crashed()
	l.crash()
	switch {
	case crashed:
		l.note("crash")
	case err == nil && l.struck() && l.glitchIsFatal:
		return errors.New("the shutdown reported success after a failed sync")
	case err == nil:
		l.note("shutdown")
		for _, log := range l.logs() {
			log.shutDown()
		}
	case l.struck():
		l.note("failed shutdown", err)
	default:
		return fmt.Errorf("shutting down: %w", err)
	}
	return l.imageErr
}

// crash keeps the disk as it is now for the next life. The broker runs on, but on a
// dead disk, and nothing that it says from here on counts.
func (l *life) crash() {
	l.crashOnce.Do(func() {
		close(l.ended)
		l.image, l.imageErr = takeImage(l.disk)
		l.steps.Println("-- the process ends here")
		l.disk.Fail(^crashfs.Ops(0), l.disk.Root())
	})
}

func (l *life) crashed() bool {
	select {
	case <-l.ended:
		return true
	default:
		return false
	}
}

// armCrash has the broker crash in the middle of one of the next few syncs.
func (l *life) armCrash(within int) {
	left := l.random.IntN(within)
	l.note("crash in a sync", "after", left)
	l.disk.OnSync(func(point crashfs.SyncPoint) {
		if left--; left == -1 {
			l.steps.Println("-- at", point)
			l.crash()
		}
	})
}

// armGlitch has one of the next few calls of some kind fail.
func (l *life) armGlitch(within int) {
	kinds := []struct {
		name  string
		ops   crashfs.Ops
		errno syscall.Errno
	}{
		{"failed sync", crashfs.Syncs, syscall.EIO},
		{"sync without space", crashfs.Syncs, syscall.ENOSPC},
		{"failed write", crashfs.Writes, syscall.EIO},
		{"short write", crashfs.Writes, syscall.ENOSPC},
		{"failed read", crashfs.Reads, syscall.EIO},
	}
	kind, spared := l.random.IntN(len(kinds)), l.random.IntN(within)
	l.note(kinds[kind].name, "after", spared)
	l.glitch, l.glitchIsFatal = l.disk.Glitch(kinds[kind].ops, l.disk.Root(), spared, kinds[kind].errno), kind == 0
}

func (l *life) struck() bool { return l.glitch != nil && l.glitch.Struck() }

// faultless reports whether every request is sure to reach the disk.
func (l *life) faultless() bool { return l.glitch == nil && !l.full && l.damage == nil }

// afterRead judges the outcome of a request that writes nothing.
func (l *life) afterRead(err error) error { return l.judge(err, l.struck() || l.damage != nil) }

func (l *life) afterWrite(err error) error { return l.judge(err, l.struck() || l.full) }

func (l *life) judge(err error, mayRefuse bool) error {
	switch {
	case l.crashed():
		return errCrashed
	case mayRefuse && slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }):
		l.note("refusal", err)
		return errExcused
	}
	return err
}

// unlessExcused lets a refusal pass, where the next request is worth making anyway.
func unlessExcused(err error) error {
	if errors.Is(err, errExcused) {
		return nil
	}
	return err
}
