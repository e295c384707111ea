package main

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/tools/servers"
)

const withRoot = "auth.enabled: true\nauth.superusers: [{name: root, password: hunter2}]\n"

func (s shell) as(user, password string) shell {
	return s.with(userVariable+"="+user, passwordVariable+"="+password)
}

func TestUsersAndTheirRights(t *testing.T) {
	t.Parallel()
	nobody := newShell(t, withRoot)
	root, alice := nobody.as("root", "hunter2"), nobody.as("alice", "open sesame")
	nobody.fails("topic list", "Log in with --user")
	nobody.fails("schema list", "Log in with --user")
	root.fails("user create alice", "the password is empty")
	root.piping("\ufeffold\r\n").ok("user create alice")
	nobody.as("alice", "old").ok("topic list --sasl-mechanism scram-sha-256")
	root.piping("other").fails("user create alice", "exists already")
	if screen := root.onTerminal("user set-password alice", "password: ", "open sesame\r", "again: ", "open sesame\r"); strings.Contains(screen, "sesame") {
		t.Errorf("the password was echoed: %q", screen)
	}
	root.ok("user list", "alice SCRAM-SHA-256, SCRAM-SHA-512")

	root.ok("topic create shop.orders -p 1")
	root.fails("acl grant alice --producer -t shop.*", "--prefix")
	root.fails("acl grant alice --producer -t a -g b", "group b")
	root.ok("acl grant alice --producer --consumer -t shop. -g shop. --prefix", "User:alice allow write topic shop. prefixed *")
	alice.piping("hello").ok("topic produce shop.orders")
	alice.prints("topic consume shop.orders -e -g shop.audit --sasl-mechanism plain", "hello\n")
	alice.fails("topic consume shop.orders -e -g other", "penstock acl grant")
	alice.ok("topic describe shop.orders", "may not see the settings")
	alice.fails("topic delete shop.orders --yes", "penstock acl grant")
	root.ok("acl deny alice --producer -t shop.orders")
	alice.piping("denied").fails("topic produce shop.orders", "0 were acknowledged")
	root.ok("acl list -t shop.orders", "allow read topic shop. prefixed", "deny write topic shop.orders literal")
	root.fails("acl revoke alice -t shop.orders --yes", "no ACL fits")
	root.fails("acl revoke alice", "--yes")
	root.ok("acl revoke alice --producer --yes", "Deleted 1 ACL.")
	alice.prints("topic consume shop.orders -e", "hello\n")
	root.ok("acl revoke alice --yes", "Deleted 2 ACLs.")
	root.ok("acl revoke alice --denials --yes", "Deleted 1 ACL.")
	root.prints("acl list --json", "[]\n")
	root.ok("user delete alice --yes")
	alice.fails("topic list", "wrong user name or password")
}

func TestQuotaCommands(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	sh.fails("quota set producer_byte_rate=1", "--for-user")
	sh.fails("quota set --for-each-user producer_byte_rate=1,5MB", "1.5MB")
	sh.ok("quota set --for-user alice producer_byte_rate=10MiB request_percentage=50")
	sh.ok("quota set --for-each-user --for-client " + hostileText + " consumer_byte_rate=2048")
	sh.ok("quota remove --for-user alice request_percentage")
	sh.ok("quota list", `each user with client-id "`+hostileShown+`" consumer_byte_rate=2.0 KiB/s`, "user \"alice\" producer_byte_rate=10 MiB/s\n")
	sh.ok("quota list --json", `"producer_byte_rate": 10485760`, `"user": null`)
	sh.ok("quota remove --for-user alice")
	sh.fails("quota remove --for-user alice", "there is no quota")
	sh.fails("acl list", "auth.enabled")
}

// issueToken returns a token for carol, and the configuration of a broker that accepts it.
func issueToken(sh shell) (token, configuration string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}}) // the login would fail
	}))
	sh.t.Cleanup(issuer.Close)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
	sh.must(err)
	token, err = jwt.Signed(signer).Claims(jwt.Claims{Issuer: "us", Audience: jwt.Audience{"broker"}, Subject: "carol", Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}).Serialize()
	sh.must(err)
	return token, fmt.Sprintf("auth.oauth: {jwks_url: %q, issuer: us, audience: broker}\n", issuer.URL)
}

func TestKafkaCommandsLogInOverTLS(t *testing.T) {
	t.Parallel()
	sh := shell{t: t}
	ca, err := servers.WriteCertificates(t.TempDir())
	sh.must(err)
	ops, err := ca.Issue(t.TempDir(), pkix.Name{CommonName: "ops"})
	sh.must(err)
	token, oauth := issueToken(sh)
	sh = newShell(t, withRoot+oauth+fmt.Sprintf("kafka.tls: {cert_file: %q, key_file: %q, client_ca_file: %q}\ntls: {cert_file: %[1]q, key_file: %[2]q}", ca.CertFile, ca.KeyFile, ca.CAFile))
	trusting := " --tls-ca " + ca.CAFile
	certified := trusting + " --tls-cert " + ops.CertFile + " --tls-key " + ops.KeyFile

	root := sh.as("root", "hunter2")
	root.fails("topic list", "Give --tls-ca")
	root.fails("topic list --tls=false", "If that listener uses TLS")
	root.ok("schema list" + trusting)
	root.ok("acl grant CN=ops --operation create -t by-certificate" + certified)
	root.ok("acl grant carol --operation create -t by-token" + certified)
	sh.ok("topic create by-certificate"+certified, "Created topic by-certificate.")
	sh.with(tokenVariable + "=" + token).ok("topic create by-token" + certified)
	sh.with(tokenVariable + "=" + token).ok("schema list" + trusting)
}

// Making the options dials nothing.
func TestAKafkaSecretLeavesTheMachineAsPlainTextOnlyOnRequest(t *testing.T) {
	t.Setenv(tokenVariable, "secret")
	for flags, allowed := range map[string]bool{
		"--kafka-addr broker.example:9092": false, "--kafka-addr localhost:9092,broker.example:9092": false, "--kafka-addr=": false,
		"--kafka-addr broker.example:9092 --tls": true, "--kafka-addr broker.example:9092 --tls=false": true, "--kafka-addr localhost:9092": true,
	} {
		cmd, as := new(cobra.Command), new(kafkaLogin)
		as.addFlags(cmd)
		shell{t: t}.must(cmd.ParseFlags(strings.Fields(flags)))
		if _, err := as.options(cmd, ""); (err == nil) != allowed {
			t.Errorf("%s: %v", flags, err)
		}
	}
}
