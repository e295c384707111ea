package fuzz

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func (c client) growTo(topic string, count int32) error {
	resp, err := call[*kmsg.CreatePartitionsResponse](c, &kmsg.CreatePartitionsRequest{
		Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func TestAddingPartitionsCanBeRepeatedAfterACrash(t *testing.T) {
	disk := newDisk(t)
	b := mustStartBroker(t, disk, brokerConfig(disk.Root(), 2))
	b.mustCreate("t", 1)
	var images []brokerImage
	disk.OnSync(func(crashfs.SyncPoint) {
		image, err := takeImage(disk)
		if err != nil {
			t.Error(err)
		}
		images = append(images, image)
	})
	must(t, b.growTo("t", 2))
	disk.OnSync(func(crashfs.SyncPoint) {})
	if len(images) == 0 {
		t.Fatal("nothing was synced")
	}
	for _, image := range images {
		must(t, image.restart(t, kill, 2, func(c client) error {
			if err := c.growTo("t", 2); err != nil {
				return err
			}
			_, err := c.produce(topicPartition{"t", 1}, acksAll, encode(batch.NoProducer, []byte("x")))
			return err
		}))
	}
}

func TestAnOperatorsMarkerCannotFenceTheCoordinator(t *testing.T) {
	b := mustStartBroker(t, vfs.OS, brokerConfig(t.TempDir(), 2))
	b.mustCreate(ledgerTopic, 1)
	w := newTransactor(newRandom(0), 0, 1)
	must(t, w.start(b.client))
	resp, err := call[*kmsg.WriteTxnMarkersResponse](b.client, &kmsg.WriteTxnMarkersRequest{
		Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: w.producerID, ProducerEpoch: w.epoch, CoordinatorEpoch: 5,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: ledgerTopic, Partitions: []int32{0}}},
		}},
	})
	must(t, err)
	mustFail(t, kerr.ErrorForCode(resp.Markers[0].Topics[0].Partitions[0].ErrorCode), kerr.InvalidRequest)
}

func TestHeartbeatsThatWouldHarmTheCoordinatorAreRefused(t *testing.T) {
	b := mustStartBroker(t, vfs.OS, brokerConfig(t.TempDir(), 1))
	must(t, b.findCoordinator("g"))
	join := func(regex string, instanceID *string) error {
		resp, err := call[*kmsg.ConsumerGroupHeartbeatResponse](b.client, &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "g", MemberID: "m", InstanceID: instanceID, RebalanceTimeoutMillis: 10_000,
			SubscribedTopicRegex: &regex, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		must(t, err)
		return kerr.ErrorForCode(resp.ErrorCode)
	}
	mustFail(t, join(strings.Repeat("(?:.?){999}", 10), nil), kerr.InvalidRegularExpression)
	mustFail(t, join("t", new(strings.Repeat("i", 40_000))), kerr.InvalidRequest)
	must(t, join(strings.Repeat(`orders\.eu-west\.[a-z]{1,3}|`, 100)+".*", nil))
}

func TestProducersAreAnsweredWhenTheirCoordinatorsDriveFails(t *testing.T) {
	const producers = 40
	disk := newDisk(t)
	b := mustStartBroker(t, disk, brokerConfig(disk.Root(), 2))
	must(t, newTransactor(newRandom(0), 0, 1).start(b.client))
	var started, refused sync.WaitGroup
	for n := range producers {
		c, err := dial(b.addr)
		must(t, err)
		started.Add(1)
		refused.Go(func() {
			defer c.Close()
			for i, code := 0, int16(0); code == 0; i++ {
				resp, err := call[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{
					Version: 4, TransactionalID: new(fmt.Sprint(n, "-", i)), TransactionTimeoutMillis: 1000, ProducerID: -1, ProducerEpoch: -1,
				})
				if i == 0 {
					started.Done()
				}
				if err != nil {
					t.Error(err)
					return
				}
				code = resp.ErrorCode
			}
		})
	}
	started.Wait()
	disk.Fail(^crashfs.Ops(0), disk.Root())
	refused.Wait()
	mustFail(t, b.stop(), kerr.KafkaStorageError)
}
