package shard

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALegStopsWaitingForTheStoreSoonAfterItHasRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p patience
		for _, c := range []struct {
			hasRecords bool
			want       time.Duration
		}{{true, storeLinger}, {false, storeWait}, {true, storeLinger}} {
			p.join()
			ctx, start := p.join(), time.Now()
			p.leave(c.hasRecords)
			if <-ctx.Done(); time.Since(start) != c.want {
				t.Errorf("the other read waited %v, want %v", time.Since(start), c.want)
			}
			p.leave(false)
		}
	})
}
