package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/json"
	"hash"
	"slices"

	"github.com/xdg-go/stringprep"
	"golang.org/x/text/secure/precis"
)

// Mechanism is a variant of SCRAM, by Kafka's code.
type Mechanism int8

// The mechanisms.
const (
	Scram256 Mechanism = 1
	Scram512 Mechanism = 2
)

const (
	// Kafka's bounds.
	minIterations = 4096
	maxIterations = 16384

	maxSaltBytes = 1024
	// Kafka's tools make salts of about this many of these digits.
	usualSaltBytes = 25
	saltDigits     = "0123456789abcdefghijklmnopqrstuvwxyz"
)

func (m Mechanism) known() bool { return m == Scram256 || m == Scram512 }

func (m Mechanism) newHash() hash.Hash {
	if m == Scram256 {
		return sha256.New()
	}
	return sha512.New()
}

func (m Mechanism) digest(data []byte) []byte {
	h := m.newHash()
	h.Write(data)
	return h.Sum(nil)
}

func (m Mechanism) sign(key []byte, text string) []byte {
	h := hmac.New(m.newHash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// credential is what RFC 5802 has a server keep. It can check a password or a proof, but cannot make one.
type credential struct {
	Mechanism  Mechanism `json:"mechanism"`
	Iterations int32     `json:"iterations"`
	Salt       []byte    `json:"salt"`
	StoredKey  []byte    `json:"stored_key"`
	ServerKey  []byte    `json:"server_key"`
}

func (c credential) withSaltedPassword(salted []byte) credential {
	c.StoredKey = c.Mechanism.digest(c.Mechanism.sign(salted, "Client Key"))
	c.ServerKey = c.Mechanism.sign(salted, "Server Key")
	return c
}

// withPassword takes milliseconds.
func (c credential) withPassword(password string) (credential, error) {
	salted, err := pbkdf2.Key(c.Mechanism.newHash, password, c.Salt, int(c.Iterations), c.Mechanism.newHash().Size())
	return c.withSaltedPassword(salted), err
}

// provenBy reports whether a client that made proof of transcript knows the password.
func (c credential) provenBy(proof []byte, transcript string) bool {
	clientKey := c.Mechanism.sign(c.StoredKey, transcript)
	if len(proof) != len(clientKey) {
		return false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	return hmac.Equal(c.Mechanism.digest(clientKey), c.StoredKey)
}

func (c credential) damaged() bool {
	size := c.Mechanism.newHash().Size()
	return !c.Mechanism.known() || c.Iterations < minIterations || c.Iterations > maxIterations ||
		len(c.Salt) == 0 || len(c.Salt) > maxSaltBytes || len(c.StoredKey) != size || len(c.ServerKey) != size
}

// user has credentials in the order of their mechanisms. A stored user has at most one for each; a superuser has one
// for each spelling of the password, all with the same salt.
type user []credential

// readUser returns no credentials for an entry that cannot be read, so that nobody logs in with it.
func readUser(value string) (u user) {
	if json.Unmarshal([]byte(value), &u) != nil || slices.ContainsFunc(u, credential.damaged) {
		return nil
	}
	return u
}

func (u user) value() string {
	if len(u) == 0 {
		return ""
	}
	text, _ := json.Marshal(u) // numbers and bytes cannot fail
	return string(text)
}

// only returns the credentials of one mechanism or, for mechanism zero, of the user's strongest.
func (u user) only(m Mechanism) user {
	if m == 0 && len(u) > 0 {
		m = u[len(u)-1].Mechanism
	}
	return slices.DeleteFunc(slices.Clone(u), func(c credential) bool { return c.Mechanism != m })
}

// spellings returns what clients hash when they are given a password. Java and librdkafka take it as it is; others
// prepare it by RFC 4013 or RFC 8265. For printable ASCII these are all the same.
func spellings(password string) []string {
	all := []string{password}
	for _, prepare := range []func(string) (string, error){stringprep.SASLprep.Prepare, precis.OpaqueString.String} {
		if prepared, err := prepare(password); err == nil && prepared != "" && !slices.Contains(all, prepared) {
			all = append(all, prepared)
		}
	}
	return all
}
