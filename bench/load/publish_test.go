package load

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
)

// publishTo sends a hundred keyed publishes to a net/http server.
func publishTo(t *testing.T, handler http.HandlerFunc) (*Topic, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	topic := topicAt("", Shape{Activity: Publish, Partitions: 1, Producers: 4, KeyBytes: PublishKeyBytes, ValueBytes: 1024})
	topic.Gateway = server.Listener.Addr().String()
	_, err := Run(t.Context(), topic, Plan{Window: time.Minute, MaxBytes: 100 << 10, Sleep: true, Watcher: new(windowCounter)})
	return topic, err
}

func TestPublishesAreJSONThatTheLedgerKnows(t *testing.T) {
	arrived := make(chan batch.Record, 1000)
	topic, err := publishTo(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || len(body) != 1024 || !json.Valid(body) || r.URL.Path != "/v1/publish/test" {
			http.Error(w, r.URL.Path+" "+string(body), http.StatusBadRequest)
		}
		arrived <- batch.Record{Key: []byte(r.Header.Get(KeyHeader)), Value: body}
	})
	if err != nil {
		t.Fatal(err)
	}
	close(arrived)
	seen := newLedger(topic)
	for record := range arrived {
		for _, part := range [][]byte{record.Key, record.Value} {
			if part[len(part)-1]++; seen.addPublished(&record) == nil {
				t.Fatalf("accepted a changed record: %s", part)
			}
			part[len(part)-1]--
		}
		if err := seen.addPublished(&record); err != nil {
			t.Fatal(err)
		}
	}
	if err := seen.complete(); err != nil || topic.Written() < 99 {
		t.Errorf("%d records were written, want 99 or more: %v", topic.Written(), err)
	}
}

func TestARefusedPublishEndsTheRun(t *testing.T) {
	_, err := publishTo(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "too many", http.StatusTooManyRequests) })
	if err == nil || !strings.Contains(err.Error(), "too many") {
		t.Errorf("got %v, want the answer", err)
	}
}
