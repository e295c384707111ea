package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// A ticket stands in for a password, with clients that insist on trading theirs for a bearer token. It is the prefix
// and, in Base64, a signature, the expiry in Unix seconds (8 bytes) and the user's name. The signature's key is made
// of the cluster's secret and the user's credential, so a ticket works at every broker, and ends with the password.
const (
	// TicketLifetime is how long a ticket lasts.
	TicketLifetime = time.Hour
	// TicketScheme starts an Authorization header that has a ticket.
	TicketScheme = "Bearer " + ticketPrefix

	ticketPrefix      = "penstock."
	ticketExpiryBytes = 8
)

var errBadTicket = refusal("the token has expired, or is not one that was given for the user's present password")

// Ticket returns one for a subject that has just logged in by a password or a ticket.
func (s Subject) Ticket(now time.Time) string {
	if !s.authority.Enabled() {
		return ticketPrefix
	}
	body := append(binary.BigEndian.AppendUint64(nil, uint64(now.Add(TicketLifetime).Unix())), s.name...)
	signature, _ := s.authority.signTicket(body)
	return ticketPrefix + base64.RawURLEncoding.EncodeToString(append(signature, body...))
}

// Redeem is Login for an Authorization header that starts with TicketScheme. Login itself takes no tickets.
func (a *Authority) Redeem(authorization string, host netip.Addr, now time.Time) (Subject, error) {
	if !a.Enabled() {
		return a.Subject(Anonymous, host), nil
	}
	ticket, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(authorization, TicketScheme))
	if err != nil || len(ticket) < sha256.Size+ticketExpiryBytes {
		return Subject{}, errBadTicket
	}
	shown, body := ticket[:sha256.Size], ticket[sha256.Size:]
	signature, hasPassword := a.signTicket(body)
	if !hmac.Equal(shown, signature) || !hasPassword || now.Unix() >= int64(binary.BigEndian.Uint64(body)) {
		return Subject{}, errBadTicket
	}
	return a.Subject(string(body[ticketExpiryBytes:]), host), nil
}

func (a *Authority) signTicket(body []byte) (signature []byte, hasPassword bool) {
	u, _ := a.credentialsOf(string(body[ticketExpiryBytes:]), 0)
	return Scram256.sign(slices.Concat([]byte(a.saltKey), u[0].ServerKey), "ticket:"+string(body)), u[0].ServerKey != nil
}
