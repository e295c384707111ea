package cluster

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/cluster"
)

func TestAKilledBrokerIsReplacedWhateverItComesBackWith(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	l.awaitOperations(500)

	r.destroy(0)
	l.resumes("kill -9 of the planner, with its disk wiped")
	r.awaitShared(1, 2)
	r.restart(0)
	r.awaitShared(0, 1, 2)
	l.resumes("its return, empty")

	r.kill(1)
	l.resumes("kill -9")
	r.awaitShared(0, 2)
	l.awaitOperations(300)
	r.restart(1)
	l.intrude(r.Brokers[1].Addr)()
	r.awaitShared(0, 1, 2)
	l.resumes("its return, with a stale log")
	l.check()
}

func TestAnOlderCopyOfADiskIsNotTakenForTheWholeLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	r.awaitShared(0, 1, 2)
	victim, backup := r.Brokers[2], filepath.Join(r.Options.Dir, "backup")
	r.must(victim.Pause())
	r.copyDir(victim.DataDir, backup)
	r.must(victim.Resume())
	l.awaitOperations(1000)

	// With nobody left to take over, it is still the holder of its partitions when it returns.
	for broker := range r.Brokers {
		r.kill(broker)
	}
	r.must(os.RemoveAll(victim.DataDir))
	r.copyDir(backup, victim.DataDir)
	r.restart(2)
	l.resumes("kill -9 of all, and the return of one with an older disk")
	r.restart(0)
	r.restart(1)
	r.awaitShared(0, 1, 2)

	r.destroy(2)
	r.awaitShared(0, 1)
	r.copyDir(backup, victim.DataDir)
	r.restart(2)
	r.awaitShared(0, 1, 2)
	l.resumes("a takeover, and a return with that older disk")
	l.check()
}

func TestAPausedOwnerWakesUpFenced(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	r.awaitShared(0, 1, 2)

	sleeper := r.Brokers[0]
	r.must(sleeper.Pause())
	wake := time.After(30 * time.Second)
	l.resumes("SIGSTOP")
	r.awaitShared(1, 2)
	// These wait in its sockets, and race with the news that it is no longer the owner.
	answered := l.intrude(sleeper.Addr)
	<-wake
	r.must(sleeper.Resume())
	answered()
	r.awaitShared(0, 1, 2)
	l.resumes("SIGCONT after 30 s")
	l.check()
}

func TestARollingRestartAndANewBroker(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	l.restartInTurn()
	l.addBroker()
	r.awaitShared(0, 1, 2, 3)
	l.resumes("a fourth broker's joining")
	l.check()
}

func TestWithoutTheBufferPartitionsMoveOnlyByDrain(t *testing.T) {
	t.Parallel()
	opts := threeBrokers(t)
	opts.NoBuffer = true
	r := newRig(t, opts, nil)
	l := r.startLoad(nil)
	l.restartInTurn()

	held := r.ledBy(1, loadTopic)
	r.kill(1)
	r.expectOffline(1, loadTopic, held, 0, 2)
	r.restart(1)
	l.resumes("the holder's return")
	l.check()
}

// restartInTurn drains each of three brokers. A drained broker's disk is of no further use.
func (l *load) restartInTurn() {
	l.t.Helper()
	l.awaitShared(0, 1, 2)
	l.takeLongestWait()
	for broker, others := range [][]int{{1, 2}, {0, 2}, {0, 1}} {
		l.must(l.Brokers[broker].Stop())
		l.resumes("a drain")
		l.awaitShared(others...)
		if broker == 1 {
			l.must(os.RemoveAll(l.Brokers[broker].DataDir))
		}
		l.restart(broker)
		l.awaitShared(0, 1, 2)
		l.resumes("the move back")
	}
}

// expectOffline waits until the witnesses call a holder's partitions offline, and checks that none of them serves one.
func (r *rig) expectOffline(holder int, topic string, partitions []int32, witnesses ...int) {
	r.t.Helper()
	for _, witness := range witnesses {
		r.awaitStatus(witness, "partitions to go offline", func(s cluster.Status) bool {
			offline := 0
			for _, o := range s.Offline {
				if o.Topic == topic && o.Holder == int32(holder+1) {
					offline++
				}
			}
			return offline == len(partitions)
		})
		for _, partition := range partitions {
			_, err := fetchAt(r.Brokers[witness].Addr, topic, partition, 0)
			r.expectRetriable("a fetch from an offline partition", err)
			_, err = produceAt(r.Brokers[witness].Addr, topic, partition, encodeBatch(noProducerID, 0, []byte("refused")))
			r.expectRetriable("a write to an offline partition", err)
		}
	}
}
