package etcd

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/metatest"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestCutOffBrokerLapsesAndComesBack(t *testing.T) {
	for name, mode := range map[string]servers.CutMode{"refused": servers.CutRefuse, "black hole": servers.CutBlackHole} {
		t.Run(name, func(t *testing.T) {
			addr := servers.Etcd(t).Addr
			path := relay(t, addr)
			one, two := join(t, at(briefSession, path.Addr), 1, "one"), join(t, at(steadySession, addr), 2, "two")
			kept := one.put(metatest.Topics(1)...).Topics["topic-0"]
			_, err := metatest.Apply(t.Context(), one, meta.Change{Entries: map[string]string{"kept": "1", "removed": "2"}})
			check(t, err)

			path.Cut(mode)
			eventually(t, "it has lapsed", func() bool { return two.addrOf(1) == "" })
			eventually(t, "it knows", func() bool { return !one.Connected() })
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if err := one.Announce(ctx, meta.Member{KafkaAddr: "moved"}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("announcing while cut off: %v", err)
			}
			// The events that it missed, its own lapse among them, are gone for good.
			two.put(metatest.Topics(2)[1])
			want, err := metatest.Apply(t.Context(), two, meta.Change{Entries: map[string]string{"removed": "", "added": "3"}})
			check(t, err)
			client := operator(t, addr)
			_, err = client.Compact(t.Context(), revision(t, client), clientv3.WithCompactPhysical())
			check(t, err)

			path.Mend()
			eventually(t, "it is back", func() bool { return one.Connected() && two.addrOf(1) == "moved" })
			if topics := one.Snapshot().Topics; len(topics) != 2 || topics["topic-0"] != kept {
				t.Errorf("the topics are %v, want two, with %p", topics, kept)
			}
			if got := maps.Collect(one.Snapshot().Entries.Under("")); !maps.Equal(got, maps.Collect(want.Entries.Under(""))) {
				t.Errorf("the entries are %v", got)
			}
		})
	}
}

func TestRevokedLeaseIsReplaced(t *testing.T) {
	addr := servers.Etcd(t).Addr
	b := join(t, at(steadySession, addr), 1, "one")
	lease := b.view.Load().members[1].lease
	_, err := operator(t, addr).Revoke(t.Context(), lease)
	check(t, err)
	eventually(t, "it has joined again", func() bool { return b.view.Load().members[1].lease != lease && b.Connected() })
}

func TestNodeIDIsTakenOnlyFromTheDead(t *testing.T) {
	addr := servers.Etcd(t).Addr
	path := relay(t, addr)
	first, second := join(t, at(2*briefSession, path.Addr), 1, "first"), open(t, at(steadySession, addr), 1)
	err := second.Announce(t.Context(), meta.Member{KafkaAddr: "second"})
	if !errors.Is(err, meta.ErrNodeLive) || !strings.Contains(err.Error(), "first") {
		t.Fatalf("while the first lives: %v", err)
	}

	path.Cut(servers.CutRefuse)
	check(t, second.Announce(t.Context(), meta.Member{KafkaAddr: "second"}))
	path.Mend()
	_, updateErr := first.Update(t.Context(), metatest.RaiseEpoch("never asked"))
	announceErr := first.Announce(t.Context(), meta.Member{KafkaAddr: "first"})
	if !errors.Is(updateErr, meta.ErrNodeLive) || !errors.Is(announceErr, meta.ErrNodeLive) || first.Connected() {
		t.Errorf("the first is back: %v, %v", updateErr, announceErr)
	}
	check(t, first.Close())
	if got := second.current().Members[1].KafkaAddr; got != "second" {
		t.Errorf("node 1 is at %q", got)
	}
}

func TestUpdateWaitsThroughAnOutage(t *testing.T) {
	server := servers.Etcd(t)
	b := join(t, at(briefSession, server.Addr), 1, "one")
	b.put(metatest.Topics(1)...)
	for i, outage := range []struct{ begin, end func() error }{
		{server.Kill, func() error { return server.Restart(t.Context()) }},
		{
			func() error { return syscall.Kill(server.PID(), syscall.SIGSTOP) },
			func() error { return syscall.Kill(server.PID(), syscall.SIGCONT) },
		},
	} {
		check(t, outage.begin())
		updated := make(chan error, 1)
		go func() {
			_, err := b.Update(t.Context(), metatest.RaiseEpoch("topic-0"))
			updated <- err
		}()
		eventually(t, "it is not connected", func() bool { return !b.Connected() })
		check(t, outage.end())
		eventually(t, "it is connected", b.Connected)
		if err := <-updated; err != nil || epoch(b.Snapshot()) != int32(i+1) {
			t.Errorf("epoch %d, %v", epoch(b.Snapshot()), err)
		}
	}
}

func TestCloseEndsAnUpdateThatWaits(t *testing.T) {
	path := relay(t, servers.Etcd(t).Addr)
	b, cut, updated := open(t, at(steadySession, path.Addr), 1), make(chan struct{}), make(chan error)
	go func() {
		_, err := b.Update(t.Context(), func(*meta.Snapshot) (meta.Change, error) {
			path.Cut(servers.CutBlackHole)
			close(cut)
			return meta.Change{Put: metatest.Topics(1)}, nil
		})
		updated <- err
	}()
	<-cut
	check(t, b.Close())
	if err := <-updated; !errors.Is(err, meta.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestBrokerLeavesAMemberThatIsSilentOrHasNoLeader(t *testing.T) {
	members := servers.EtcdCluster(t, 3, servers.EtcdOptions{})
	b := join(t, at(3*time.Second, members[0].Addr, members[1].Addr, members[2].Addr), 0, "zero")
	b.put(metatest.Topics(1)...)

	check(t, syscall.Kill(members[0].PID(), syscall.SIGSTOP))
	_, err := b.Update(t.Context(), metatest.RaiseEpoch("topic-0"))
	check(t, err)

	check(t, members[2].Kill())
	eventually(t, "it knows that there is no leader", func() bool { return !b.Connected() })
	check(t, syscall.Kill(members[0].PID(), syscall.SIGCONT))
	eventually(t, "it is connected", b.Connected)
	if got := epoch(b.current()); got != 1 {
		t.Errorf("epoch %d", got)
	}
}

func TestReplacedEtcdIsNeverBelieved(t *testing.T) {
	server, other := servers.Etcd(t), servers.Etcd(t)
	path := relay(t, server.Addr)
	b := join(t, at(briefSession, path.Addr), 1, "one")
	backup := filepath.Join(t.TempDir(), "data")
	check(t, server.Kill())
	check(t, os.CopyFS(backup, os.DirFS(server.DataDir)))
	check(t, server.Restart(t.Context()))
	b.put(metatest.Topics(2)...)

	expectDisbelief := func(why string) {
		t.Helper()
		eventually(t, "it says "+why, func() bool {
			_, now, _ := b.observe()
			return errors.Is(now.fault, ErrReplaced) && strings.Contains(now.fault.Error(), why)
		})
		if len(b.Snapshot().Topics) != 2 || b.Connected() || !b.logged(ErrReplaced.Error()) {
			t.Errorf("connected: %t, with %+v", b.Connected(), b.Snapshot())
		}
	}
	path.Retarget(other.Addr)
	expectDisbelief("no cluster")
	if got := revision(t, operator(t, other.Addr)); got != 1 {
		t.Errorf("the empty etcd is at revision %d", got)
	}
	_, err := tryOpen(t.Context(), t, at(steadySession, other.Addr), prefix, 2, largeImage(b.Snapshot().ClusterID, 0))
	check(t, err)
	expectDisbelief("founded anew")

	path.Retarget(server.Addr)
	eventually(t, "the real one is accepted again", b.Connected)
	check(t, errors.Join(server.Kill(), os.RemoveAll(server.DataDir), os.Rename(backup, server.DataDir), server.Restart(t.Context())))
	expectDisbelief("gone back")
}

func TestDeletedPrefixIsNeverBelieved(t *testing.T) {
	addr := servers.Etcd(t).Addr
	b := open(t, at(steadySession, addr), 1)
	b.put(metatest.Topics(2)...)
	_, err := operator(t, addr).Delete(t.Context(), prefix, clientv3.WithPrefix())
	check(t, err)
	eventually(t, "it says so", func() bool { return b.logged(ErrReplaced.Error()) })
	if len(b.Snapshot().Topics) != 2 || b.Connected() {
		t.Errorf("connected: %t, with %+v", b.Connected(), b.Snapshot())
	}
}
