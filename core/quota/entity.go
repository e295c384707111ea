package quota

import (
	"math"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
)

// maxNameBytes keeps an entity within the name of a metadata entry.
const maxNameBytes = 400

// Kind is what a quota limits, by Kafka's name for it.
type Kind string

// The kinds.
const (
	Produced Kind = "producer_byte_rate"
	Consumed Kind = "consumer_byte_rate"
	// Time is the share of one shard's time, in per cent.
	Time Kind = "request_percentage"
)

// Rates are one entity's quotas.
type Rates map[Kind]float64

// Check refuses a kind that is not enforced.
func (k Kind) Check() error {
	if k != Produced && k != Consumed && k != Time {
		return errcode.Newf(kerr.InvalidRequest, "there is no quota %q; there are %s, %s and %s", k, Produced, Consumed, Time)
	}
	return nil
}

// CheckRate refuses what Kafka does: a rate that is not positive, or a fraction of a byte.
func (k Kind) CheckRate(rate float64) error {
	switch {
	case !(rate > 0) || rate > math.MaxInt64:
		return errcode.Newf(kerr.InvalidRequest, "%s must be above 0 and at most 2^63, not %v", k, rate)
	case k != Time && rate != math.Trunc(rate):
		return errcode.Newf(kerr.InvalidRequest, "%s must be a whole number, not %v", k, rate)
	}
	return nil
}

// Entity is whom a quota is for.
type Entity struct {
	User     Part `json:"user,omitzero"`
	ClientID Part `json:"client_id,omitzero"`
}

// Part is a user or a client id. The zero Part leaves that out of its Entity.
type Part struct {
	Name string `json:"name,omitempty"`
	// Default gives a quota of their own to each who has no better one.
	Default bool `json:"default,omitempty"`
}

// Present reports whether the part belongs to its entity.
func (p Part) Present() bool { return p != Part{} }

// Check refuses an entity that cannot be stored.
func (e Entity) Check() error {
	switch names := e.User.Name + e.ClientID.Name; {
	case e == Entity{}:
		return errcode.New(kerr.InvalidRequest, "a quota needs a user, a client id, or both")
	case !utf8.ValidString(e.User.Name) || !utf8.ValidString(e.ClientID.Name) || len(names) > maxNameBytes || len(encode(e)) > 2*maxNameBytes:
		return errcode.Newf(kerr.InvalidRequest, "a quota's user and client id must be text of at most %d bytes together", maxNameBytes)
	}
	return nil
}

// find returns the quota of one kind that fits a client best, in Kafka's order, and the entity that has it.
func (r Rules) find(kind Kind, user, clientID string) (Entity, float64) {
	for _, u := range candidates(user) {
		for _, c := range candidates(clientID) {
			if rate := r[Entity{u, c}][kind]; rate > 0 {
				return Entity{u, c}, rate
			}
		}
	}
	return Entity{}, 0
}

func candidates(name string) []Part {
	if name == "" {
		return []Part{{Default: true}, {}}
	}
	return []Part{{Name: name}, {Default: true}, {}}
}
