// Package floor is the least that a broker could do for the load generator's
// requests: one epoll loop that reads them, moves their bytes as far as the
// workload demands, and gives canned answers. What it costs is the kernel's
// share of a workload.
//
// It is a yardstick, not a server: it checks nothing, and
// understands only the requests of package load, and not those of a rebalance.
package floor

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/rawio"
)

const (
	inputBytes = 128 << 10
	waitMs     = 10

	firstProduceWithLogStart = 5
)

// conn is a blocking socket. The loop reads only when it is ready, and the
// load generator never stops reading, so neither direction waits for long.
type conn struct {
	socket rawio.Socket
	tls    *rawio.TLSStream // nil for plain text
	input  []byte
	output []byte
	fetch  parkedFetch
	canned map[kmsg.Key][]byte // answers, from the header's tags on
}

type server struct {
	store    *store
	tls      *tls.Config // nil for plain text
	text     []byte      // a part of a file, on its way to be encrypted
	poller   *rawio.Poller
	listener rawio.Socket
	conns    map[int32]*conn // by descriptor
	unsynced []*conn         // their output waits for the journal
	parked   []*conn         // they wait for records
	sessions []*conn         // they fetch in a session
}

// Serve answers the listener's clients until ctx ends, and closes the
// listener. It keeps its files in dir.
func Serve(ctx context.Context, listener *net.TCPListener, work Work, dir string) error {
	return ServeTLS(ctx, listener, work, dir, nil)
}

// ServeTLS is Serve with crypto/tls, unless config is nil.
func ServeTLS(ctx context.Context, listener *net.TCPListener, work Work, dir string, config *tls.Config) (err error) {
	s := &server{conns: make(map[int32]*conn), tls: config}
	if s.listener, err = rawio.Adopt(listener); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := listener.Close(); err != nil {
		return err
	}
	if s.store, err = openStore(work, dir); err != nil {
		return err
	}
	if s.poller, err = rawio.NewPoller(); err != nil {
		return err
	}
	err = s.poller.Add(s.listener, int32(s.listener))
	for err == nil && ctx.Err() == nil {
		err = s.turn()
	}
	return err
}

func (s *server) close() error {
	err := s.listener.Close()
	for _, c := range s.conns {
		err = errors.Join(err, c.socket.Close())
	}
	if s.poller != nil {
		err = errors.Join(err, s.poller.Close())
	}
	if s.store != nil {
		err = errors.Join(err, s.store.close())
	}
	return err
}

func (s *server) turn() error {
	events, err := s.poller.Wait(waitMs)
	if err != nil {
		return err
	}
	for _, event := range events {
		if event.Fd == int32(s.listener) {
			err = s.accept()
		} else {
			err = s.serve(s.conns[event.Fd])
		}
		if err != nil {
			return err
		}
	}
	if err := s.store.commit(); err != nil {
		return err
	}
	for _, c := range s.unsynced {
		c.flush(0)
	}
	s.unsynced = s.unsynced[:0]
	s.parked = slices.DeleteFunc(s.parked, s.answerFetch)
	return nil
}

func (s *server) accept() error {
	fd, _, err := unix.Accept4(int(s.listener), unix.SOCK_CLOEXEC)
	if err != nil {
		return fmt.Errorf("accept: %w", err)
	}
	c := &conn{socket: rawio.Socket(fd), input: make([]byte, 0, inputBytes), canned: make(map[kmsg.Key][]byte)}
	if s.tls != nil {
		if c.socket, c.tls, err = shakeHands(fd, s.tls); err != nil {
			return fmt.Errorf("TLS: %w", err)
		}
	}
	s.conns[int32(c.socket)] = c
	if err := errors.Join(unix.SetsockoptInt(int(c.socket), unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), s.poller.Add(c.socket, int32(c.socket))); err != nil {
		return err
	}
	return s.serve(c) // a handshake may have read the first request too
}

func (s *server) serve(c *conn) error {
	err := s.read(c)
	for err == nil && c.tls.HoldsInput() && s.conns[int32(c.socket)] == c {
		err = s.read(c)
	}
	return err
}

// read handles the whole requests that one read brings.
func (s *server) read(c *conn) error {
	room := c.input[len(c.input):cap(c.input)]
	n, err := c.receive(room)
	if err != nil { // the client has gone
		delete(s.conns, int32(c.socket))
		gone := func(other *conn) bool { return other == c }
		s.parked, s.sessions = slices.DeleteFunc(s.parked, gone), slices.DeleteFunc(s.sessions, gone)
		return c.socket.Close()
	}
	c.input = c.input[:len(c.input)+n]
	unread := c.input
	for len(unread) >= frameSize(unread) {
		size := frameSize(unread)
		if isPublish(unread) {
			c.output = append(c.output, published...)
		} else if err := s.handle(c, unread[4:size]); err != nil {
			return err
		}
		unread = unread[size:]
	}
	if handled := c.input[:len(c.input)-len(unread)]; len(handled) > 0 {
		if err := s.store.appendRequests(handled); err != nil {
			return err
		}
		c.input = append(c.input[:0], unread...)
	}
	c.input = slices.Grow(c.input, frameSize(c.input)-len(c.input))
	if len(c.output) == 0 {
		return nil
	}
	if s.store.work.has(Sync) {
		s.unsynced = append(s.unsynced, c)
	} else {
		c.flush(0)
	}
	return nil
}

// frameSize is how many bytes b must hold before its first request can be handled.
func frameSize(b []byte) int {
	if len(b) < 4 {
		return 4
	}
	if isPublish(b) {
		return publishSize(b)
	}
	return 4 + int(binary.BigEndian.Uint32(b))
}

func (s *server) handle(c *conn, request []byte) error {
	r := kbin.Reader{Src: request}
	key := kmsg.Key(r.Int16())
	version, correlation := r.Int16(), r.Int32()
	r.UnsafeString() // client id
	switch {
	case key == kmsg.OffsetCommit, key == kmsg.EndTxn, key == kmsg.Produce && version >= firstFlexibleProduce:
		return s.answerCanned(c, key, version, correlation, &r)
	case key == kmsg.Produce:
		return s.produce(c, version, correlation, &r)
	case key == kmsg.Fetch:
		s.parseFetch(c, version, correlation, &r)
		s.parked = append(s.parked, c)
		return r.Complete()
	default:
		return fmt.Errorf("the floor does not serve %s", key.Name())
	}
}

func (s *server) produce(c *conn, version int16, correlation int32, r *kbin.Reader) error {
	r.Span(12) // transactional id, acks, timeout, count of topics
	topic, partitions := r.UnsafeString(), r.ArrayLen()
	start := len(c.output)
	out := kbin.AppendInt32(kbin.AppendInt32(c.output, 0), correlation)
	out = appendTopicList(out, topic, int(partitions))
	ackBytes := 26 // after the index: no error, the base offset, a time, and the log start
	if version < firstProduceWithLogStart {
		ackBytes -= 8
	}
	for range partitions {
		partition := r.Int32()
		s.tellSessions(partition)
		if err := s.store.append(partition, r.Bytes()); err != nil {
			return err
		}
		out = append(kbin.AppendInt32(out, partition), make([]byte, ackBytes)...)
	}
	c.output = kbin.AppendInt32(out, 0) // throttle time
	binary.BigEndian.PutUint32(c.output[start:], uint32(len(c.output)-start-4))
	return r.Complete()
}

func appendTopicList(out []byte, topic string, partitions int) []byte {
	return kbin.AppendArrayLen(kbin.AppendString(kbin.AppendArrayLen(out, 1), topic), partitions)
}

// flush writes the connection's output. If that fails the client has gone,
// which its next read reports.
func (c *conn) flush(flags uintptr) {
	for unsent := c.output; len(unsent) > 0; {
		n, err := c.send(unsent, flags)
		if err != nil {
			break
		}
		unsent = unsent[n:]
	}
	c.output = c.output[:0]
}
