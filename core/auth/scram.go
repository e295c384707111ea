package auth

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

const maxScramMessageBytes = 4096

var errMalformedScram = refusal("malformed SCRAM message")

// scramLogin is the server's side of RFC 5802. It is not a library's, because those turn away the nonce of librdkafka
// before 2.6.1, and check a proof against one spelling of the password only.
type scramLogin struct {
	authority *Authority
	mechanism Mechanism

	name               string
	header             string // of the client's first message
	clientNonce, nonce string
	transcript         string // of the first round
}

func (s *scramLogin) first(_ context.Context, message string) (outcome, error) {
	actAs, bare, ok := cutGS2Header(message)
	fields := strings.Split(bare, ",")
	if !ok || len(fields) < 2 || len(message) > maxScramMessageBytes {
		return outcome{}, errMalformedScram
	}
	name, named := saslName(fields[0], "n=")
	clientNonce, ok := strings.CutPrefix(fields[1], "r=")
	switch {
	case !named || !ok || clientNonce == "":
		return outcome{}, errMalformedScram
	case actAs != "" && actAs != name:
		return outcome{}, errOtherUser
	case slices.Contains(fields[2:], "tokenauth=true"): // other extensions are ignored, as the RFC asks
		return outcome{}, refusal("delegation tokens are not supported")
	}
	u, _ := s.authority.credentialsOf(name, s.mechanism)
	s.name, s.header = strings.Clone(name), strings.TrimSuffix(message, bare)
	s.clientNonce, s.nonce = clientNonce, clientNonce+rand.Text()
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(u[0].Salt), u[0].Iterations)
	s.transcript = bare + "," + challenge
	return outcome{challenge: challenge, next: s.final}, nil
}

func (s *scramLogin) final(_ context.Context, message string) (outcome, error) {
	end := strings.LastIndex(message, ",p=")
	if end < 0 || len(message) > 3*maxScramMessageBytes {
		return outcome{}, errMalformedScram
	}
	fields := strings.Split(message[:end], ",")
	proof, err := base64.StdEncoding.DecodeString(message[end+len(",p="):])
	if err != nil || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(s.header)) {
		return outcome{}, errMalformedScram
	}
	// Old librdkafka puts its own nonce in front of the one that it was sent.
	if fields[1] != "r="+s.nonce && fields[1] != "r="+s.clientNonce+s.nonce {
		return outcome{}, refusal("the SCRAM nonce is not this login's")
	}
	transcript := s.transcript + "," + message[:end]
	// Read again, so that a login that was left half-done does not outlive its password.
	u, _ := s.authority.credentialsOf(s.name, s.mechanism)
	for _, c := range u {
		if c.provenBy(proof, transcript) {
			signature := base64.StdEncoding.EncodeToString(s.mechanism.sign(c.ServerKey, transcript))
			return outcome{challenge: "v=" + signature, accepted: login{name: s.name}}, nil
		}
	}
	return outcome{}, errWrongPassword
}
