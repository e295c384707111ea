package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	maxSamples  = 100
	maxSampling = time.Second
	slowSync    = 5 * time.Millisecond
)

// measureWrites writes as a journal does, to a file that never has a name, and so is gone even if this process is killed.
func measureWrites(ctx context.Context, subject, dir string) []Finding {
	f := about("fsync", subject)
	file, err := openUnnamed(dir)
	if err != nil {
		return []Finding{f.found("not measured, since there can be no file without a name: %v", err).
			advice("measure it with: fio --name=sync --directory=%s --size=4m --bs=4k --rw=write --sync=dsync --unlink=1", quoted(dir))}
	}
	defer file.Close()
	samples, err := timeSyncs(ctx, file)
	if err != nil {
		return []Finding{f.found("%v", err).problem("see to the drive's space and health; the kernel's log may say more")}
	}
	return []Finding{judgeSyncs(f, samples), directIO(subject, file)}
}

func openUnnamed(dir string) (vfs.File, error) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return vfs.OS.Open(fmt.Sprintf("/proc/self/fd/%d", fd), vfs.WriteThrough)
}

// timeSyncs returns at least one sample, in order. It overwrites, as a journal does, so that no sync has to allocate.
func timeSyncs(ctx context.Context, file vfs.File) (samples []time.Duration, _ error) {
	blocks := vfs.AlignedBuffer(maxSamples * vfs.BlockBytes)
	if _, err := file.WriteAt(blocks, 0); err != nil {
		return nil, err
	}
	for start := time.Now(); len(samples) == 0 || len(samples) < maxSamples && time.Since(start) < maxSampling && ctx.Err() == nil; {
		began := time.Now()
		if _, err := file.WriteAt(blocks[:vfs.BlockBytes], int64(len(samples))*vfs.BlockBytes); err != nil {
			return nil, err
		}
		samples = append(samples, time.Since(began))
	}
	slices.Sort(samples)
	return samples, nil
}

func judgeSyncs(f Finding, sorted []time.Duration) Finding {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	median := sorted[len(sorted)/2]
	f = f.found("a durable write of 4 KiB takes %.2f ms, and at worst %.2f ms, in %d tries", ms(median), ms(sorted[len(sorted)-1]), len(sorted))
	if median > slowSync {
		return f.advice("every acks=all write waits that long: use an SSD with power-loss protection, " +
			"or set write.caching=true on topics that may lose records in a power cut")
	}
	return f
}

// directIO submits one write as a shard does.
func directIO(subject string, file vfs.File) Finding {
	f := about("direct_io", subject)
	switch err := submit(file); {
	case err == nil:
		return f.found("O_DIRECT and Linux AIO work")
	case errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, unix.ENOSYS):
		return f.found("the file system has no O_DIRECT").advice("commits then go through another thread, which is slower: put the WAL on XFS or ext4")
	case errors.Is(err, unix.EAGAIN):
		return f.found("%v", err).advice("the machine's AIO contexts are used up, which makes commits slower: sudo sysctl -w fs.aio-max-nr=1048576")
	default:
		return f.found("%v", err).advice("commits then go through another thread, which is slower: allow io_setup, io_submit and io_getevents in the seccomp filter")
	}
}

func submit(file vfs.File) error {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(wake)
	queue, err := vfs.OS.NewQueue(wake)
	if err != nil {
		return err
	}
	defer queue.Close()
	if err := queue.Submit(file, vfs.AlignedBuffer(vfs.BlockBytes), 0); err != nil {
		return err
	}
	for {
		if done, err := queue.Poll(); done {
			return err
		}
		_, _ = unix.Read(wake, make([]byte, 8)) // it only waits; Poll says how the write went
	}
}
