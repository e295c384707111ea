// Package events makes the JSON records of the workloads in which the content
// matters. They are a shop's page views: fixed field names, a few common
// values, and identifiers and numbers that no codec can shrink.
package events

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/uuid"
)

// Count is how many events there are. It is far more than a codec's window or
// a processor's branch predictor can remember.
const Count = 1 << 14

// Schema is the events' JSON Schema.
//
//go:embed schema.json
var Schema string

const layout = `{"event_id":"%s","type":"%s","time":"%s","session":"%016x",` +
	`"user":{"id":%d,"country":"%s","signed_in":%t},"client":{"address":"10.%d.%d.%d","agent":"%s"},` +
	`"page":{"path":"/%s/%d","referrer":"%s","load_ms":%d},"cart":[%s]}`

var (
	kinds     = []string{"page_view", "search", "add_to_cart", "remove_from_cart", "checkout", "purchase"}
	countries = []string{"US", "DE", "GB", "IN", "BR", "FR", "JP", "CA", "NG", "AU"}
	sections  = []string{"books", "electronics", "garden", "clothing/shoes", "kitchen", "toys", "sports/cycling"}
	referrers = []string{"", "https://search.example/", "https://social.example/feed", "https://mail.example/inbox"}
	agents    = []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
		"Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
		"Shop/7.12.3 (Android 15; Pixel 9) okhttp/4.12.0",
	}
)

var all = sync.OnceValue(func() [][]byte {
	random := rand.New(rand.NewPCG(1, 0))
	at := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	events := make([][]byte, Count)
	for i := range events {
		at = at.Add(time.Duration(random.IntN(2000)) * time.Microsecond)
		events[i] = newEvent(random, at)
	}
	return events
})

// All returns the events, which are the same in every process. Each is one
// line without its newline. The caller must not change them.
func All() [][]byte { return all() }

func newEvent(random *rand.Rand, at time.Time) []byte {
	// The earlier a choice is in its list, the more common it is.
	pick := func(choices []string) string { return choices[random.IntN(1+random.IntN(len(choices)))] }
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	var cart []byte
	for i := range random.IntN(4) {
		if i > 0 {
			cart = append(cart, ',')
		}
		cart = fmt.Appendf(cart, `{"sku":"SKU-%05d","quantity":%d,"price":%d.99}`, random.IntN(20_000), 1+random.IntN(3), random.IntN(200))
	}
	return fmt.Appendf(nil, layout, id, pick(kinds), at.Format(time.RFC3339Nano), random.Uint64(),
		random.IntN(5_000_000), pick(countries), random.IntN(3) > 0, random.IntN(256), random.IntN(256), random.IntN(256), pick(agents),
		pick(sections), random.IntN(20_000), pick(referrers), 40+random.IntN(900), cart)
}
