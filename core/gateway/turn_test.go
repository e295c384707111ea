package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/schema/source"
)

func TestARecordWhoseSchemaIsUnavailableIsNotOvertaken(t *testing.T) {
	var answered atomic.Bool
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if answered.Swap(true) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"error_code":40401,"message":"no such subject"}`)
	}))
	defer registry.Close()
	schemas, err := source.Open(source.Options{RegistryURL: registry.URL})
	must(t, err)

	var records []*record
	for _, value := range []string{"not JSON", "1", "\x00\x00\x00\x00\x072", "3"} {
		records = append(records, &record{Message: bus.Message{Key: []byte("k"), Value: []byte(value)}})
	}
	held := new(heldBus)
	newTurn(t.Context(), &route{schema: schemas.Watch(source.Topic{Target: "t"}), publisher: held}, records).deliverAlone()
	if !slices.Equal(held.written, []string{"k=1"}) || verdictOf(records[2].err) != noSchema || !errors.Is(records[3].err, bus.ErrSkipped) {
		t.Errorf("the bus has %q, and the last two records got %v and %v", held.written, records[2].err, records[3].err)
	}
}
