package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/fuzz/cluster/history"
	"github.com/penstock-io/penstock/tools/servers"
)

// unfencing has, for each file, the text to take out and what to put in its place.
var unfencing = map[string][][2]string{
	"wal/valkey/scripts.go": {
		{`redis.call('XSETID', stream, epoch .. '-' .. s.offset)`, ``},
		{` or keep and s['last-generated-id'] ~= epoch .. '-' .. from then`, ` then`},
		{`if r.epoch and tonumber(r.epoch) > tonumber(epoch) then`, `if false then`},
		{`if not s or r.token ~= token or r.lost or s.epoch ~= epoch then`, `if not s then`},
	},
	"wal/valkey/watcher.go": {
		{`if epochs[s] > s.epoch {`, `if false {`},
	},
}

// buildUnfenced builds a broker in which a new owner does not shut the old one out of Valkey.
func buildUnfenced(t *testing.T) (binary string) {
	r := &rig{t: t}
	root, err := filepath.Abs("../..")
	r.must(err)
	dir, replaced := t.TempDir(), map[string]string{}
	for name, edits := range unfencing {
		content, err := os.ReadFile(filepath.Join(root, name))
		r.must(err)
		source := string(content)
		for _, edit := range edits {
			if count := strings.Count(source, edit[0]); count != 1 {
				t.Fatalf("the patch that removes fencing no longer applies: %s has %q %d times", name, edit[0], count)
			}
			source = strings.Replace(source, edit[0], edit[1], 1)
		}
		patched := filepath.Join(dir, filepath.Base(name))
		r.must(os.WriteFile(patched, []byte(source), 0o600))
		replaced[filepath.Join(root, name)] = patched
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	r.must(err)
	r.must(os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))

	binary = filepath.Join(dir, "penstock")
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary, "./cmd/penstock")
	build.Dir, build.Env, build.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	r.must(servers.Run(build))
	return binary
}

// writeToADeposedOwner has no other writer, so what happens does not depend on who comes first.
func writeToADeposedOwner(t *testing.T, binary string) []history.Violation {
	opts := threeBrokers(t)
	opts.Binary = binary
	// Patience with the replicas keeps a busy machine from failing the write that matters.
	changes := settings{"storage.write_buffer.wait_timeout_ms": "5000"}
	maps.Copy(changes, steady)
	r := newRig(t, opts, changes)
	l := r.newLoad(nil)
	r.awaitShared(0, 1, 2)
	deposed, partition := r.Brokers[0], r.ledBy(0, loadTopic)[0]
	r.await("a first write", func(context.Context) error { return l.writeAt(deposed.Addr, partition) })

	r.Links[0].Etcd.Cut(servers.CutBlackHole)
	r.awaitShared(1, 2)
	t.Logf("the deposed owner answers a write with the error %v", l.writeAt(deposed.Addr, partition))
	r.kill(0)
	return history.Check(l.finish())
}

func TestTheCheckerCatchesABuildWithoutFencing(t *testing.T) {
	t.Parallel()
	t.Run("with", func(t *testing.T) {
		if violations := writeToADeposedOwner(t, ""); len(violations) > 0 {
			t.Errorf("got the violations %q", violations)
		}
	})
	t.Run("without", func(t *testing.T) {
		violations := writeToADeposedOwner(t, buildUnfenced(t))
		t.Logf("the checker says %q", violations)
		for _, kind := range []history.Kind{history.Lost, history.Diverged} {
			if !slices.ContainsFunc(violations, func(v history.Violation) bool { return v.Kind == kind }) {
				t.Errorf("it found nothing of the kind %q", kind)
			}
		}
	})
}
