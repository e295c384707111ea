// Package limit counts state that several shards hold under one bound, and tells the operator when a bound is met.
// It decides nothing: the owner of the state asks before it grows, and chooses what to refuse.
package limit

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/metrics"
)

const alarmInterval = 10 * time.Second

// Alarm logs that a limit has been met, at most once in alarmInterval. Any goroutine may use it.
type Alarm struct {
	key       string
	logger    *slog.Logger
	sometimes rate.Sometimes
	raised    atomic.Uint64
}

// NewAlarm returns the Alarm of the limit that key sets.
func NewAlarm(key string, logger *slog.Logger) *Alarm {
	return &Alarm{key: key, logger: logger, sometimes: rate.Sometimes{Interval: alarmInterval}}
}

// Raise says what the limit has caused, and to what.
func (a *Alarm) Raise(effect, subject string) {
	a.raised.Add(1)
	a.sometimes.Do(func() { a.logger.Warn("a limit is reached", "limit", a.key, "effect", effect, "for", subject) })
}

// Raised counts the calls of Raise.
func (a *Alarm) Raised() uint64 { return a.raised.Load() }

// Pool is a quantity that Accounts share. Those that ask at the same moment can pass it by what each asks for.
type Pool struct {
	size  int64
	used  atomic.Int64
	alarm *Alarm
	full  error
}

// NewPool returns a Pool of size units, such as "groups", which the setting key decides.
func NewPool(size int64, units, key string, logger *slog.Logger) *Pool {
	return &Pool{
		size: size, alarm: NewAlarm(key, logger),
		full: errcode.Newf(kerr.PolicyViolation, "The broker has room for %d %s, under %s.", size, units, key),
	}
}

// Collectors shows the Pool as the limit of that name.
func (p *Pool) Collectors(name string) []prometheus.Collector {
	return []prometheus.Collector{metrics.Usage(name, p.used.Load, p.size), metrics.Hits(name, p.alarm.Raised)}
}

// Account is one thread's part of a Pool. It counts there only from Open to Close, so an owner that is dropped while it
// loads leaves nothing behind. The zero value is not open, and has room for anything.
type Account struct {
	pool *Pool
	held int64
}

// Open adds what the Account holds to pool, whether or not that fits. A nil pool has no bound.
func (a *Account) Open(pool *Pool) {
	if a.pool = pool; pool != nil {
		pool.used.Add(a.held)
	}
}

// Close gives back what the Account holds.
func (a *Account) Close() {
	if a.pool != nil {
		a.pool.used.Add(-a.held)
		a.pool = nil
	}
}

// Fits reports whether the Pool has room for so much more.
func (a *Account) Fits(more int) bool {
	return a.pool == nil || a.pool.used.Load()+int64(more) <= a.pool.size
}

// Add counts a change, whether or not it Fits.
func (a *Account) Add(change int) {
	if a.held += int64(change); a.pool != nil && change != 0 {
		a.pool.used.Add(int64(change))
	}
}

// Report logs something other than a refusal that the lack of room has caused. Like Refuse, it follows a Fits that was false.
func (a *Account) Report(effect, subject string) { a.pool.alarm.Raise(effect, subject) }

// Refuse logs that subject did not fit, and returns the client's error: POLICY_VIOLATION, which clients do not hide behind retries.
func (a *Account) Refuse(subject string) error {
	a.Report(a.pool.full.Error(), subject)
	return a.pool.full
}
