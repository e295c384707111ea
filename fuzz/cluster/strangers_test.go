package cluster

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestStrangersAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	r.awaitShared(0, 1, 2)

	single := func(store servers.ObjectStore, buffered bool) string {
		other := *r.Cluster
		other.Options.NoEtcd, other.Options.NoBuffer, other.Options.Config, other.Store = true, !buffered, "", store
		return other.Config(0)
	}
	ours := r.awaitStatus(0, "a status", func(cluster.Status) bool { return true }).ClusterID
	for _, stranger := range []struct{ name, config, want string }{
		{"twin", r.Config(1), meta.ErrNodeLive.Error()},
		{"cluster on our store", r.Config(3) + "storage.metadata_prefix: /other\n", "belongs to cluster " + ours},
		{"single broker on our store", single(r.Store, false), "belongs to cluster " + ours},
		{"single broker on our Valkey", single(servers.SharedDir(t), true), "in Valkey belongs to cluster"},
	} {
		_, err := r.startStranger(filepath.Join(r.Options.Dir, stranger.name), stranger.config)
		if err == nil || !strings.Contains(err.Error(), stranger.want) {
			t.Errorf("a %s: got the error %v, want one with %q", stranger.name, err, stranger.want)
		}
	}

	r.awaitShared(0, 1, 2)
	l.resumes("the strangers")
	r.destroy(1)
	l.resumes("a broker's loss after them")
	l.check()
}
