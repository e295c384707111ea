package auth

import (
	"context"
	"crypto/hmac"
	"runtime"
	"sync/atomic"
)

const (
	maxPasswordBytes = 4096
	maxWaitingHashes = 1024
)

// hashers keeps logins from taking more than half of the processors.
type hashers struct {
	slots   chan struct{}
	waiting atomic.Int32
}

func newHashers() *hashers {
	return &hashers{slots: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
}

func (h *hashers) acquire(ctx context.Context) error {
	defer h.waiting.Add(-1)
	if h.waiting.Add(1) > maxWaitingHashes {
		return ErrBusy
	}
	select {
	case h.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ErrBusy
	}
}

func (h *hashers) release() { <-h.slots }

// checkPassword checks a password that was sent as it is, against the user's strongest SCRAM credential.
func (a *Authority) checkPassword(ctx context.Context, name, password string) (login, error) {
	if password == "" || len(password) > maxPasswordBytes || len(name) > maxNameBytes {
		return login{}, errWrongPassword
	}
	key := a.logins.keyOf(sentByPassword, []byte(name+"\x00"+password))
	if known, ok := a.remembered(key); ok && known.name == name {
		return known, nil
	}
	if err := a.hashing.acquire(ctx); err != nil {
		return login{}, err
	}
	defer a.hashing.release()
	if known, ok := a.remembered(key); ok && known.name == name {
		return known, nil // a client's connections all come at once
	}
	u, stored := a.credentialsOf(name, 0)
	for _, spelling := range spellings(password) {
		if c, err := u[0].withPassword(spelling); err == nil && hmac.Equal(c.StoredKey, u[0].StoredKey) {
			accepted := login{name: name, entry: userEntries + name, stored: stored}
			a.logins.put(key, accepted)
			return accepted, nil
		}
	}
	return login{}, errWrongPassword
}
