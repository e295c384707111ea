package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
)

// rig is a cluster that lives as long as its test. Its methods fail the test on an error.
// They name a broker by its index, which is its node id less one.
type rig struct {
	*servers.Cluster
	t *testing.T
}

// settings are keys of the configuration file, with their values.
type settings map[string]string

// brisk makes segments so small and short-lived that within seconds a record is in the store alone.
func brisk(buffered bool, changes settings) string {
	all := settings{
		"kafka.retention_check_interval_ms":              "500",
		"storage.wal.rotation.max_bytes":                 "16384",
		"storage.local_retention.time_minutes":           "0.05",
		"storage.local_retention.check_interval_minutes": "0.02",
	}
	if buffered {
		all["storage.write_buffer.max_cached_closed_segments"] = "1"
		all["storage.write_buffer.wait_timeout_ms"] = "500"
	}
	maps.Copy(all, changes)
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&text, "%s: %s\n", key, all[key])
	}
	return text.String()
}

// steady is for tests that count on who owns a partition. It keeps a busy machine from costing a broker its lease.
var steady = settings{"cluster.session_timeout_ms": "6000"}

// threeBrokers is the usual cluster. Its store is a directory, which costs less than MinIO.
func threeBrokers(t *testing.T) servers.ClusterOptions {
	return servers.ClusterOptions{Brokers: 3, ValkeyReplicas: 2, WaitReplicas: 1, Relays: true, Store: new(servers.SharedDir(t))}
}

func oneBroker(t *testing.T) servers.ClusterOptions {
	return servers.ClusterOptions{Brokers: 1, NoEtcd: true, Store: new(servers.SharedDir(t))}
}

func newRig(t *testing.T, opts servers.ClusterOptions, changes settings) *rig {
	t.Helper()
	servers.Need(t, servers.InstallCluster(t.Context()), "Valkey and MinIO are installed from conda-forge: put micromamba on the PATH")
	opts.Dir, opts.Shards, opts.Config = t.ArtifactDir(), 2, brisk(!opts.NoBuffer, changes)
	r := &rig{t: t}
	var err error
	r.Cluster, err = servers.StartCluster(t.Context(), opts)
	r.must(err)
	t.Cleanup(func() {
		if err := r.Kill(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			for i, broker := range r.Brokers {
				t.Logf("the end of broker %d's log:\n%s", i+1, broker.LogTail())
			}
			t.Logf("seed %d", *seed)
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// await repeats try until it succeeds. It mentions a long wait, which may be a fault that healed.
func (r *rig) await(what string, try func(ctx context.Context) error) {
	r.t.Helper()
	var failure error
	for began := time.Now(); ; time.Sleep(pollInterval) {
		ctx, cancel := context.WithTimeout(r.t.Context(), patience/4)
		err := try(ctx)
		cancel()
		switch waited := time.Since(began).Round(time.Second); {
		case err != nil && waited > patience:
			r.t.Fatalf("waited %v in vain for %s: %v", waited, what, err)
		case err != nil:
			failure = err
		case waited > patience/10:
			r.t.Logf("waited %v for %s; the last error was %v", waited, what, failure)
			return
		default:
			return
		}
	}
}

func (r *rig) kill(broker int) {
	r.t.Helper()
	r.must(r.Brokers[broker].Kill())
}

// destroy kills a broker and wipes its disk.
func (r *rig) destroy(broker int) {
	r.t.Helper()
	r.kill(broker)
	r.must(os.RemoveAll(r.Brokers[broker].DataDir))
}

func (r *rig) restart(broker int) {
	r.t.Helper()
	r.must(r.Brokers[broker].Restart(r.t.Context()))
}

func (r *rig) addBroker() {
	r.t.Helper()
	_, err := r.AddBroker(r.t.Context())
	r.must(err)
}

// startStranger starts a broker that is not one of Brokers, in a directory that may have data.
func (r *rig) startStranger(dir, config string) (*servers.Process, error) {
	stranger, err := servers.StartPenstock(r.t.Context(), servers.PenstockOptions{Dir: dir, Shards: 1, Config: config})
	if err == nil {
		r.t.Cleanup(func() { _ = stranger.Kill() }) // it may have found out that it is not wanted
	}
	return stranger, err
}

// penstock runs the command, and returns all that it printed.
func (r *rig) penstock(args ...string) (string, error) {
	binary, err := servers.PenstockBinary(r.t.Context())
	r.must(err)
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	var printed strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.Options.Dir, []string{}, &printed, &printed
	if err := servers.Run(cmd); err != nil {
		return printed.String(), fmt.Errorf("penstock %s: %w\n%s", strings.Join(args, " "), err, &printed)
	}
	return printed.String(), nil
}

func (r *rig) adminOf(broker int) *admin.Client {
	return admin.NewClient(r.Brokers[broker].AdminAddr, admin.Access{})
}

// awaitStatus returns the first status of a broker that is as wanted.
func (r *rig) awaitStatus(broker int, what string, wanted func(cluster.Status) bool) (status cluster.Status) {
	r.t.Helper()
	r.await(what, func(ctx context.Context) (err error) {
		if status, err = r.adminOf(broker).ClusterStatus(ctx); err == nil && !wanted(status) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

// awaitShared waits until these brokers, and no others, serve all partitions in even shares.
func (r *rig) awaitShared(brokers ...int) {
	r.t.Helper()
	for _, witness := range brokers {
		r.awaitStatus(witness, fmt.Sprintf("the brokers at %v to share the partitions", brokers), func(s cluster.Status) bool {
			var owners, shares []int
			for _, b := range s.Brokers {
				if b.Live && b.Partitions > 0 {
					owners, shares = append(owners, int(b.NodeID-1)), append(shares, b.Partitions)
				} else if b.Partitions > 0 {
					return false
				}
			}
			return s.Connected && s.Unsettled == 0 && len(s.Offline) == 0 &&
				slices.Equal(owners, brokers) && slices.Max(shares)-slices.Min(shares) <= 1
		})
	}
}

// flush has each of these brokers put its part of a topic in the store.
func (r *rig) flush(topic string, brokers ...int) {
	r.t.Helper()
	r.await("a flush of "+topic, func(ctx context.Context) (err error) {
		for _, broker := range brokers {
			_, failure := r.adminOf(broker).FlushArchive(ctx, topic)
			err = errors.Join(err, failure)
		}
		return err
	})
}

// copyDir keeps holes, which make up most of a journal.
func (r *rig) copyDir(from, to string) {
	r.t.Helper()
	r.must(servers.Run(exec.CommandContext(r.t.Context(), "cp", "--archive", "--sparse=always", from, to)))
}
