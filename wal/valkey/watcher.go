package valkey

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/penstock-io/penstock/wal"
)

const (
	watchInterval    = 500 * time.Millisecond
	minWatchInterval = 20 * time.Millisecond
	// idleSweepStreams is how many streams are looked at in an interval in which no fence was set.
	idleSweepStreams = 128
	sweepPageStreams = 1024
)

// watcher looks at one node again and again: at its role and memory, the cluster's stamp, and the streams' fences.
type watcher struct {
	conn
	fences string    // the node's statistics of XSETID at the last full sweep, which change with every fence
	round  []*Stream // those that idle sweeps have yet to look at
}

func (w *watcher) run() {
	defer w.close()
	for n := w.node; ; {
		w.watch()
		if !pause(n.ctx, minWatchInterval, nil) || !pause(n.ctx, watchInterval-minWatchInterval, n.look) {
			return
		}
	}
}

func (w *watcher) watch() {
	n, b := w.node, w.node.buffer
	about, st := w.inspect()
	if n.ctx.Err() != nil {
		return
	}
	if previous := n.status.Swap(st); st.err != nil && (previous == nil || previous.err == nil) {
		b.log.Warn("cannot use a Valkey node", "error", st.err)
	} else if st.err == nil && previous != nil && previous.err != nil {
		b.log.Info("a Valkey node answers again", "addr", n.addr)
	}
	b.routes.update()
	if !st.primary {
		return
	}
	if st.maxBytes > 0 {
		b.budget.wake.raise()
	}
	if b.routes.primary(slotOf(stampKey(b.options.Prefix))) == n {
		w.checkStamp()
	}
	if w.client != nil {
		w.sweep(about.text("cmdstat_xsetid"))
	}
}

func (w *watcher) inspect() (info, *status) {
	about, err := w.describe()
	if err != nil {
		return "", &status{err: err}
	}
	st := &status{
		primary:   about.isPrimary(),
		replicas:  about.number("connected_slaves"),
		usedBytes: about.number("used_memory") - about.number("mem_not_counted_for_evict"),
		maxBytes:  about.number("maxmemory"),
	}
	if about.number("cluster_enabled") == 1 {
		if st.cluster, err = w.viewCluster(); err != nil {
			return "", &status{err: err}
		}
	}
	return about, st
}

// checkStamp also stamps a Valkey that has come back empty.
func (w *watcher) checkStamp() {
	b := w.node.buffer
	key, ours := stampKey(b.options.Prefix), b.options.ClusterID
	replies, err := w.send(0, command("EVAL", stampScript, "1", key, ours))
	if err != nil {
		return
	}
	switch found, err := replies[0].ToString(); {
	case answered(err, "NOPERM", "unknown command"):
		b.noteStamp(&setupError{text: fmt.Sprintf("valkey at %s: %v", w.node.addr, err)})
	case err != nil:
		return
	case found != ours:
		b.noteStamp(&setupError{kind: wal.ErrWrongCluster, text: fmt.Sprintf(
			"the prefix %s in Valkey belongs to cluster %q, and this is %q: choose another storage.metadata_prefix, "+
				"bring that cluster back with penstock restore, or give up its unexported records by deleting the keys %s:*",
			b.options.Prefix, found, ours, b.options.Prefix)})
	default:
		b.noteStamp(nil)
	}
	b.routes.update()
}

func (b *Buffer) noteStamp(err error) {
	if previous := b.stamp.Swap(&err); needsOperator(err) && !needsOperator(*previous) {
		b.log.Error("cannot use Valkey", "error", err)
	}
}

// sweep has streams checked that were last checked under another history, and looks for later owners' fences:
// in all streams if the node has seen a fence, and otherwise in a few, for the sake of keys that were moved or deleted.
func (w *watcher) sweep(fences string) {
	b := w.node.buffer
	var all, stale []*Stream
	for s := range b.attached() {
		if b.routes.primary(s.keys.slot) != w.node {
			continue
		}
		if all = append(all, s); *s.checked.Load() != w.identity.history {
			stale = append(stale, s)
		}
	}
	tell(stale, (*Stream).suspect)
	if len(w.round) == 0 {
		w.round = all
	}
	// A stream may have been fenced before it was attached, so the newcomers are always among them.
	due := slices.DeleteFunc(slices.Clone(all), func(s *Stream) bool { return fences == w.fences && s.swept.Load() })
	few := min(len(w.round), idleSweepStreams)
	due, w.round = append(due, w.round[:few]...), w.round[few:]
	for page := range slices.Chunk(due, sweepPageStreams) {
		if !w.sweepPage(page) {
			return
		}
	}
	w.fences = strings.Clone(fences)
}

func (w *watcher) sweepPage(streams []*Stream) (ok bool) {
	commands := make([]valkey.Completed, 0, 2*len(streams))
	for _, s := range streams {
		commands = append(commands, command("HGET", s.keys.record, "epoch"), command("EXISTS", s.keys.stream))
	}
	replies, err := w.send(0, commands...)
	if err != nil {
		return false
	}
	var odd []*Stream
	epochs := map[*Stream]int32{}
	for i, s := range streams {
		s.swept.Store(true)
		epoch, err := replies[2*i].AsInt64()
		if exists, _ := replies[2*i+1].AsBool(); err != nil || !exists || epoch != int64(s.epoch) {
			odd, epochs[s] = append(odd, s), int32(epoch)
		}
	}
	tell(odd, func(s *Stream) {
		if epochs[s] > s.epoch {
			s.lose(&FencedError{Epoch: epochs[s]})
		} else {
			s.suspect()
		}
	})
	return true
}
