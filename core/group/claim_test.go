package group

import (
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/limit"
)

const poolBytes = 64 << 10

// newLimitedWorld also returns a rival for the memory.
func newLimitedWorld(t *testing.T) (*world, *limit.Account) {
	pool, rival := limit.NewPool(poolBytes, "bytes", "limits.memory_bytes", slog.New(slog.DiscardHandler)), new(limit.Account)
	rival.Open(pool)
	return newWorldWith(t, func(c *Config) { c.Memory = pool }), rival
}

func TestAFullBrokerLetsAGroupChangeProtocolsButNotBalloon(t *testing.T) {
	w, rival := newLimitedWorld(t)
	old, young := w.veteran(orders.Name), w.peer("young", orders.Name)
	w.converge(old)
	rival.Add(poolBytes)
	w.converge(old, young)
	young.leave()
	w.converge(old)

	w.setTopic(Topic{ID: [16]byte{99}, Name: "huge", Partitions: 200})
	greedy := w.peer("greedy", "huge")
	wantEqual(t, greedy.beat().ErrorCode, kerr.PolicyViolation.Code)
	rival.Add(-poolBytes)
	w.converge(old, greedy)
}

func TestPendingMemberIDsTakeMemory(t *testing.T) {
	w, _ := newLimitedWorld(t)
	req := &kmsg.JoinGroupRequest{
		Version: 5, Group: testGroup, SessionTimeoutMillis: 10_000, ProtocolType: "any", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "any"}},
	}
	for range poolBytes / pendingMemberBytes {
		if call(w, w.c.JoinGroup, req).get().ErrorCode == kerr.PolicyViolation.Code {
			return
		}
	}
	t.Error("no id was refused")
}

func TestMemoryIsGivenBack(t *testing.T) {
	for name, end := range map[string]func(*world){
		"expired":   func(w *world) { w.advance(w.config.OffsetRetention + w.config.OffsetCheckInterval) },
		"deleted":   func(w *world) { w.c.DeleteGroup(w.now, testGroup, func(error) {}) },
		"abandoned": func(w *world) { w.c.Abandon(kerr.NotCoordinator) },
	} {
		t.Run(name, func(t *testing.T) {
			w, rival := newLimitedWorld(t)
			wantEqual(t, w.commit(commitRequest(orders, 0, 1)), int16(0))
			wantEqual(t, rival.Fits(poolBytes), false)
			end(w)
			wantEqual(t, rival.Fits(poolBytes), true)
			wantEqual(t, rival.Fits(poolBytes+1), false)
		})
	}
}
