package auth

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/config"
)

func TestPasswordsWorkWithEachMechanism(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	for _, name := range []string{"a,b=c é", "CN=ops"} {
		must(t, alter(a, upsert(t, name, Scram512, "secret")))
		must(t, alter(a, upsert(t, name, Scram256, "secret")))
	}
	for name, password := range map[string]string{"root": "root-secret", "a,b=c é": "secret", "CN=ops": "secret"} {
		for _, client := range passwordClients(name, password) {
			id, err := logIn(t, a, client)
			must(t, err)
			equal(t, client.Name(), *id, Identity{Name: name})
		}
		got, err := byHeader(a, basic(name, password))
		must(t, err)
		equal(t, "Basic", got, name)
	}
	for name, password := range map[string]string{"root": "secret", "CN=ops": "Secret", "nobody": "secret", Anonymous: "secret", "*": "secret"} {
		for _, client := range passwordClients(name, password) {
			_, err := logIn(t, a, client)
			wantError(t, name+" by "+client.Name(), err, errWrongPassword)
		}
	}
}

func TestOnlyKeysAreStored(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	// The example of RFC 7677.
	alt := Alteration{User: "user", Mechanism: Scram256, Iterations: 4096}
	var err error
	alt.Salt, err = base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	must(t, err)
	alt.SaltedPassword, err = pbkdf2.Key(sha256.New, "pencil", alt.Salt, 4096, sha256.Size)
	must(t, err)
	must(t, alter(a, alt))
	equal(t, "entries", maps.Collect(a.entries().Under("")), map[string]string{
		saltKeyEntry: a.saltKey,
		"auth/user/1/user": `[{"mechanism":1,"iterations":4096,"salt":"W22ZaJ0SNY7soEsUEjb6gQ==",` +
			`"stored_key":"WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=","server_key":"wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="}]`,
	})
}

// scramByHand is a SCRAM-SHA-256 client that prepares no password, as Java's does not.
type scramByHand struct {
	header, bare, password string
	final                  func(nonce string) string // without the proof
	between                func()
}

func (c scramByHand) logIn(t *testing.T, a *Authority) error {
	exchange := a.Begin(config.LoginScram256)
	challenge, _, err := exchange.Step(t.Context(), []byte(c.header+c.bare))
	if err != nil {
		return err
	}
	var nonce string
	var salt []byte
	var iterations int
	_, err = fmt.Sscanf(strings.ReplaceAll(string(challenge), ",", " "), "r=%s s=%s i=%d", &nonce, &salt, &iterations)
	must(t, err)
	salt, err = base64.StdEncoding.AppendDecode(nil, salt)
	must(t, err)
	salted, err := pbkdf2.Key(sha256.New, c.password, salt, iterations, sha256.Size)
	must(t, err)

	final, proof := c.final(nonce), Scram256.sign(salted, "Client Key")
	subtle.XORBytes(proof, proof, Scram256.sign(Scram256.digest(proof), c.bare+","+string(challenge)+","+final))
	c.between()
	_, _, err = exchange.Step(t.Context(), []byte(final+",p="+base64.StdEncoding.EncodeToString(proof)))
	return err
}

func TestScramDialects(t *testing.T) {
	const unprepared = "e\u0301\u00a0\u2168"
	a := open(t, config.Auth{Enabled: true, Superusers: []config.Superuser{{Name: "root", Password: unprepared}}}, newStore(t))
	must(t, alter(a, upsert(t, "alice", Scram256, "secret")))
	final := func(format string) func(string) string {
		return func(nonce string) string { return fmt.Sprintf(format, nonce) }
	}
	for what, test := range map[string]struct {
		edit func(*scramByHand)
		want error
	}{
		"Java":               {func(*scramByHand) {}, nil},
		"SASLprep":           {func(c *scramByHand) { c.password = "\u00e9 IX" }, nil},
		"old librdkafka":     {func(c *scramByHand) { c.final = final("c=biws,r=abc%s") }, nil},
		"extensions":         {func(c *scramByHand) { c.bare, c.final = c.bare+",x=1", final("c=biws,r=%s,y=2") }, nil},
		"its own authzid":    {func(c *scramByHand) { c.header, c.final = "y,a=root,", final("c=eSxhPXJvb3Qs,r=%s") }, nil},
		"another's authzid":  {func(c *scramByHand) { c.header = "n,a=alice," }, errOtherUser},
		"another nonce":      {func(c *scramByHand) { c.final = final("c=biws,r=x%s") }, ErrBadLogin},
		"another header":     {func(c *scramByHand) { c.header = "y,," }, errMalformedScram},
		"channel binding":    {func(c *scramByHand) { c.header = "p=tls-unique,," }, errMalformedScram},
		"a needed extension": {func(c *scramByHand) { c.bare = "m=x," + c.bare }, errMalformedScram},
		"a bad escape":       {func(c *scramByHand) { c.bare = "n=ro=ot,r=abc" }, errMalformedScram},
		"a delegation token": {func(c *scramByHand) { c.bare += ",tokenauth=true" }, ErrBadLogin},
		"deleted in between": {func(c *scramByHand) {
			c.bare, c.password = "n=alice,r=abc", "secret"
			c.between = func() { must(t, alter(a, Alteration{User: "alice", Mechanism: Scram256, Delete: true})) }
		}, errWrongPassword},
	} {
		client := scramByHand{header: "n,,", bare: "n=root,r=abc", password: unprepared, final: final("c=biws,r=%s"), between: func() {}}
		test.edit(&client)
		wantError(t, what, client.logIn(t, a), test.want)
	}
	for _, client := range passwordClients("root", unprepared) {
		_, err := logIn(t, a, client)
		wantError(t, "franz-go's "+client.Name(), err, nil)
	}
}

func TestUnknownUsersLookLikeKnownOnes(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	must(t, alter(a, upsert(t, "alice", Scram256, "secret")))
	restarted := open(t, withRoot, a.store)
	told := func(a *Authority, name string) (salt, iterations string) {
		challenge, _, err := a.Begin(config.LoginScram256).Step(t.Context(), []byte("n,,n="+name+",r=abc"))
		must(t, err)
		fields := strings.Split(string(challenge), ",")
		return fields[1], fields[2]
	}
	shapeOf := func(name string) string {
		salt, iterations := told(a, name)
		again, _ := told(restarted, name)
		equal(t, "the salt of "+name, again, salt)
		return fmt.Sprint(len(salt), iterations)
	}
	shapes := map[string]bool{}
	for i := range 100 {
		shapes[shapeOf(fmt.Sprint("nobody-", i))] = true
	}
	equal(t, "shapes", shapes, map[string]bool{shapeOf("root"): true, shapeOf("alice"): true})
}

func TestRememberedPasswordIsNotHashedAndEndsWithItsCredential(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	must(t, alter(a, upsert(t, "alice", Scram256, "old")))
	header := []byte(basic("alice", "old"))
	_, err := a.Login(t.Context(), header, nil, home)
	must(t, err)

	a.hashing.waiting.Store(maxWaitingHashes)
	equal(t, "allocations", testing.AllocsPerRun(100, func() { _, err = a.Login(t.Context(), header, nil, home) }) <= 1, true)
	wantError(t, "the same again", err, nil)
	for _, name := range []string{"alice", "nobody"} {
		_, err = byHeader(a, basic(name, "guess"))
		wantError(t, name+", who needs a hash", err, ErrBusy)
	}
	a.hashing.waiting.Store(0)

	must(t, alter(a, upsert(t, "alice", Scram256, "new")))
	_, err = byHeader(a, basic("alice", "old"))
	wantError(t, "the old password", err, errWrongPassword)
	_, err = byHeader(a, basic("alice", "new"))
	must(t, err)
	must(t, alter(a, Alteration{User: "alice", Mechanism: Scram256, Delete: true}))
	_, err = byHeader(a, basic("alice", "new"))
	wantError(t, "a deleted user", err, errWrongPassword)
}

func TestHashesWaitForASlotAndTheCacheIsBounded(t *testing.T) {
	a := open(t, withRoot, nil)
	for range cap(a.hashing.slots) {
		must(t, a.hashing.acquire(t.Context()))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := a.checkPassword(ctx, "root", "root-secret")
	wantError(t, "without a slot", err, ErrBusy)

	for i := range maxRememberedLogins + 10 {
		a.logins.put(a.logins.keyOf(sentByHeader, fmt.Append(nil, i)), login{})
	}
	equal(t, "remembered", len(a.logins.logins), maxRememberedLogins)
}

func TestMalformedLoginsAreRefused(t *testing.T) {
	a := open(t, withRoot, nil)
	for _, message := range []string{"", "root\x00root-secret", "\x00root\x00", "alice\x00root\x00root-secret", "\x00root\x00root-secret\x00"} {
		exchange := a.Begin(config.LoginPlain)
		_, _, err := exchange.Step(t.Context(), []byte(message))
		wantError(t, message, err, ErrBadLogin)
		_, _, err = exchange.Step(t.Context(), []byte("\x00root\x00root-secret"))
		wantError(t, "a second try", err, errExchangeOver)
	}
	for header, want := range map[string]error{
		"": ErrNoLogin, "Basic": ErrBadLogin, "Basic !": ErrBadLogin, "Digest x": ErrBadLogin, "Bearer a.b.c": ErrBadLogin,
		basic("CN=ops", ""): ErrBadLogin, basic("CN=ops", "x"): ErrBadLogin,
	} {
		_, err := byHeader(a, header)
		wantError(t, header, err, want)
	}
}

func TestSessionEndsWithItsLifetime(t *testing.T) {
	cfg, before := withRoot, time.Now()
	cfg.SessionLifetime = time.Hour
	id, err := logIn(t, open(t, cfg, nil), passwordClients("root", "root-secret")[0])
	must(t, err)
	if began := id.Expires.Add(-time.Hour); began.Before(before) || began.After(time.Now()) {
		t.Errorf("a session from %v ends at %v", before, id.Expires)
	}
}

func TestUnusableUsersAreRefused(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	for _, name := range []string{"", Anonymous, "*", "root", "a\nb", "\xff", strings.Repeat("n", maxNameBytes+1)} {
		wantError(t, name, alter(a, upsert(t, name, Scram256, "secret")), kerr.UnacceptableCredential)
	}
	short := upsert(t, "alice", Scram256, "secret")
	short.Mechanism = Scram512
	wantError(t, "a short salted password", alter(a, short), kerr.UnacceptableCredential)
	equal(t, "users", a.Users(), nil)

	full := new(memoryStore)
	for i := range maxUsers {
		full.entries = full.entries.With(fmt.Sprint(userEntries, i), "[]")
	}
	a = open(t, config.Auth{}, full)
	equal(t, "in a full cluster", a.AlterUsers([]Alteration{upsert(t, "0", Scram256, "secret"), upsert(t, "new", Scram256, "secret")}),
		map[string]error{"0": nil, "new": errTooManyUsers})
}

func TestUnreadableUserCannotLogInButCanBeDeleted(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	must(t, alter(a, upsert(t, "alice", Scram256, "secret")))
	storeEntry(t, a, userEntries+"alice", strings.Replace(a.entries().Get(userEntries+"alice"), "server_key", "lost", 1))
	for _, client := range passwordClients("alice", "secret") {
		_, err := logIn(t, a, client)
		wantError(t, client.Name(), err, errWrongPassword)
	}
	_, err := a.Credentials("alice")
	wantError(t, "describing", err, kerr.ResourceNotFound)
	must(t, alter(a, Alteration{User: "alice", Mechanism: Scram512, Delete: true}))
	equal(t, "users", a.Users(), nil)
}
