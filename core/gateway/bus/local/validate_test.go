package local_test

import (
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/bustest"
)

func TestValidationBoundsWhatABatchDecompressesTo(t *testing.T) {
	b, h := start(t)
	route := bustest.Route(bustest.NewTopic(t, b.KafkaAddr(), map[string]*string{"penstock.validate.mode": new("reject")}))
	route.Tuning.Extra.Compression = "zstd"
	text := func(bytes int) string { return `"` + strings.Repeat("v", bytes) + `"` }
	_, errs := bustest.Publish(t.Context(), bustest.Publisher(t, h.Bus, route), bustest.Message("a", text(3<<20)), bustest.Message("b", text(5<<20)))
	bustest.ExpectErrors(t, errs, nil, bus.ErrTooLarge)
}
