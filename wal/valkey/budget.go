package valkey

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	budgetInterval    = 500 * time.Millisecond
	minBudgetInterval = 5 * time.Millisecond
	// passesPerBudget is how many passes run, at least, while a whole budget's worth is written.
	passesPerBudget = 32
	// crowdedFor is how long a request to seal is assumed to be under way.
	crowdedFor = 5 * time.Second
)

// budget keeps what the streams hold within max_bytes and within each node's memory. Against each of these limits:
//
//	above 3/4    the cache is dropped, oldest first
//	above 1/3    of bytes that nobody is exporting yet, the largest streams are asked to seal, down to 1/4
//	at the limit producers are refused
//
// So exports have two thirds of the limit to catch up in. A pass never waits for Valkey.
type budget struct {
	buffer *Buffer
	wake   signal

	limitBytes, topicCacheBytes int64

	// Shards count what they append. Between passes, these marks on that count stand in for the sums.
	chargedBytes, wakeAt, refuseAt atomic.Int64

	mu         sync.Mutex // guards the ledgers too
	releases   int64      // orders the cache by age
	allowances map[*node]allowance
}

// allowance is how much this broker may hold on a node that has a memory limit.
type allowance struct {
	status            *status // from which it was worked out
	limit, heldAtLook int64
}

// account is a stream as one pass sees it.
type account struct {
	*Stream
	end int64 // position
}

func (a account) heldBytes() int64       { return a.end - a.ledger.trimmed }
func (a account) keptBytes() int64       { return a.end - a.first.Load().position }
func (a account) cachedBytes() int64     { return a.ledger.released - a.first.Load().position }
func (a account) unreleasedBytes() int64 { return a.end - a.ledger.released }
func (a account) unsealedBytes() int64   { return a.end - max(a.ledger.released, a.ledger.crowded) }

func sum(accounts []account, of func(account) int64) (total int64) {
	for _, a := range accounts {
		total += of(a)
	}
	return total
}

func (g *budget) start(b *Buffer) {
	g.buffer, g.wake, g.allowances = b, newSignal(), map[*node]allowance{}
	settings := b.options.Config
	limit := min(settings.MaxBytes, math.MaxInt64/2) // leaves room for the marks
	g.limitBytes = limit
	g.topicCacheBytes = int64(min(float64(settings.MaxCachedClosedSegments)*float64(b.options.RotationBytes), float64(limit)))
	g.refuseAt.Store(limit)
	b.spawn(func() {
		for pause(b.ctx, budgetInterval, g.wake) {
			started := time.Now()
			crowded := g.pass(started)
			took := time.Since(started)
			tell(crowded, func(s *Stream) { s.observer.Crowded() })
			pause(b.ctx, min(max(minBudgetInterval, 20*took), budgetInterval/5), nil)
		}
	})
}

func (g *budget) charge(sizeBytes int64) {
	if g.chargedBytes.Add(sizeBytes) >= g.wakeAt.Load() {
		g.wake.raise()
	}
}

func (g *budget) spent() bool { return g.chargedBytes.Load() >= g.refuseAt.Load() }

// pass applies the limits, and returns the streams that are to seal.
func (g *budget) pass(now time.Time) (crowded []*Stream) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b, charged := g.buffer, g.chargedBytes.Load()
	all, byTopic, byNode := g.accounts(now)
	for _, accounts := range byTopic {
		dropCache(accounts, sum(accounts, account.cachedBytes)-g.topicCacheBytes)
	}
	limit := g.limitBytes
	crowded, smallest := enforce(all, limit, now), limit
	maps.DeleteFunc(g.allowances, func(n *node, _ allowance) bool { return byNode[n] == nil })
	for n, accounts := range byNode {
		nodeLimit, limited := g.limitOn(n, sum(accounts, account.heldBytes))
		if limited {
			crowded, smallest = append(crowded, enforce(accounts, nodeLimit, now)...), min(smallest, nodeLimit)
		}
		n.full.Store(limited && sum(accounts, account.keptBytes) >= nodeLimit)
	}
	for _, a := range all {
		g.tidy(a.Stream)
	}
	g.refuseAt.Store(charged + limit - sum(all, account.keptBytes))
	g.wakeAt.Store(charged + smallest/passesPerBudget)
	b.metrics.heldBytes.Store(sum(all, account.heldBytes))
	b.metrics.unreleasedBytes.Store(sum(all, account.unreleasedBytes))
	b.metrics.earlySeals.Add(int64(len(crowded)))
	return crowded
}

func (g *budget) accounts(now time.Time) (all []account, byTopic map[[16]byte][]account, byNode map[*node][]account) {
	byTopic, byNode = map[[16]byte][]account{}, map[*node][]account{}
	for s := range g.buffer.attached() {
		if !s.ledger.known && s.releasable() > s.ledger.located {
			// Of a stream just taken over, most may be cache. That is known in a moment.
			g.tidy(s)
			continue
		}
		if s.ledger.known = true; now.Sub(s.ledger.crowdedAt) > crowdedFor {
			s.ledger.crowded = 0
		}
		a := account{s, s.endPosition.Load()}
		all = append(all, a)
		if a.cachedBytes() > 0 {
			byTopic[s.id.Topic] = append(byTopic[s.id.Topic], a)
		}
		if n := g.buffer.routes.primary(s.keys.slot); n != nil {
			byNode[n] = append(byNode[n], a)
		}
	}
	return all, byTopic, byNode
}

// limitOn is what this broker holds on n, plus most of the room that is left there. Other brokers count on
// the same room, so each looks again whenever its own share has changed a little.
func (g *budget) limitOn(n *node, heldBytes int64) (limit int64, limited bool) {
	st := n.status.Load()
	if st == nil || st.maxBytes == 0 {
		return 0, false
	}
	a := g.allowances[n]
	if a.status != st {
		// The last twentieth is left for markers and offsets, and the allocator wastes up to a quarter.
		room := st.maxBytes - st.maxBytes/20 - st.usedBytes
		a = allowance{status: st, limit: heldBytes + min(room, room*3/4), heldAtLook: heldBytes}
	}
	if n.outOfMemory.Swap(false) {
		a.limit = min(a.limit, heldBytes)
	}
	if change := heldBytes - a.heldAtLook; max(change, -change) > st.maxBytes/passesPerBudget {
		n.look.raise()
	}
	g.allowances[n] = a
	return max(0, a.limit), true
}

func enforce(accounts []account, limit int64, now time.Time) (crowded []*Stream) {
	dropCache(accounts, sum(accounts, account.keptBytes)-limit/4*3)
	unsealed := sum(accounts, account.unsealedBytes)
	if unsealed <= limit/3 {
		return nil
	}
	slices.SortFunc(accounts, func(a, b account) int { return cmp.Compare(b.unsealedBytes(), a.unsealedBytes()) })
	for _, a := range accounts {
		if unsealed <= limit/4 {
			break
		}
		unsealed -= a.unsealedBytes()
		a.ledger.crowded, a.ledger.crowdedAt = a.end, now
		crowded = append(crowded, a.Stream)
	}
	return crowded
}

// dropCache gives up the oldest releases until excessBytes are gone, or the whole cache is.
func dropCache(accounts []account, excessBytes int64) {
	if excessBytes <= 0 {
		return
	}
	type candidate struct {
		*Stream
		age int64
	}
	var candidates []candidate
	for _, a := range accounts {
		for _, r := range a.ledger.cache {
			candidates = append(candidates, candidate{a.Stream, r.age})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.age, b.age) })
	for _, c := range candidates {
		if excessBytes -= c.dropOldest(); excessBytes <= 0 {
			return
		}
	}
}
