package broker_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/wire"
	"github.com/penstock-io/penstock/wal/vfs"
)

func setQuota(t *testing.T, conn *wire.Conn, op kmsg.AlterClientQuotasRequestEntryOp) int16 {
	t.Helper()
	return ask[*kmsg.AlterClientQuotasResponse](t, conn, &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: new(wire.ClientID)}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{op},
	}}}).Entries[0].ErrorCode
}

func TestAClientOverItsQuotaIsToldAndMuted(t *testing.T) {
	t.Parallel()
	const recordBytes = 300_000
	for _, quota := range []struct {
		op  kmsg.AlterClientQuotasRequestEntryOp
		req kmsg.Request
	}{
		{kmsg.AlterClientQuotasRequestEntryOp{Key: "producer_byte_rate", Value: recordBytes / 3}, produce(1, recordBytes, 0)},
		{kmsg.AlterClientQuotasRequestEntryOp{Key: "consumer_byte_rate", Value: recordBytes / 3}, fetch(0, 0, 0)},
	} {
		t.Run(quota.op.Key, func(t *testing.T) {
			t.Parallel()
			b := start(t, 1, 1)
			conn, admin := connect(t, b.KafkaAddr()), connect(t, b.KafkaAddr())
			ask[kmsg.Response](t, conn, produce(1, recordBytes, 0))
			must(t, kerr.ErrorForCode(setQuota(t, admin, quota.op)))

			// Three seconds' worth, of which one is the burst.
			began := time.Now()
			if pauseMs, _ := ask[kmsg.Response](t, conn, quota.req).(kmsg.ThrottleResponse).Throttle(); pauseMs < 1000 || pauseMs > 2100 {
				t.Errorf("the throttle time is %d ms, want 2000", pauseMs)
			}
			quota.op.Remove = true
			must(t, kerr.ErrorForCode(setQuota(t, admin, quota.op)))
			if pauseMs, _ := ask[kmsg.Response](t, conn, quota.req).(kmsg.ThrottleResponse).Throttle(); pauseMs != 0 {
				t.Errorf("without a quota the throttle time is %d ms", pauseMs)
			}
			if took := time.Since(began); took < 1900*time.Millisecond {
				t.Errorf("a client that did not pause was served again after %v", took)
			}
		})
	}
}

func TestANewConnectionDoesNotEscapeADebt(t *testing.T) {
	t.Parallel()
	b := start(t, 1, 1)
	admin, second := connect(t, b.KafkaAddr()), connect(t, b.KafkaAddr())
	op := kmsg.AlterClientQuotasRequestEntryOp{Key: "producer_byte_rate", Value: 10}
	must(t, kerr.ErrorForCode(setQuota(t, admin, op)))
	ask[kmsg.Response](t, connect(t, b.KafkaAddr()), produce(1, 100_000, 0))
	must(t, second.Send(produce(1, 100, 0)))
	for deadline := time.Now().Add(time.Minute); metric(t, b, "penstock_kafka_throttles_total") < 2; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the second connection was not throttled")
		}
	}
	if end := ask[*kmsg.FetchResponse](t, admin, fetch(0, 0, 0)).Topics[0].Partitions[0].HighWatermark; end != 1 {
		t.Errorf("the log ends at %d, want 1", end)
	}
}

func TestTheRequestQuotaCountsTheShardsTime(t *testing.T) {
	t.Parallel()
	b := start(t, 1, 1)
	conn := connect(t, b.KafkaAddr())
	must(t, kerr.ErrorForCode(setQuota(t, conn, kmsg.AlterClientQuotasRequestEntryOp{Key: "request_percentage", Value: 0.1})))
	for range 10_000 { // a millisecond is the whole burst
		if ask[kmsg.Response](t, conn, produce(1, 100, 0)); metric(t, b, "penstock_kafka_throttles_total") > 0 {
			return
		}
	}
	t.Error("the client was never throttled")
}

func TestQuotasAreCheckedAndKept(t *testing.T) {
	dir := t.TempDir()
	inDir := func(cfg *config.Config) { cfg.DataDir = dir }
	b := startWith(t, vfs.OS, inDir)
	conn := connect(t, b.KafkaAddr())
	for _, op := range []kmsg.AlterClientQuotasRequestEntryOp{
		{Key: "producer_byte_rate", Value: 0}, {Key: "producer_byte_rate", Value: 1.5}, {Key: "controller_mutation_rate", Value: 1},
	} {
		wantCode(t, setQuota(t, conn, op), kerr.InvalidRequest)
	}
	must(t, kerr.ErrorForCode(setQuota(t, conn, kmsg.AlterClientQuotasRequestEntryOp{Key: "consumer_byte_rate", Value: 1000})))
	must(t, b.Close())

	got := ask[*kmsg.DescribeClientQuotasResponse](t, connect(t, startWith(t, vfs.OS, inDir).KafkaAddr()), new(kmsg.DescribeClientQuotasRequest)).Entries
	want := []kmsg.DescribeClientQuotasResponseEntry{{
		Entity: []kmsg.DescribeClientQuotasResponseEntryEntity{{Type: "client-id", Name: new(wire.ClientID)}},
		Values: []kmsg.DescribeClientQuotasResponseEntryValue{{Key: "consumer_byte_rate", Value: 1000}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("after a restart the quotas are %+v", got)
	}
}
