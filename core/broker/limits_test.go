package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal/vfs"
)

func TestConnectionsBeyondALimitAreClosed(t *testing.T) {
	for name, limit := range map[string]func(*config.Config){
		"in all":      func(cfg *config.Config) { cfg.Limits.Connections = 2 },
		"per address": func(cfg *config.Config) { cfg.Limits.ConnectionsPerAddress = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			addr := startWith(t, vfs.OS, limit).KafkaAddr()
			for range 2 {
				ask[kmsg.Response](t, connect(t, addr), allTopics)
			}
			mustBeHungUp(t, connect(t, addr))
		})
	}
}

func TestAFetchBeyondTheSessionsIsServedWithoutOne(t *testing.T) {
	addr := startWith(t, vfs.OS, func(cfg *config.Config) { cfg.Limits.FetchSessions = 1 }).KafkaAddr()
	first, second, opening, closing := connect(t, addr), connect(t, addr), fetch(0, 0, 0), fetch(0, 0, 0)
	opening.SessionEpoch = 0
	if closing.SessionID = ask[*kmsg.FetchResponse](t, first, opening).SessionID; closing.SessionID == 0 {
		t.Fatal("the first fetch got no session")
	}
	if resp := ask[*kmsg.FetchResponse](t, second, opening); resp.SessionID != 0 || resp.ErrorCode != 0 || len(resp.Topics) != 1 {
		t.Fatalf("the second fetch got %+v", resp)
	}
	ask[kmsg.Response](t, first, closing)
	if ask[*kmsg.FetchResponse](t, second, opening).SessionID == 0 {
		t.Error("a closed session was not given to the next client")
	}
}
