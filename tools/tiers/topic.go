package tiers

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
)

// Topic is a topic and all that was produced to it. Its methods fail the test, unless they return an error. One
// goroutine uses it at a time.
type Topic struct {
	Name string
	// ID is as in the store's keys.
	ID string

	id        [16]byte
	tb        testing.TB
	broker    *Broker
	random    *rand.Rand
	sent      [][]sent // by partition, in order of offset
	ends      []int64  // of the partitions, counting markers
	producers []*kgo.Client
	skew      time.Duration // from now to the earliest time that a record may get
	// transcoded says that the topic has been of a kind that leaves aborted records out.
	transcoded bool
}

// Kind returns the settings for a kind of archive. A table is named after its topic.
func Kind(kind config.ArchiveKind, topic string) []string {
	settings := []string{"bufstream.archive.kind=" + string(kind)}
	if kind == config.Iceberg {
		settings = append(settings, "bufstream.archive.iceberg.catalog=local", "bufstream.archive.iceberg.table=lake."+topic)
	}
	return settings
}

// Create makes a topic. Settings are name=value.
func (b *Broker) Create(tb testing.TB, name string, partitions int32, kind config.ArchiveKind, settings ...string) *Topic {
	tb.Helper()
	t := &Topic{
		Name: name, tb: tb, broker: b, sent: make([][]sent, partitions), ends: make([]int64, partitions),
		random: rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 0)), transcoded: kind != config.Flat, skew: -time.Hour,
	}
	created, err := b.Admin.CreateTopic(tb.Context(), partitions, 1, byName(append(Kind(kind, name), settings...)), name)
	t.Must(err)
	t.id, t.ID = created.ID, fmt.Sprintf("%x", created.ID[:])
	return t
}

func byName(settings []string) map[string]*string {
	named := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		named[name] = &value
	}
	return named
}

// Must fails the test on an error.
func (t *Topic) Must(err error) {
	t.tb.Helper()
	if err != nil {
		t.tb.Fatalf("topic %s: %v\nthe broker's log ends:\n%s", t.Name, err, t.broker.LogTail())
	}
}

// Await repeats check until it passes.
func (t *Topic) Await(check func() error) {
	t.tb.Helper()
	err := check()
	for deadline := time.Now().Add(Patience); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(pollInterval)
	}
	t.Must(err)
}

// Alter changes settings, which are name=value.
func (t *Topic) Alter(settings ...string) error {
	var changes []kadm.AlterConfig
	for name, value := range byName(settings) {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: value})
		t.transcoded = t.transcoded || name == "bufstream.archive.kind" && *value != string(config.Flat)
	}
	answers, err := t.broker.Admin.AlterTopicConfigs(t.tb.Context(), changes, t.Name)
	if err != nil || answers[0].Err == nil {
		return err
	}
	return fmt.Errorf("%w: %s", answers[0].Err, answers[0].ErrMessage)
}

// Flush completes the open archives.
func (t *Topic) Flush() error {
	_, err := t.broker.call(http.MethodPost, "/archive/flush/"+t.Name)
	return err
}

// Status is what the broker says of the topic's archives.
func (t *Topic) Status() archive.Status {
	t.tb.Helper()
	all, err := get[[]archive.Status](t.broker, "/archive/status")
	t.Must(err)
	i := slices.IndexFunc(all, func(s archive.Status) bool { return s.Topic == t.Name })
	if i < 0 {
		t.Must(errors.New("it has no status"))
	}
	return all[i]
}

// AwaitArchived waits until archives have every record, and nothing fails.
func (t *Topic) AwaitArchived() {
	t.tb.Helper()
	t.Await(func() error {
		if s := t.Status(); s.LagOffsets != 0 || s.LagBytes != 0 || s.UnexportedBytes != 0 || s.Error != "" {
			return fmt.Errorf("archives are behind: %+v", s)
		}
		return nil
	})
}

// AwaitPruned waits until the broker's disk has none of the records.
func (t *Topic) AwaitPruned() {
	t.tb.Helper()
	t.awaitOffsets(earliestLocal, t.ends)
}

func (t *Topic) awaitOffsets(query int64, want []int64) {
	t.tb.Helper()
	t.Await(func() error { return t.checkOffsets(query, want) })
}

func (t *Topic) checkOffsets(query int64, want []int64) error {
	got, err := t.offsets(query)
	if err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("ListOffsets %d gives %v, want %v; the status is %+v", query, got, want, t.Status())
	}
	return err
}
