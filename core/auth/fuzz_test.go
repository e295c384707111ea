package auth

import (
	"crypto/x509/pkix"
	"errors"
	"testing"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

// FuzzLogin checks that nothing logs in without a secret, and that each refusal is a known one.
func FuzzLogin(f *testing.F) {
	f.Add(uint8(0), "\x00root\x00guess", "")
	f.Add(uint8(1), "n,a=r=2Ct,n=r=2Ct,r=abc,x=1", "c=bixhPXI9MkN0LA==,r=abc,p=AAAA")
	f.Add(uint8(2), "n,,n=root,r=abc", "c=biws,r=abc,p=AAAA")
	f.Add(uint8(3), "n,,\x01auth=Bearer "+signed(f, edKey("other"), nil)+"\x01\x01", "\x01")
	f.Add(uint8(4), basic("root", "guess"), "Bearer a.b.c")
	p := newProvider(f, edKey("1"))
	mechanisms := []config.Login{config.LoginPlain, config.LoginScram256, config.LoginScram512, config.LoginOAuth, config.LoginAnonymous}
	f.Fuzz(func(t *testing.T, mechanism uint8, first, second string) {
		exchange := p.Begin(mechanisms[int(mechanism)%len(mechanisms)])
		for _, message := range []string{first, second} {
			if _, id, err := exchange.Step(t.Context(), []byte(message)); id != nil || err != nil && !errors.Is(err, ErrBadLogin) {
				t.Fatalf("got %v, %v", id, err)
			}
			if name, err := byHeader(p.Authority, message); name != "" || !errors.Is(err, ErrBadLogin) && !errors.Is(err, ErrNoLogin) {
				t.Fatalf("as a header: got %q, %v", name, err)
			}
		}
	})
}

// FuzzStoredText checks that whatever is read as an ACL or a user can be written and read again.
func FuzzStoredText(f *testing.F) {
	_, acl := mayRead("alice", "orders").entry()
	f.Add([]byte(acl))
	f.Add([]byte(user{usualCredential(Scram256).withSaltedPassword(nil)}.value()))
	f.Add(certified(f, pkix.Name{CommonName: " a,b ", SerialNumber: "7"}.ToRDNSequence()).VerifiedChains[0][0].RawSubject)
	f.Fuzz(func(t *testing.T, text []byte) {
		if acl := readACL(aclEntryName(text), string(text)); acl != nil {
			equal(t, "ACL", readACL(acl.entry()), acl)
			new(rules).following(meta.Entries{}.With(acl.entry()))
		}
		if u := readUser(string(text)); len(u) > 0 {
			equal(t, "user", readUser(u.value()), u)
		}
		distinguishedName(text)
	})
}
