package fuzz

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func TestAPartitionLeavesAFailedDriveWithoutReusingAnOffset(t *testing.T) {
	disk := newDisk(t)
	cfg := twoDriveConfig(disk.Root())
	var err error
	cfg.Admin.ListenAddr, err = servers.ReserveAddr()
	must(t, err)
	b := mustStartBroker(t, disk, cfg)
	good, bad := b.spread(cfg)
	disk.Fail(crashfs.Syncs, cfg.WALRoots()[1])
	b.mustBeOffline(bad...)

	operator, selection := admin.NewClient(cfg.Admin.ListenAddr, admin.Access{}), admin.Selection{Topic: "t", Partition: bad[0].partition}
	repaired, err := operator.Repair(t.Context(), selection)
	must(t, err)
	_, err = operator.AcceptLoss(t.Context(), selection)
	must(t, err)
	offset, err := b.produce(bad[0], acksAll, encode(batch.NoProducer, []byte("after")))
	must(t, err)
	// The write that met the failure may have been given an offset too.
	lost := fmt.Sprintf("offsets 0 to %d would be lost", offset-1)
	if r := repaired[0]; offset < 1 || r.Outcome != cluster.StillOffline || !strings.Contains(r.Reason, lost) {
		t.Errorf("the partition goes on at offset %d, after %+v", offset, r)
	}
	b.mustServe(good...)
	mustFail(t, b.stop(), kerr.KafkaStorageError)
}
