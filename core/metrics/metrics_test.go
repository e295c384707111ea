package metrics

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func TestDurationsAddHistogramsUp(t *testing.T) {
	var a, b Histogram
	a.Observe(0)
	a.Observe(time.Millisecond)
	b.Observe(time.Millisecond + 1)
	b.Observe(time.Minute - 2*time.Millisecond - 1)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(Durations("test_seconds", "A test.", func() []*Histogram { return []*Histogram{&a, &b} }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got, upTo := families[0].GetMetric()[0].GetHistogram(), map[float64]uint64{}
	for _, bucket := range got.GetBucket() {
		upTo[bucket.GetUpperBound()] = bucket.GetCumulativeCount()
	}
	if upTo[0.000025] != 1 || upTo[0.0005] != 1 || upTo[0.001] != 2 || upTo[0.0025] != 3 || upTo[10] != 3 || got.GetSampleCount() != 4 {
		t.Errorf("the buckets are %v, of %d", upTo, got.GetSampleCount())
	}
	if sum := got.GetSampleSum(); sum < 59.999999 || sum > 60.000001 {
		t.Errorf("the sum is %v, want 60", sum)
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	var h Histogram
	if count := testing.AllocsPerRun(100, func() { h.Observe(time.Second) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func TestUnknownErrorCodesShareOneSeries(t *testing.T) {
	var s Shard
	s.ProduceErrors[254].Add(1)
	s.ProduceErrors[255].Add(2)
	if got := used(s.ProduceErrors[:], errorName)(); len(got) != 1 || got["UNKNOWN_SERVER_ERROR"] != 3 {
		t.Errorf("got %v", got)
	}
}

func TestALabelNeedNotBeUTF8(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(Labelled("drive", "/mnt/\xff", Flag("test", "A test.", func() bool { return true }))...)
	families, err := registry.Gather()
	if err != nil || !strings.HasPrefix(families[0].GetMetric()[0].GetLabel()[0].GetValue(), "/mnt/") {
		t.Errorf("got %v and error %v", families, err)
	}
}

func TestASurveyIsSharedAndNeverHoldsUpAScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		answers := make(chan int, 1)
		s := NewSurvey(func() int {
			taken.Add(1)
			return <-answers
		})
		expect := func(result int, surveys int64, wait time.Duration) {
			t.Helper()
			began := time.Now()
			if got := s.Latest(); got != result || taken.Load() != surveys || time.Since(began) != wait {
				t.Fatalf("got %d after %d surveys and %v, want %d, %d and %v", got, taken.Load(), time.Since(began), result, surveys, wait)
			}
		}
		answers <- 7
		expect(7, 1, 0)
		expect(7, 1, 0)

		time.Sleep(surveyLifetime)
		expect(7, 2, surveyPatience) // a shard hangs
		expect(7, 2, 0)
		answers <- 8
		s.Close()
		time.Sleep(surveyLifetime)
		expect(8, 2, 0)
	})
}
