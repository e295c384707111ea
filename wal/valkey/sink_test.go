package valkey

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/valkey-io/valkey-go"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/servers"
)

// The test plays the lane's goroutine, so that only the shard's side is counted.
func TestShardSideDoesNotAllocate(t *testing.T) {
	b := &Buffer{}
	n := &node{buffer: b}
	b.routes.table.Store(&[]route{{slotRange{0, slotCount - 1}, n}})
	b.budget.refuseAt.Store(1 << 60)
	k := b.NewSink(nil)
	l := &lane{sink: k, node: n, work: newSignal()}
	k.lanes = []*lane{l}
	streams := make([]*Stream, 64)
	for i := range streams {
		streams[i] = &Stream{buffer: b, begun: true}
		streams[i].startEmpty(0, 0)
		k.Attach(streams[i], &writer{}, nil)
	}
	data := batchAt(0, 100)
	round := func() {
		for i, s := range streams {
			for range 1 + i%7 {
				check(t, s.Refusal(false))
				data.SetBaseOffset(s.appended.offset)
				s.Append(data, testTimeMs)
			}
		}
		k.Turn()
		<-l.work
		l.pipeline.replicated = true
		for i := range l.pipeline.writes {
			l.pipeline.writes[i].landed = true
		}
		l.finish()
		k.Turn()
	}
	round()
	if got := testing.AllocsPerRun(100, round); got != 0 || streams[0].ConfirmedOffset() != 1020 {
		t.Fatalf("%v allocations a round, and confirmed up to %d", got, streams[0].ConfirmedOffset())
	}
}

const benchProducers, benchPartitions = 100, 256

func benchBatch() batch.Batch {
	return batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{Value: make([]byte, 1<<10)}})
}

// measure starts the timer. Its result stops it, and reports the processor time of Valkey and its replica.
func measure(b *testing.B, set *servers.ValkeySet) (stop func()) {
	spent := func() (seconds float64) {
		for _, p := range set.Processes {
			about, err := set.Text(b.Context(), p, "INFO", "cpu")
			check(b, err)
			for _, name := range []string{"used_cpu_sys", "used_cpu_user"} {
				value, err := strconv.ParseFloat(info(about).text(name), 64)
				check(b, err)
				seconds += value
			}
		}
		return seconds
	}
	before := spent()
	b.SetBytes(1 << 10)
	b.ResetTimer()
	return func() {
		b.StopTimer()
		b.ReportMetric((spent()-before)*1e9/float64(b.N), "valkey-ns/op")
	}
}

// producer sends its next record when one has been confirmed.
type producer struct {
	*writer
	seen      int64
	confirmed func(count int64)
}

func (p *producer) Confirmed() {
	count := p.ConfirmedOffset() - p.seen
	p.seen += count
	p.confirmed(count)
}

// BenchmarkSink has 100 producers, each with one record of 1 KiB in flight, on a Valkey with one replica.
func BenchmarkSink(b *testing.B) {
	set := servers.Valkey(b, servers.ValkeyOptions{Replicas: 1})
	broker := newBroker(b, waitingFor(1, set.Primary().Addr))
	data, random, done := benchBatch(), rand.New(rand.NewPCG(1, 2)), make(chan struct{})
	streams, unsent, unconfirmed := make([]*Stream, benchPartitions), int64(b.N), int64(b.N)
	send := func(count int64) {
		for ; count > 0 && unsent > 0; count, unsent = count-1, unsent-1 {
			s := streams[random.IntN(len(streams))]
			data.SetBaseOffset(s.appended.offset)
			s.Append(data, testTimeMs)
		}
	}
	for i := range streams {
		w := broker.own(i, 1)
		streams[i] = w.Stream
		broker.onShard(func() {
			w.observer = &producer{writer: w, confirmed: func(count int64) {
				if unconfirmed -= count; unconfirmed == 0 {
					close(done)
				}
				send(count)
			}}
		})
	}
	defer measure(b, set)()
	broker.Post(func() { send(benchProducers) })
	<-done
}

// BenchmarkBarePipeline is what BenchmarkSink is held against: 100 XADDs and a WAIT at a time.
func BenchmarkBarePipeline(b *testing.B) {
	set := servers.Valkey(b, servers.ValkeyOptions{Replicas: 1})
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{set.Primary().Addr}, ForceSingleClient: true, DisableCache: true})
	check(b, err)
	defer client.Close()
	value, random, streams := string(benchBatch()), rand.New(rand.NewPCG(1, 2)), make([]string, benchPartitions)
	for i := range streams {
		streams[i] = keysOf(testPrefix, testID(i)).stream
	}
	dedicated, release := client.Dedicate()
	defer release()
	var commands []valkey.Completed
	defer measure(b, set)()
	for left := b.N; left > 0; left -= benchProducers {
		commands = commands[:0]
		for range min(left, benchProducers) {
			commands = append(commands, command("XADD", streams[random.IntN(len(streams))], "*", "1", value))
		}
		commands = append(commands, command("WAIT", "1", "1000"))
		check(b, dedicated.DoMulti(b.Context(), commands...)[0].Error())
	}
}
