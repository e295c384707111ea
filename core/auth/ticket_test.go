package auth

import (
	"bytes"
	"encoding/base64"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

func TestATicketIsOneUsersAndEndsWithItsHourOrItsPassword(t *testing.T) {
	store, settings, now := newStore(t), config.Auth{Enabled: true}, time.Unix(1_800_000_000, 0)
	a := open(t, settings, store)
	for _, name := range []string{"alice", "alina"} {
		must(t, alter(a, upsert(t, name, Scram256, "first")))
	}
	issue := func(name string) string { return "Bearer " + a.Subject(name, netip.Addr{}).Ticket(now) }
	refused := func(what, header string, after time.Duration) {
		t.Helper()
		_, err := a.Redeem(header, netip.Addr{}, now.Add(after))
		wantError(t, what, err, ErrBadLogin)
	}
	ticket := issue("alice")
	subject, err := open(t, settings, store).Redeem(ticket, netip.Addr{}, now.Add(TicketLifetime-time.Second))
	must(t, err)
	equal(t, "the user at another broker", subject.Name(), "alice")
	_, err = byHeader(a, ticket)
	wantError(t, "a ticket as a login", err, ErrBadLogin)

	refused("an expired ticket", ticket, TicketLifetime)
	refused("a short ticket", TicketScheme+"AAAA", 0)
	refused("the ticket of a user without a password", issue("nobody"), 0)
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(ticket, TicketScheme))
	must(t, err)
	refused("a renamed ticket", TicketScheme+base64.RawURLEncoding.EncodeToString(bytes.Replace(raw, []byte("alice"), []byte("alina"), 1)), 0)
	must(t, alter(a, upsert(t, "alice", Scram256, "second")))
	refused("the ticket of an old password", ticket, 0)
}
