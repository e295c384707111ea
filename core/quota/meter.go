package quota

import (
	"hash/maphash"
	"maps"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// burst is how much of its quota a client that has been quiet may use at once.
	burst = time.Second
	// maxPause stays below clients' request timeouts. What a pause leaves unpaid is still owed.
	maxPause = 11 * time.Second
	// maxDebt keeps the sums far from overflow.
	maxDebt = 24 * time.Hour

	// A Meter looks its buckets up again after this long, so one that has been unused for longer can be forgotten.
	meterLife  = 10 * time.Second
	maxBuckets = 100_000
)

// Meter charges one connection's requests. The zero Meter has no quotas.
type Meter struct {
	produced, consumed, time gauge

	rules          *Rules
	user, clientID string
	expires        time.Time
}

// gauge has no bucket if there is no quota.
type gauge struct {
	perSecond float64
	bucket    *bucket
}

// bucket is shared by the connections of one entity. It holds the time, in Unix nanoseconds, by which their quota will
// have paid for all that they have used.
type bucket struct{ paidAt atomic.Int64 }

// Refresh makes m the meter of this client. It keeps neither string. Without quotas it costs one load.
func (q *Quotas) Refresh(m *Meter, user, clientID string, now time.Time) {
	rules := q.rules.Load()
	if rules == m.rules && (len(*rules) == 0 || user == m.user && clientID == m.clientID && now.Before(m.expires)) {
		return
	}
	*m = Meter{rules: rules, user: strings.Clone(user), clientID: strings.Clone(clientID), expires: now.Add(meterLife)}
	m.produced, m.consumed, m.time = q.gauge(m, Produced, now), q.gauge(m, Consumed, now), q.gauge(m, Time, now)
	m.time.perSecond *= float64(time.Second) / 100
}

func (q *Quotas) gauge(m *Meter, kind Kind, now time.Time) gauge {
	entity, rate := m.rules.find(kind, m.user, m.clientID)
	if rate == 0 {
		return gauge{}
	}
	// A new rate starts with a new bucket, so raising a quota forgives what was owed under the old one.
	key := bucketKey{kind: kind, rate: rate}
	if entity.User.Present() {
		key.user = maphash.String(nameSeed, m.user)
	}
	if entity.ClientID.Present() {
		key.clientID = maphash.String(nameSeed, m.clientID)
	}
	return gauge{perSecond: rate, bucket: q.buckets.get(key, now)}
}

// Produce charges for a request of this size, and returns how long the client must pause.
func (m *Meter) Produce(bytes int, now time.Time) time.Duration {
	return m.produced.charge(int64(bytes), now)
}

// Consume is Produce for fetched records.
func (m *Meter) Consume(bytes int, now time.Time) time.Duration {
	return m.consumed.charge(int64(bytes), now)
}

// Spend is Produce for a shard's time.
func (m *Meter) Spend(spent time.Duration, now time.Time) time.Duration {
	return m.time.charge(int64(spent), now)
}

// Overdrawn returns how long to put off a request of this kind, if the client owes more than one pause pays for. Without
// that wait, each further connection would get one more request in for each pause.
func (m *Meter) Overdrawn(kind Kind, now time.Time) time.Duration {
	bytes := m.produced
	if kind == Consumed {
		bytes = m.consumed
	}
	if bytes.charge(0, now) == maxPause || m.time.charge(0, now) == maxPause {
		return maxPause
	}
	return 0
}

// Timed reports whether Spend counts.
func (m *Meter) Timed() bool { return m.time.bucket != nil }

// MaxFetchBytes is the most that one answer should carry, so that a throttled consumer gets a steady flow.
func (m *Meter) MaxFetchBytes() int {
	if m.consumed.bucket == nil {
		return math.MaxInt32
	}
	return int(min(m.consumed.perSecond*burst.Seconds(), math.MaxInt32))
}

func (g gauge) charge(amount int64, now time.Time) time.Duration {
	if g.bucket == nil {
		return 0
	}
	cost := int64(min(float64(amount)/g.perSecond*float64(time.Second), float64(maxDebt)))
	for at := now.UnixNano(); ; {
		before := g.bucket.paidAt.Load()
		after := min(max(before, at)+cost, at+int64(maxDebt))
		if g.bucket.paidAt.CompareAndSwap(before, after) {
			return min(max(time.Duration(after-at)-burst, 0), maxPause)
		}
	}
}

var nameSeed = maphash.MakeSeed()

// bucketKey has hashes, since clients choose their ids and may make them long.
type bucketKey struct {
	kind           Kind
	rate           float64
	user, clientID uint64
}

type buckets struct {
	mu      sync.Mutex // held for one lookup, and now and then a sweep
	byKey   map[bucketKey]*bucket
	sweptAt time.Time
}

func (b *buckets) get(key bucketKey, now time.Time) *bucket {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.sweptAt) > meterLife {
		unusedBefore := now.Add(-2 * meterLife).UnixNano()
		maps.DeleteFunc(b.byKey, func(_ bucketKey, used *bucket) bool { return used.paidAt.Load() < unusedBefore })
		b.sweptAt = now
	}
	if b.byKey[key] == nil && len(b.byKey) >= maxBuckets {
		key.user, key.clientID = 0, 0 // newcomers share one quota
	}
	found := b.byKey[key]
	if found == nil {
		if b.byKey == nil {
			b.byKey = map[bucketKey]*bucket{}
		}
		found = new(bucket)
		b.byKey[key] = found
	}
	gauge{perSecond: 1, bucket: found}.charge(0, now) // marks it as used
	return found
}
