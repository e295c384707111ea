package broker_test

import (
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
		"behind long polls": {400, append(frame(fetch(0, 3_600_000, 1)), unfinished[:100<<10]...)},
		"in small pieces":   {3400, unfinished[:15<<10]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startLimited(t, config.Limits{MemoryBytes: smallestBudget})
			for range crowd.count {
				must(t, connect(t, l.broker.KafkaAddr()).WriteRaw(crowd.sends))
			}
			for deadline := time.Now().Add(time.Minute); metric(t, l.broker, "penstock_kafka_received_bytes_total") < float64(crowd.count*len(crowd.sends)); {
				if time.Sleep(50 * time.Millisecond); time.Now().After(deadline) {
					t.Fatal("the crowd was not read from")
				}
			}
			// A client that is kept waiting may be shed with the crowd, and then tries again.
			for attempt := 1; ; attempt++ {
				resp, err := connect(t, l.broker.KafkaAddr()).Do(produce(1, 500<<10, 0))
				if err == nil {
					l.want(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
					return
				} else if attempt == 3 {
					t.Fatal(err)
				}
			}
		})
	}
}
