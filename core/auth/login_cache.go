package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"
)

const maxRememberedLogins = 8192

// login is an accepted password or token, and what its acceptance rests on.
type login struct {
	name string

	entry, stored string // of a password: the user's entry, and its value then

	expires time.Time // of a token
	keys    *keySet   // of a token: those that it was checked against
}

// loginKey is a keyed digest of a secret. It never leaves the process.
type loginKey [sha256.Size]byte

// sentBy keeps the digests of different kinds of secret apart.
type sentBy byte

const (
	sentByPassword sentBy = iota
	sentByHeader
)

// loginCache spares a client that sends its secret with each request a hash or a signature check for each.
type loginCache struct {
	secret [32]byte
	mu     sync.RWMutex
	logins map[loginKey]login
}

func newLoginCache() *loginCache {
	c := &loginCache{logins: map[loginKey]login{}}
	rand.Read(c.secret[:])
	return c
}

func (c *loginCache) keyOf(kind sentBy, secret []byte) (key loginKey) {
	h := sha256.New()
	h.Write(c.secret[:])
	h.Write([]byte{byte(kind)})
	h.Write(secret)
	h.Sum(key[:0])
	return key
}

func (c *loginCache) put(key loginKey, l login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.logins) >= maxRememberedLogins {
		for victim := range c.logins { // a random one
			delete(c.logins, victim)
			break
		}
	}
	c.logins[key] = l
}

// remembered returns an earlier login if it would be accepted again.
func (a *Authority) remembered(key loginKey) (login, bool) {
	a.logins.mu.RLock()
	l, ok := a.logins.logins[key]
	a.logins.mu.RUnlock()
	switch {
	case !ok:
		return l, false
	case l.keys != nil:
		now := a.issuer.keys.now()
		return l, now.Before(l.expires) && l.keys == a.issuer.keys.current.Load() && now.Sub(l.keys.fetched) < keysFreshFor
	}
	return l, a.entries().Get(l.entry) == l.stored
}
