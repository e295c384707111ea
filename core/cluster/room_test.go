package cluster

import (
	"log/slog"
	"testing"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/meta"
)

func TestRoomForPartitionsGrowsWithTheMembers(t *testing.T) {
	for _, test := range []struct{ each, members, most int }{
		{10, 0, 10}, {10, 3, 30}, {90_000, 3, MaxPartitions}, {250_000, 3, 250_000},
	} {
		c := &Controller{opts: Options{Limits: config.Limits{Partitions: test.each}}, partitionsAlarm: limit.NewAlarm("", slog.New(slog.DiscardHandler))}
		s := &meta.Snapshot{Members: map[int32]meta.Member{}}
		for id := range int32(test.members) {
			s.Members[id] = meta.Member{}
		}
		fits := func(count int) bool {
			return c.checkRoom(s, &meta.Topic{Name: "new", Partitions: newPartitions(count, nil)}) == nil
		}
		if !fits(test.most) || fits(test.most+1) {
			t.Errorf("%+v does not hold", test)
		}
	}
}
