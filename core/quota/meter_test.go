package quota

import (
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

func inForce(rules Rules) *Quotas {
	q := new(Quotas)
	q.rules.Store(&rules)
	return q
}

func (q *Quotas) meter(user, clientID string, now time.Time) *Meter {
	m := new(Meter)
	q.Refresh(m, user, clientID, now)
	return m
}

func TestTheBestFitWinsInKafkasOrder(t *testing.T) {
	alice, app, anyone := Part{Name: "alice"}, Part{Name: "app"}, Part{Default: true}
	order := []Entity{{alice, app}, {alice, anyone}, {alice, Part{}}, {anyone, app}, {anyone, anyone}, {anyone, Part{}}, {Part{}, app}, {Part{}, anyone}}
	rules := Rules{}
	for _, entity := range order {
		rules[entity] = Rates{Produced: 1}
	}
	for _, want := range order {
		if got, _ := rules.find(Produced, "alice", "app"); got != want {
			t.Errorf("found %+v, want %+v", got, want)
		}
		rules[want] = Rates{Consumed: 1}
	}
}

func TestClientsShareWhatTheirEntityNames(t *testing.T) {
	q := inForce(Rules{{User: Part{Default: true}}: {Produced: 1000}})
	for _, step := range []struct {
		user, clientID string
		after, pause   time.Duration
	}{
		{"alice", "one", 0, 0}, // the burst
		{"alice", "two", 0, time.Second},
		{"bob", "one", 0, 0},
		{"alice", "three", 500 * time.Millisecond, 1500 * time.Millisecond},
		{"alice", "one", time.Hour, 0},
	} {
		now := epoch.Add(step.after)
		if got := q.meter(step.user, step.clientID, now).Produce(1000, now); got != step.pause {
			t.Errorf("%+v: the pause is %v", step, got)
		}
	}
	if len(q.buckets.byKey) != 1 {
		t.Errorf("%d buckets are kept after an hour, want only the one in use", len(q.buckets.byKey))
	}
}

func TestALongPauseIsCutButStillOwed(t *testing.T) {
	q := inForce(Rules{{ClientID: Part{Name: "app"}}: {Consumed: 10}})
	if got := q.meter("", "app", epoch).Consume(600, epoch); got != maxPause {
		t.Errorf("the pause is %v", got)
	}
	later := epoch.Add(55 * time.Second)
	if got := q.meter("", "app", later).Consume(0, later); got != 4*time.Second {
		t.Errorf("after 55 of 60 seconds the pause is %v", got)
	}
}

func TestManyConnectionsGetNoMoreThanOne(t *testing.T) {
	const rate, seconds = 1000, 1000
	q, sent := inForce(Rules{{User: Part{Default: true}}: {Produced: rate}}), 0
	var mutedUntil [100]time.Time
	for second := range seconds {
		now := epoch.Add(time.Duration(second) * time.Second)
		for i := range mutedUntil {
			if now.Before(mutedUntil[i]) {
				continue
			}
			m := q.meter("alice", "app", now)
			pause := m.Overdrawn(Produced, now)
			if pause == 0 {
				pause, sent = m.Produce(rate, now), sent+rate
			}
			mutedUntil[i] = now.Add(pause)
		}
	}
	if sent < rate*seconds || sent > rate*(seconds+13) {
		t.Errorf("they sent %d bytes, want %d and at most one pause's worth more", sent, rate*seconds)
	}
}
