package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestABrokerIsCutOffFromEachServerInTurn(t *testing.T) {
	t.Parallel()
	opts := threeBrokers(t)
	opts.Store = nil
	r := newRig(t, opts, nil)
	l := r.startLoad(nil)
	r.awaitShared(0, 1, 2)
	l.takeLongestWait()

	r.Links[0].Etcd.Cut(servers.CutBlackHole)
	r.awaitShared(1, 2)
	l.intrude(r.Brokers[0].Addr)()
	l.resumes("a cut from etcd")
	// It cannot know who leads now. Only a reset has every client ask another broker.
	r.await("the deposed broker to send clients away", func(context.Context) error {
		if _, err := ask[*kmsg.MetadataResponse](r.Brokers[0].Addr, &kmsg.MetadataRequest{Version: 12}); !errors.Is(err, syscall.ECONNRESET) {
			return errors.Join(errors.New("its connection was not reset"), err)
		}
		return nil
	})
	r.Links[0].Etcd.Mend()
	r.awaitShared(0, 1, 2)
	l.resumes("its end")

	// When the cut ends, the old owner's writes reach Valkey behind those of the new one.
	r.Links[1].Valkey.Cut(servers.CutBlackHole)
	l.resumes("a cut from Valkey")
	r.awaitShared(0, 2)
	r.Links[1].Valkey.Mend()
	r.awaitShared(0, 1, 2)
	l.resumes("its end")

	r.Links[2].Store.Cut(servers.CutRefuse)
	r.awaitArchives(2, "exports to fall behind", func(s archive.Status) bool { return s.Topic == loadTopic && s.UnexportedBytes > 0 && s.Error != "" })
	l.resumes("a cut from the store")
	// Valkey alone has what it could not export.
	r.destroy(2)
	l.resumes("that broker's loss")
	l.check()
}

func TestOwnersServeThroughAnEtcdOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	r.awaitShared(0, 1, 2)
	l.takeLongestWait()

	r.must(r.Etcd.Kill())
	for broker := range r.Brokers {
		r.awaitStatus(broker, "the outage to be noticed", func(s cluster.Status) bool { return !s.Connected })
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // longer than a lease
	defer cancel()
	if _, err := r.admin().CreateTopic(ctx, 1, 1, nil, "during"); err == nil {
		t.Fatal("a topic was created without etcd")
	}
	l.resumes("an etcd outage")

	r.must(r.Etcd.Restart(t.Context()))
	r.createTopic("after", 3, nil)
	r.awaitShared(0, 1, 2)
	l.resumes("its end")

	// Every lease runs out at once, and no broker learns of it until later.
	for _, links := range r.Links {
		links.Etcd.Cut(servers.CutRefuse)
	}
	l.awaitOperations(1000)
	l.resumes("a cut of all from etcd")
	for _, links := range r.Links {
		links.Etcd.Mend()
	}
	r.awaitShared(0, 1, 2)
	l.resumes("its end")
	l.check()
}

// awaitArchives waits until one of a broker's topics is as wanted.
func (r *rig) awaitArchives(broker int, what string, wanted func(archive.Status) bool) {
	r.t.Helper()
	r.await(what, func(ctx context.Context) error {
		topics, err := r.adminOf(broker).ArchiveStatus(ctx)
		if err == nil && !slices.ContainsFunc(topics, wanted) {
			err = fmt.Errorf("the topics are %+v", topics)
		}
		return err
	})
}
