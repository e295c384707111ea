package peer

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// The handshake has three messages, each of a fixed size:
//
//	server: greeting, server's nonce
//	client: client's id, client's nonce, proof
//	server: proof
//
// A proof is an HMAC, keyed with the token, of its sender's role and of all else
// that was sent. With TLS, which comes first, it also covers bindingOf the
// connection. The greeting ends with the version of the protocol.
const (
	greeting = "penstock peer 1\n"

	nonceBytes = 16
	proofBytes = sha256.Size

	clientRole, serverRole = "client", "server"
)

var (
	errGreeting = errors.New("it is not a broker, or speaks another version of the protocol")
	errProof    = errors.New("it does not know the cluster's token")
)

// clientID tells the connections of one Client from those of all others. Its first byte is the Client's Service.
type clientID [nonceBytes]byte

func newClientID(kind Service) clientID {
	id := clientID(nonce())
	id[0] = byte(kind)
	return id
}

func (id clientID) service() Service { return Service(id[0]) }

func nonce() []byte {
	random := make([]byte, nonceBytes)
	_, _ = rand.Read(random) // it never fails
	return random
}

func proof(token, role string, binding, challenge, hello []byte) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write(slices.Concat([]byte(role), binding, challenge, hello))
	return mac.Sum(nil)
}

// exchange sends message, and reads an answer of a known size.
func exchange(conn net.Conn, message []byte, answerBytes int) ([]byte, error) {
	if err := conn.SetDeadline(time.Now().Add(maxSilence)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(message); err != nil {
		return nil, err
	}
	answer := make([]byte, answerBytes)
	if _, err := io.ReadFull(conn, answer); err != nil {
		return nil, err
	}
	return answer, conn.SetDeadline(time.Time{})
}

// introduce is the client's side.
func introduce(conn net.Conn, token string, id clientID) error {
	binding, err := bindingOf(conn)
	if err != nil {
		return err
	}
	challenge, err := exchange(conn, nil, len(greeting)+nonceBytes)
	if binding == nil && errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("it is paused, or expects TLS: %w", err)
	}
	if err != nil {
		return err
	}
	if string(challenge[:len(greeting)]) != greeting {
		return errGreeting
	}
	hello := slices.Concat(id[:], nonce())
	welcome, err := exchange(conn, slices.Concat(hello, proof(token, clientRole, binding, challenge, hello)), proofBytes)
	if err == nil && !hmac.Equal(welcome, proof(token, serverRole, binding, challenge, hello)) {
		return errProof
	}
	return err
}

// examine is the server's side but for the last message, which it returns.
func examine(conn net.Conn, token string) (id clientID, welcome []byte, err error) {
	binding, err := bindingOf(conn)
	if err != nil {
		return id, nil, err
	}
	challenge := slices.Concat([]byte(greeting), nonce())
	answer, err := exchange(conn, challenge, len(id)+nonceBytes+proofBytes)
	if err != nil {
		return id, nil, err
	}
	hello, shown := answer[:len(id)+nonceBytes], answer[len(id)+nonceBytes:]
	if !hmac.Equal(shown, proof(token, clientRole, binding, challenge, hello)) {
		return id, nil, errProof
	}
	return clientID(hello), proof(token, serverRole, binding, challenge, hello), nil
}
