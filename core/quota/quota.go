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
	rules     atomic.Pointer[Rules]
	buckets   buckets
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

// Follow puts the store's newest rules in force.
func (q *Quotas) Follow() {
	q.following.Lock()
	defer q.following.Unlock()
	if entries := q.store.Snapshot().Entries; entries != q.followed {
		q.followed = entries
		q.rules.Store(new(q.read(entries)))
	}
}

func (q *Quotas) read(entries meta.Entries) Rules {
	rules := Rules{}
	for name, value := range entries.Under(entryPrefix) {
		var (
			entity Entity
			rates  Rates
		)
		if json.Unmarshal([]byte(name[len(entryPrefix):]), &entity) != nil || json.Unmarshal([]byte(value), &rates) != nil {
			q.logger.Error("a stored quota cannot be read, and is not enforced", "entry", name)
			continue
		}
		rules[entity] = rates
	}
	return rules
}

// Edit sets the rates that it names, and removes those that are zero.
type Edit map[Kind]float64

// Alter stores the edits in one change. They are in force here when it returns.
func (q *Quotas) Alter(ctx context.Context, edits map[Entity]Edit) error {
	_, err := q.store.Update(ctx, func(s *meta.Snapshot) (meta.Change, error) {
		rules, entries := q.read(s.Entries), map[string]string{}
		for entity, edit := range edits {
			rates := Rates{}
			maps.Copy(rates, rules[entity])
			maps.Copy(rates, edit)
			maps.DeleteFunc(rates, func(_ Kind, rate float64) bool { return rate == 0 })
			name := entryPrefix + encode(entity)
			if rules[entity], entries[name] = rates, encode(rates); len(rates) == 0 {
				delete(rules, entity)
				entries[name] = ""
			}
		}
		if len(rules) > maxEntities {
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
