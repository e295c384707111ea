package jvm

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/compat/trio"
	"github.com/penstock-io/penstock/tools/servers"
)

// The names are those of testdata/WordCount.java.
const (
	wordCountGroup   = "wordcount"
	linesTopic       = "lines"
	repartitionTopic = "wordcount-words-repartition"
	changelogTopic   = "wordcount-totals-changelog"
	countsTopic      = "counts"

	wordCountPartitions = 4
)

func TestStreamsCountsExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	countThroughKills(t, startBroker(t))
}

func TestStreamsCountsExactlyOnceOnThreeBrokers(t *testing.T) {
	t.Parallel()
	countThroughKills(t, startCluster(t))
}

// countThroughKills kills the brokers in turn, so each coordinator and each leader is among the victims.
func countThroughKills(t *testing.T, b *broker) {
	b.createTopic(linesTopic, wordCountPartitions, nil)
	b.createTopic(countsTopic, wordCountPartitions, nil)
	app := startJava(t, compile(t, "WordCount"), "WordCount", strings.Join(trio.Addrs(b.nodes), ","), strconv.Itoa(len(b.nodes)), t.TempDir())
	w := &wordCount{broker: b, app: app, lines: sampleLines(t), fed: map[string]int{}}

	for range 2 {
		for _, victims := range [][]*servers.Process{{app}, {w.nextNode()}, {w.nextNode(), app}} {
			w.awaitCommit()
			w.awaitOpenTransaction()
			crash(t, victims...)
		}
	}
	w.awaitAllCounted()

	// An unclean start rebuilds the counts from the changelog.
	w.awaitCompaction()
	crash(t, w.nextNode(), app)
	w.awaitCommit()
	w.awaitAllCounted()
	w.awaitPurge()
	check(t, app.Stop())

	committed := b.read(countsTopic, kgo.ReadCommitted())
	w.checkCounts(committed)
	aborted := len(b.read(countsTopic, kgo.ReadUncommitted())) - len(committed)
	if aborted == 0 {
		t.Error("no kill landed in a transaction")
	}
	t.Logf("%d counts were committed, and %d aborted", len(committed), aborted)
}

// crash kills all the victims, and then starts them again.
func crash(t *testing.T, victims ...*servers.Process) {
	t.Helper()
	for _, victim := range victims {
		check(t, victim.Kill())
	}
	for _, victim := range victims {
		check(t, victim.Restart(t.Context()))
	}
}

// wordCount feeds the application and follows its progress.
type wordCount struct {
	*broker
	app   *servers.Process
	lines []string
	next  int            // in lines, which repeat
	fed   map[string]int // how often each word was produced
	total int            // the sum of fed
	kills int            // of brokers
}

func (w *wordCount) nextNode() *servers.Process {
	w.kills++
	return w.nodes[w.kills%len(w.nodes)]
}

func (w *wordCount) feed() {
	w.t.Helper()
	var lines []string
	for ; len(lines) < 2*wordCountPartitions; w.next++ {
		words := strings.Fields(w.lines[w.next%len(w.lines)])
		for _, word := range words {
			w.fed[word]++
			w.total++
		}
		if len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	w.produce(spread(linesTopic, wordCountPartitions, lines...)...)
}

// await also fails the test as soon as the application exits.
func (w *wordCount) await(attempt func(context.Context) error) {
	w.t.Helper()
	await(w.t, func(ctx context.Context) error {
		check(w.t, w.app.Running())
		return attempt(ctx)
	})
}

// awaitCommit feeds the application until every task has committed a position
// beyond all that was repartitioned before the call.
func (w *wordCount) awaitCommit() {
	w.t.Helper()
	var before offsets
	w.await(func(ctx context.Context) (err error) {
		before, err = listed(w.admin.ListEndOffsets(ctx, repartitionTopic))
		return err
	})
	w.await(func(ctx context.Context) error {
		w.feed()
		now, err := w.committed(ctx, wordCountGroup, repartitionTopic)
		for partition, offset := range now {
			if offset <= before[partition] {
				return fmt.Errorf("the application has committed %v, not beyond %v", now, before)
			}
		}
		return err
	})
}

func (w *wordCount) awaitOpenTransaction() {
	w.t.Helper()
	w.await(func(ctx context.Context) error {
		w.feed()
		ends, endsErr := listed(w.admin.ListEndOffsets(ctx, countsTopic))
		stable, err := listed(w.admin.ListCommittedOffsets(ctx, countsTopic))
		if stable.sum() >= ends.sum() {
			return errors.Join(endsErr, err, errors.New("no transaction is open"))
		}
		return err
	})
}

func (w *wordCount) awaitAllCounted() {
	w.t.Helper()
	w.await(func(context.Context) error {
		if got := len(w.read(countsTopic, kgo.ReadCommitted())); got < w.total {
			return fmt.Errorf("%d of %d words are counted", got, w.total)
		}
		return nil
	})
}

// awaitCompaction needs every word to be counted: each then added one record
// to the changelog.
func (w *wordCount) awaitCompaction() {
	w.t.Helper()
	w.await(func(context.Context) error {
		if got := len(w.read(changelogTopic, kgo.ReadCommitted())); got >= w.total {
			return fmt.Errorf("the changelog holds %d records for %d words", got, w.total)
		}
		return nil
	})
}

// awaitPurge checks DeleteRecords, whose failure Streams only logs.
func (w *wordCount) awaitPurge() {
	w.t.Helper()
	w.await(func(ctx context.Context) error {
		starts, err := listed(w.admin.ListStartOffsets(ctx, repartitionTopic))
		if starts.sum() == 0 {
			return errors.Join(err, errors.New("the repartition topic was never purged"))
		}
		return nil
	})
}

// checkCounts demands that each word's counts run 1, 2, 3 and on to its total.
func (w *wordCount) checkCounts(counts []*kgo.Record) {
	w.t.Helper()
	last := map[string]int{}
	for _, record := range counts {
		word := string(record.Key)
		last[word]++
		if string(record.Value) != strconv.Itoa(last[word]) {
			w.t.Fatalf("partition %d, offset %d: the count of %q is %s, want %d",
				record.Partition, record.Offset, word, record.Value, last[word])
		}
	}
	for word, want := range w.fed {
		if last[word] != want {
			w.t.Fatalf("%q was counted %d times, want %d", word, last[word], want)
		}
	}
	if len(counts) != w.total {
		w.t.Fatalf("%d words were counted, want %d", len(counts), w.total)
	}
}
