package compare

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/bench/load"
)

// BridgeCommand is the argument with which Run starts its own executable as the HTTP front of Kafka. The program must
// then pass the arguments after it to ServeBridge.
const BridgeCommand = "serve-bridge"

const bridgeMaxBytes = 1 << 20

// ServeBridge is the process of the gateway's peer: net/http in front of one franz-go producer. It serves until it is killed.
func ServeBridge(args []string) error {
	if len(args) != 3 {
		return fmt.Errorf("%s takes the broker's address, a linger and its own address, not %q", BridgeCommand, args)
	}
	linger, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(args[0]), kgo.DisableClientMetrics(), kgo.RequiredAcks(kgo.LeaderAck()),
		kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(linger))
	if err != nil {
		return err
	}
	defer producer.Close()
	mux := http.NewServeMux()
	mux.Handle("POST /v1/publish/{name}", bridge{producer})
	return http.ListenAndServe(args[2], mux)
}

type bridge struct{ producer *kgo.Client }

type bridgeAnswer struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func (b bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength < 0 || r.ContentLength > bridgeMaxBytes {
		http.Error(w, "the body needs a length of at most 1 MiB", http.StatusBadRequest)
		return
	}
	record := &kgo.Record{Topic: r.PathValue("name"), Value: make([]byte, r.ContentLength)}
	if key := r.Header.Get(load.KeyHeader); key != "" {
		record.Key = []byte(key)
	}
	_, err := io.ReadFull(r.Body, record.Value)
	if err == nil {
		// ProduceSync would cut the linger short.
		done := make(chan error, 1)
		b.producer.Produce(context.Background(), record, func(_ *kgo.Record, err error) { done <- err })
		err = <-done
	}
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(w).Encode(bridgeAnswer{record.Topic, record.Partition, record.Offset})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}
