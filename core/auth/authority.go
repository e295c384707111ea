// Package auth knows who a client is and what it may do: users, logins and Kafka's ACLs, the same for every listener.
//
// Any goroutine may ask a Subject, shards too. Logins and administration hash, fetch or write, so a shard must never
// call them. Users and ACLs are entries in the metadata, so every broker has the same. The package must never store or
// log a password, a salted password or a token, nor tell a client that has not logged in whether a user exists.
package auth

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

// The names of this package's entries. The 1 is the version of the layout.
const (
	anyACLEntries = "auth/acl/"
	aclEntries    = anyACLEntries + "1/" // and the digest of the value
	userEntries   = "auth/user/1/"       // and the name
	saltKeyEntry  = "auth/salt-key/1"
)

const writeTimeout = 30 * time.Second

// Authority knows the users and the rules. It is safe for concurrent use.
type Authority struct {
	enabled         bool
	sessionLifetime time.Duration
	store           meta.Store // nil in a gateway without a broker
	logger          *slog.Logger

	superusers map[string]user // with no credentials if the file gives no password
	saltKey    string
	hashing    *hashers
	logins     *loginCache
	issuer     *issuer // nil without auth.oauth

	compiling sync.Mutex
	rules     atomic.Pointer[rules]

	ctx    context.Context // ends with Close
	cancel context.CancelFunc
}

// New hashes the superusers' passwords and reads the stored rules. Without a store there are no other users, and no ACLs.
func New(cfg config.Auth, store meta.Store, logger *slog.Logger) (*Authority, error) {
	a := &Authority{
		enabled: cfg.Enabled, sessionLifetime: cfg.SessionLifetime, store: store, logger: logger,
		saltKey: rand.Text(), hashing: newHashers(), logins: newLoginCache(),
	}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.rules.Store(new(rules))
	if a.enabled {
		if err := a.enable(cfg); err != nil {
			a.cancel()
			return nil, err
		}
	}
	return a, nil
}

func (a *Authority) enable(cfg config.Auth) (err error) {
	if err := a.shareSaltKey(); err != nil {
		return fmt.Errorf("auth: %w", err)
	}
	a.superusers = make(map[string]user, len(cfg.Superusers))
	for _, s := range cfg.Superusers {
		if a.superusers[s.Name], err = a.superuser(s); err != nil {
			return fmt.Errorf("auth.superusers: %q: %w", s.Name, err)
		}
	}
	if cfg.OAuth.JWKSURL != "" {
		if a.issuer, err = newIssuer(a.ctx, cfg.OAuth, a.logger); err != nil {
			return fmt.Errorf("auth.oauth: %w", err)
		}
	}
	a.currentRules()
	return nil
}

// shareSaltKey adopts the cluster's key for made-up salts, or gives it this broker's. A salt that differed between
// brokers or runs would show that its user is not a stored one.
func (a *Authority) shareSaltKey() error {
	if a.store == nil {
		return nil
	}
	if a.entries().Get(saltKeyEntry) == "" {
		err := a.write(func(entries meta.Entries) map[string]string {
			if entries.Get(saltKeyEntry) != "" {
				return nil
			}
			return map[string]string{saltKeyEntry: a.saltKey}
		})
		if err != nil {
			return err
		}
	}
	a.saltKey = a.entries().Get(saltKeyEntry)
	return nil
}

// Enabled reports whether clients must log in and are held to the ACLs.
func (a *Authority) Enabled() bool { return a != nil && a.enabled }

// Follow puts changed ACLs in force. It reads the store's newest, so a late call cannot bring back older rules.
// The Authority's own writes are in force before they return.
func (a *Authority) Follow() {
	if a.Enabled() {
		a.currentRules()
	}
}

// Close ends the writes and the fetch of keys that are under way. Subjects stay valid.
func (a *Authority) Close() {
	a.cancel()
	if a.issuer != nil {
		a.issuer.keys.wait()
	}
}

func (a *Authority) entries() meta.Entries {
	if a.store == nil {
		return meta.Entries{}
	}
	return a.store.Snapshot().Entries
}

// currentRules returns the rules of the newest metadata, having put them in force.
func (a *Authority) currentRules() *rules {
	a.compiling.Lock()
	defer a.compiling.Unlock()
	old := a.rules.Load()
	next := old.following(a.entries())
	if len(next.unreadable) > 0 && len(old.unreadable) == 0 {
		a.logger.Error("an ACL cannot be read and may be a denial, so only superusers are served", "entry", next.unreadable[0])
	}
	a.rules.Store(next)
	return next
}

// write stores the entries that decide returns. decide may run more than once.
func (a *Authority) write(decide func(meta.Entries) map[string]string) error {
	ctx, cancel := context.WithTimeout(a.ctx, writeTimeout)
	defer cancel()
	_, err := a.store.Update(ctx, func(s *meta.Snapshot) (meta.Change, error) {
		return meta.Change{Entries: decide(s.Entries)}, nil
	})
	a.Follow() // a large change that failed may be stored in part
	return meta.ClientError(err, ctx.Err() != nil)
}
