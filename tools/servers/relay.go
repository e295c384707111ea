package servers

import (
	"errors"
	"io"
	"net"
	"sync"
)

// CutMode is how a Relay fails.
type CutMode int

const (
	// CutRefuse closes every connection, and each new one at once.
	CutRefuse CutMode = iota + 1
	// CutBlackHole keeps connections open but passes nothing. Mend delivers what was sent meanwhile,
	// even by a client that has since given up, as a network that heals would.
	CutBlackHole
)

// Relay stands between clients and a TCP server, to cut them off or send them elsewhere.
// It is safe for concurrent use.
type Relay struct {
	Addr string // where clients connect

	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	target  string
	cut     CutMode // 0 while traffic passes
	conns   map[net.Conn]struct{}
}

// StartRelay listens on loopback and passes each connection to the host:port target.
func StartRelay(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Addr: listener.Addr().String(), listener: listener, target: target, conns: map[net.Conn]struct{}{}}
	r.changed.L = &r.mu
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(client) })
		}
	})
	return r, nil
}

// Retarget closes the open connections and passes later ones to target.
func (r *Relay) Retarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
	r.closeConns()
}

// Cut stops the traffic until Mend.
func (r *Relay) Cut(mode CutMode) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = mode
	if mode == CutRefuse {
		r.closeConns()
	}
	r.changed.Broadcast()
}

// Mend lets traffic pass again.
func (r *Relay) Mend() { r.Cut(0) }

// Close ends all connections and stops listening.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.Cut(CutRefuse)
	r.running.Wait()
}

func (r *Relay) closeConns() {
	for conn := range r.conns {
		_ = conn.Close()
	}
	clear(r.conns)
}

func (r *Relay) serve(client net.Conn) {
	defer r.forget(client)
	target, ok := r.track(client)
	if !ok {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer r.forget(server)
	if _, ok := r.track(server); !ok {
		return
	}
	r.running.Go(func() {
		if _, err := io.Copy(server, gated{r, client}); err != nil {
			_ = server.Close()
		} else if tcp, ok := server.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	})
	_, _ = io.Copy(client, gated{r, server})
}

// track has conn closed by the next cut, and reports whether it may be used until then.
func (r *Relay) track(conn net.Conn) (target string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[conn] = struct{}{}
	return r.target, r.cut != CutRefuse
}

func (r *Relay) forget(conn net.Conn) {
	_ = conn.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, conn)
}

// gated is one side of a connection, whose bytes and end are held back by a black hole.
type gated struct {
	relay *Relay
	conn  net.Conn
}

func (g gated) Read(p []byte) (int, error) {
	n, err := g.conn.Read(p)
	g.relay.mu.Lock()
	defer g.relay.mu.Unlock()
	for g.relay.cut == CutBlackHole {
		g.relay.changed.Wait()
	}
	if g.relay.cut == CutRefuse {
		return 0, errors.New("cut by the relay")
	}
	return n, err
}
