package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
)

// Each crowd takes more than the three quarters of 64 MiB that usual requests may fill.
func TestNoCrowdKeepsTheMemoryForRequests(t *testing.T) {
	t.Parallel()
	unfinished := frame(produce(1, 500<<10, 0))
	for name, crowd := range map[string]struct {
		count int
		sends []byte
	}{
		"behind long polls": {520, append(frame(fetch(0, 3_600_000, 1)), unfinished[:100<<10]...)},
		"in small pieces":   {3400, unfinished[:15<<10]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startLimited(t, config.Limits{MemoryBytes: smallestBudget})
			for range crowd.count {
				must(t, connect(t, l.broker.KafkaAddr()).WriteRaw(crowd.sends))
			}
			// A client that is kept waiting may be shed with the crowd, and then tries again.
			for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
				shed := metric(t, l.broker, "penstock_kafka_shed_connections_total")
				if resp, err := connect(t, l.broker.KafkaAddr()).Do(produce(1, 500<<10, 0)); err == nil && shed > 0 {
					l.want(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
					return
				}
			}
			t.Fatal("the crowd did not make way for a producer")
		})
	}
}

func TestAFetchSessionPaysForItsNames(t *testing.T) {
	const shareBytes, nameBytes, namesPerFetch = smallestBudget / 16, 1000, 900
	l, req := startLimited(t, config.Limits{MemoryBytes: smallestBudget}), fetch(0, 0, 0)
	for req.SessionEpoch = 0; int(req.SessionEpoch)*namesPerFetch*nameBytes < shareBytes; req.SessionEpoch++ {
		req.Topics = nil
		for i := range namesPerFetch {
			name := fmt.Sprintf("%0*d", nameBytes, int(req.SessionEpoch)*namesPerFetch+i)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: name, Partitions: make([]kmsg.FetchRequestTopicPartition, 1)})
		}
		if req.SessionID = ask[*kmsg.FetchResponse](t, l.conn, req).SessionID; req.SessionID == 0 {
			break
		}
	}
	if req.SessionID != 0 || req.SessionEpoch < 8 {
		t.Errorf("after %d fetches the session is %d, want it to have ended as its share filled", req.SessionEpoch, req.SessionID)
	}
}
