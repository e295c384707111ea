package console

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/core/shard"
)

func TestFieldsAreToldApartAndCutBetweenCharacters(t *testing.T) {
	for data, want := range map[string]field{
		"":                        {textField, "", 0, 0},
		"42":                      {textField, "42", 2, 2},
		` {"a":1}`:                {jsonField, ` {"a":1}`, 8, 8},
		`{"a":`:                   {textField, `{"a":`, 5, 5},
		`{"a":"long one"}`:        {jsonField, `{"a":"lo`, 16, 8},
		"[INFO] started":          {textField, "[INFO] s", 14, 8},
		"\x1b[31m":                {textField, "\x1b[31m", 5, 5},
		"€€€":                     {textField, "€€", 9, 6},
		"\x00\x01":                {binaryField, "0001", 2, 2},
		strings.Repeat("\x80", 9): {binaryField, strings.Repeat("80", 8), 9, 8},
	} {
		if got := fieldOf([]byte(data), 8); got != want {
			t.Errorf("%q: got %+v, want %+v", data, got, want)
		}
	}
	if got := fieldOf(nil, 8); got.Kind != nullField {
		t.Errorf("nil: got %+v", got)
	}
}

// peekIn serves a log as a shard does.
func peekIn(log []batch.Batch) peeker {
	return func(_ context.Context, offset int64, maxBytes int) (peeked shard.Peeked, _ error) {
		for _, b := range log {
			if b.NextOffset() <= offset {
				continue
			}
			if maxBytes -= len(b); maxBytes < 0 && len(peeked.Batches) > 0 {
				break
			}
			peeked.Batches = append(peeked.Batches, b)
		}
		return peeked, nil
	}
}

func TestPagingBackShowsEveryRecordOnceWhateverTheGapsAndSizes(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		start, density, value := random.Int64N(20), random.Float64(), make([]byte, []int{1, 100, 400 << 10}[seed%3])
		var (
			log       []batch.Batch
			want, got []int64
			end       int64
		)
		for range 40 {
			var builder batch.Builder
			builder.Begin(end, false)
			for range 1 + random.IntN(max(60-len(value)>>10, 1)) {
				if random.Float64() < density {
					if builder.Add(&batch.Record{Offset: end, Value: value}); end >= start {
						want = append(want, end)
					}
				}
				end++
			}
			builder.End(end)
			log = append(log, builder.Bytes)
		}
		for end > 0 {
			reader := tailReader{peek: peekIn(log), start: start, decoder: new(batch.Reader)}
			page := reader.below(t.Context(), end)
			if page.Problem != "" || len(page.Records) > recordsShown || page.Older >= end || reader.readBytes > tailBytes+peekBytes+len(value)+100 {
				t.Fatalf("seed %d, below %d: %d records from %d bytes, then %d, problem %q", seed, end, len(page.Records), reader.readBytes, page.Older, page.Problem)
			}
			for _, r := range page.Records {
				got = append(got, r.Offset)
			}
			end = page.Older
		}
		if slices.Reverse(got); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestAReadThatFailsIsAProblemAndNotAnEmptyPartition(t *testing.T) {
	reader := tailReader{peek: func(context.Context, int64, int) (shard.Peeked, error) { return shard.Peeked{}, errors.New("no store") }}
	if got := reader.below(t.Context(), 7); got.Problem != "no store" || got.Older != 7 {
		t.Errorf("got %+v", got)
	}
}

func TestLoadIsTheChangeInTheShardsOwnMetrics(t *testing.T) {
	var working, idle metrics.Shard
	registry := prometheus.NewRegistry()
	registry.MustRegister(slices.Concat(working.Collectors(0), idle.Collectors(1))...)
	working.RecordsAppended.Add(1000)
	working.ProduceLatency.Observe(time.Minute)
	working.Connections.Add(2)
	from := gather(registry)

	working.RecordsAppended.Add(10)
	working.BytesAppended.Add(20)
	working.BytesSent.Add(30)
	working.Requests[0].Add(3)
	working.Requests[1].Add(5)
	working.Connections.Add(1)
	working.ProduceLatency.Observe(time.Millisecond)
	working.Stall.Observe(time.Second)
	to := gather(registry)
	to.at = from.at.Add(2 * time.Second)

	var h history
	for range keptPoints + 1 {
		h.add(from, to)
	}
	got := h.after(0)
	want := load{RecordsPerSecond: 5, BytesInPerSecond: 10, BytesOutPerSecond: 15, RequestsPerSecond: 4, Connections: 3, Busy: 0.25, Busiest: 0.5}
	counted := got.Total
	counted.P50Seconds, counted.P99Seconds, counted.StallP99Seconds = 0, 0, 0
	if counted != want || got.Shards[0].Busy != 0.5 || got.Shards[1] != (load{}) || len(got.Points) != keptPoints {
		t.Errorf("got %+v and %+v in %d points, want %+v", got.Total, got.Shards, len(got.Points), want)
	}
	if l := got.Total; math.Abs(l.P50Seconds-0.00075)+math.Abs(l.P99Seconds-0.000995)+math.Abs(l.StallP99Seconds-0.995) > 1e-9 {
		t.Errorf("quantiles: got %+v", l)
	}
	if newer := h.after(to.at.UnixMilli()).Points; len(newer) != 0 {
		t.Errorf("%d points after the last", len(newer))
	}
}

func TestPagesServeOnlyTheirOwnFilesUnderThePolicy(t *testing.T) {
	mux := http.NewServeMux()
	for _, route := range Pages().Routes {
		mux.Handle(route.Pattern, route.Serve)
	}
	for path, want := range map[string]int{"/": 200, "/console/main.js": 200, "/console/absent.js": 404, "/console/..%2fpages.go": 400} {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		if answer.Code != want || answer.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s: got %d %v, want %d", path, answer.Code, answer.Header(), want)
		}
	}
}
