// Package xadd is the floor of the write buffer: one connection that sends Valkey the same pre-encoded pipeline of
// XADDs and a WAIT again and again. It shares no code with the broker.
package xadd

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

const replyLimit = 30 * time.Second

// Shape describes a pipeline.
type Shape struct {
	Keys        int
	Records     int // dealt to the keys in turn
	RecordBytes int
	// Merged gives each key one entry with all of its records, instead of one for each record.
	Merged bool
	// HeldBytes is about what the streams hold together. They are emptied in turn to keep it so.
	HeldBytes int64
}

// Writer writes to a primary that has one replica.
type Writer struct {
	shape   Shape
	conn    net.Conn
	replies *bufio.Reader

	adds     []byte
	addCount int

	pipelines, trims int64
	entries          int64 // added and not trimmed
}

// Dial connects to a primary that has no data.
func Dial(addr string, shape Shape) (*Writer, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	w := &Writer{shape: shape, conn: conn, replies: bufio.NewReaderSize(conn, 64<<10), addCount: shape.Records}
	if shape.Merged {
		w.addCount = min(shape.Keys, shape.Records)
	}
	random := rand.New(rand.NewPCG(1, 0))
	for i := range w.addCount {
		value := make([]byte, (shape.Records-i+w.addCount-1)/w.addCount*shape.RecordBytes)
		for at := range value {
			value[at] = byte(random.Uint32())
		}
		w.adds = appendCommand(w.adds, "XADD", w.key(int64(i)), "*", "1", string(value))
	}
	return w, nil
}

// Close drops the connection.
func (w *Writer) Close() error { return w.conn.Close() }

func (w *Writer) key(i int64) string { return "floor:" + strconv.FormatInt(i%int64(w.shape.Keys), 10) }

// Write sends one pipeline, and returns once the replica has it.
func (w *Writer) Write() error {
	w.pipelines++
	// A stream that is emptied each time that twice its share has been written holds its share on average.
	writtenBytes := w.pipelines * int64(w.shape.Records*w.shape.RecordBytes)
	trimsBefore, trimsDue := w.trims, writtenBytes*int64(w.shape.Keys)/(2*w.shape.HeldBytes)
	var tail []byte
	for ; w.trims < trimsDue; w.trims++ {
		tail = appendCommand(tail, "XTRIM", w.key(w.trims), "MAXLEN", "0")
	}
	if err := w.send(w.adds, appendCommand(tail, "WAIT", "1", "0")); err != nil {
		return err
	}

	for range w.addCount {
		if _, err := w.readNumber('$'); err != nil {
			return err
		}
		if _, err := w.replies.ReadSlice('\n'); err != nil { // the id
			return err
		}
	}
	trimmed, err := w.sumReplies(w.trims - trimsBefore)
	if err != nil {
		return err
	}
	w.entries += int64(w.addCount) - trimmed
	_, err = w.readNumber(':') // without a timeout, WAIT answers only when it is met
	return err
}

// Verify fails unless the replica at addr holds every entry that was added and not trimmed.
func (w *Writer) Verify(addr string) error {
	replica, err := Dial(addr, Shape{})
	if err != nil {
		return err
	}
	defer replica.Close()
	var lengths []byte
	for i := range int64(w.shape.Keys) {
		lengths = appendCommand(lengths, "XLEN", w.key(i))
	}
	if err := replica.send(lengths); err != nil {
		return err
	}
	held, err := replica.sumReplies(int64(w.shape.Keys))
	if err == nil && held != w.entries {
		err = fmt.Errorf("the replica holds %d entries, not %d", held, w.entries)
	}
	return err
}

func (w *Writer) send(commands ...[]byte) error {
	deadlineErr := w.conn.SetDeadline(time.Now().Add(replyLimit))
	buffers := net.Buffers(commands)
	_, err := buffers.WriteTo(w.conn)
	return errors.Join(deadlineErr, err)
}

func (w *Writer) sumReplies(count int64) (sum int64, err error) {
	for range count {
		n, err := w.readNumber(':')
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}

// readNumber reads an integer, or the length of a string, which kind marks.
func (w *Writer) readNumber(kind byte) (int64, error) {
	line, err := w.replies.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	if line[0] != kind {
		return 0, fmt.Errorf("unexpected reply %q", line)
	}
	return strconv.ParseInt(string(bytes.TrimSpace(line[1:])), 10, 64)
}

func appendCommand(dst []byte, args ...string) []byte {
	dst = fmt.Appendf(dst, "*%d\r\n", len(args))
	for _, arg := range args {
		dst = fmt.Appendf(dst, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return dst
}
