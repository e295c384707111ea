// Package quota keeps Kafka's client quotas in the metadata, and meters clients against them.
//
// Shards may call Quotas.Refresh and use a Meter. Alter waits for the metadata store, so it is for other goroutines. The
// package says how long a client must pause; it never makes anyone wait.
package quota

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

const (
	// An entry is named by this and its Entity as JSON, and holds its Rates as JSON.
	entryPrefix = "quota/v1/"
	maxEntities = 100_000
)

// Quotas holds the rules, and what clients have used.
type Quotas struct {
	store  meta.Store
	logger *slog.Logger

	following sync.Mutex
	followed  meta.Entries
	stored    map[string]storedQuota // by the entry's name

	rules   atomic.Pointer[Rules]
	buckets buckets
}

// storedQuota is an entry, and what it says.
type storedQuota struct {
	value  string
	entity Entity
	rates  Rates // nil if the entry cannot be read
}

// Rules are the rates of each entity that has any. They never change.
type Rules map[Entity]Rates

// New reads the store's quotas. Call Follow after each change that another broker makes.
func New(store meta.Store, logger *slog.Logger) *Quotas {
	q := &Quotas{store: store, logger: logger}
	q.rules.Store(new(Rules))
	q.Follow()
	return q
}

// Rules returns those in force.
func (q *Quotas) Rules() Rules { return *q.rules.Load() }

// Follow puts the store's newest rules in force. It parses only the quotas that have changed, and if none has, it
// keeps the Rules, and with them every Meter.
func (q *Quotas) Follow() {
	q.following.Lock()
	defer q.following.Unlock()
	entries := q.store.Snapshot().Entries
	if entries == q.followed {
		return
	}
	stored, changed := make(map[string]storedQuota, len(q.stored)), false
	for name, value := range entries.Under(entryPrefix) {
		if stored[name] = q.stored[name]; stored[name].value != value {
			stored[name], changed = q.read(name, value), true
		}
	}
	if changed || len(stored) != len(q.stored) {
		rules := make(Rules, len(stored))
		for _, s := range stored {
			if s.rates != nil {
				rules[s.entity] = s.rates
			}
		}
		q.rules.Store(&rules)
	}
	q.followed, q.stored = entries, stored
}

func (q *Quotas) read(name, value string) storedQuota {
	s := storedQuota{value: value}
	if json.Unmarshal([]byte(name[len(entryPrefix):]), &s.entity) != nil || json.Unmarshal([]byte(value), &s.rates) != nil {
		q.logger.Error("a stored quota cannot be read, and is not enforced", "entry", name)
		s.rates = nil
	}
	return s
}

// Edit sets the rates that it names, and removes those that are zero.
type Edit map[Kind]float64

// Alter stores the edits in one change. They are in force here when it returns.
func (q *Quotas) Alter(ctx context.Context, edits map[Entity]Edit) error {
	_, err := q.store.Update(ctx, func(s *meta.Snapshot) (meta.Change, error) {
		entities, entries := 0, map[string]string{}
		for range s.Entries.Under(entryPrefix) {
			entities++
		}
		for entity, edit := range edits {
			name, rates := entryPrefix+encode(entity), Rates{}
			if value := s.Entries.Get(name); value != "" {
				maps.Copy(rates, q.read(name, value).rates)
				entities--
			}
			maps.Copy(rates, edit)
			maps.DeleteFunc(rates, func(_ Kind, rate float64) bool { return rate == 0 })
			if entries[name] = ""; len(rates) > 0 {
				entries[name] = encode(rates)
				entities++
			}
		}
		if entities > maxEntities {
			return meta.Change{}, errcode.Newf(kerr.PolicyViolation, "at most %d entities may have quotas", maxEntities)
		}
		return meta.Change{Entries: entries}, nil
	})
	q.Follow()
	return err
}

func encode[T Entity | Rates](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("quota: an unchecked value cannot be stored: %v", err))
	}
	return string(text)
}
