package remote

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// post sends a request through a real transport to a peer on a pipe, so that a test's clock can be virtual.
func post(body io.Reader, peer func(conn net.Conn)) (string, error) {
	near, far := net.Pipe()
	defer far.Close()
	go peer(far)
	transport := NewTransport().(*watchedTransport)
	transport.next = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
	response, err := (&http.Client{Transport: transport}).Post("http://127.0.0.1/", "", body)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}

// answering reads a request slowly, and then sends the pieces of an answer as slowly.
func answering(pieces ...string) func(net.Conn) {
	const pause = stallTimeout / 4
	return func(conn net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(conn))
		for ; err == nil; time.Sleep(pause) {
			_, err = io.CopyN(io.Discard, request.Body, 64<<10)
		}
		for i, piece := range pieces {
			if i > 0 {
				time.Sleep(pause)
			}
			if _, err := io.WriteString(conn, piece); err != nil {
				return
			}
		}
	}
}

const header = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n"

func TestAStalledPeerIsAFinalError(t *testing.T) {
	for name, peer := range map[string]func(net.Conn){
		"reads nothing":   func(net.Conn) {},
		"answers nothing": answering(),
		"stops half way":  answering(header, "abc"),
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := post(strings.NewReader("request"), peer)
			if waited := time.Since(start); !errors.Is(err, errStalled) || MayPass(err) || waited < stallTimeout || waited > 2*stallTimeout {
				t.Errorf("a peer that %s gave %v after %v", name, err, waited)
			}
		})
	}
}

func TestASlowPeerIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, err := post(strings.NewReader(strings.Repeat("x", 1<<20)), answering(header, "a", "b", "c", "d", "e", "f"))
		if err != nil || answer != "abcdef" {
			t.Errorf("got %q and the error %v", answer, err)
		}
	})
}

func TestAnEndpointWithACredentialIsRefusedUnquoted(t *testing.T) {
	for _, endpoint := range []string{"https://user:secret@host", "https://host/?sig=secret", "secret", "ftp://secret"} {
		if _, err := ParseEndpoint(endpoint); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", endpoint, err)
		}
	}
}
