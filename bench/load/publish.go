package load

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/core/batch"
)

const (
	// PublishKeyBytes is the Shape.KeyBytes of publishes that have a key.
	PublishKeyBytes = numberDigits
	// PublishKeys is how many keys take turns.
	PublishKeys = 4096
	// KeyHeader carries the key.
	KeyHeader = "X-Partition-Key"

	// A body starts with numberPrefix and its record's id, in hexadecimal.
	numberPrefix = `{"number":"`
	numberDigits = 16
	bodyCount    = 1024

	publisherBufferBytes = 4 << 10
)

// bodies are the JSON documents that publishes carry in turn, with room for an id.
type bodies [][]byte

// newBodies makes each of the fields of one event and all of another, and pads it. There are none if size is too small.
func newBodies(size int) (made bodies) {
	all := events.All()
	for i := 1; i < len(all) && len(made) < bodyCount; i += 2 {
		fields := all[i][1 : len(all[i])-1]
		body := fmt.Appendf(nil, `%s%0*d",%s,"previous":%s,"note":"`, numberPrefix, numberDigits, 0, fields, all[i-1])
		if room := size - len(body) - len(`"}`); room >= 0 {
			made = append(made, fmt.Appendf(body, `%*s"}`, room, ""))
		}
	}
	return made
}

// put writes a record's value, and its key unless that is empty.
func (b bodies) put(id uint64, key, value []byte) {
	copy(value, b[id%uint64(len(b))])
	putNumber(value[len(numberPrefix):], id)
	if len(key) > 0 {
		putNumber(key, id%PublishKeys)
	}
}

func putNumber(digits []byte, number uint64) {
	var raw [numberDigits / 2]byte
	binary.BigEndian.PutUint64(raw[:], number)
	hex.Encode(digits, raw[:])
}

// addPublished fails unless the record is exactly what a publisher sent.
func (l *ledger) addPublished(record *batch.Record) error {
	digits := bytes.TrimPrefix(record.Value, []byte(numberPrefix))
	id, err := strconv.ParseUint(string(digits[:min(len(digits), numberDigits)]), 16, 64)
	l.bodies.put(id, l.sent.Key, l.sent.Value)
	if err != nil || !bytes.Equal(record.Key, l.sent.Key) || !bytes.Equal(record.Value, l.sent.Value) {
		return fmt.Errorf("the record at offset %d was never published", record.Offset)
	}
	return l.add(id, record.Offset)
}

// publisher posts one record at a time on one HTTP/1.1 connection.
type publisher struct {
	link
	run        *run
	request    []byte
	key, value []byte // parts of request
	due        time.Duration
	waiting    bool
}

func newPublisher(r *run) *publisher {
	p := &publisher{link: link{buffer: make([]byte, publisherBufferBytes)}, run: r}
	head := fmt.Appendf(nil, "POST /v1/publish/%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d",
		r.topic.Name, r.topic.Gateway, r.shape.ValueBytes)
	if r.shape.KeyBytes > 0 {
		head = append(head, "\r\n"+KeyHeader+": "...)
	}
	p.request = fmt.Appendf(head, "%*s\r\n\r\n%*s", r.shape.KeyBytes, "", r.shape.ValueBytes, "")
	p.key, p.value = p.request[len(head):][:r.shape.KeyBytes], p.request[len(p.request)-r.shape.ValueBytes:]
	return p
}

func (p *publisher) send() error {
	if !p.waiting && p.run.begin(&p.due) {
		topic := p.run.topic
		topic.bodies.put(uint64(topic.written), p.key, p.value)
		topic.AddWritten(1, p.run.shape.payloadBytes())
		p.run.requestBytes += int64(len(p.request))
		p.unsent, p.waiting = p.request, true
	}
	return p.flush()
}

func (p *publisher) receive() error {
	if err := p.fill(); err != nil {
		return fmt.Errorf("read an answer: %w", err)
	}
	size, err := answerSize(p.input)
	if err != nil || size == 0 {
		return err
	}
	answer := p.take(size)
	if !p.waiting || !bytes.HasPrefix(answer, []byte("HTTP/1.1 200 ")) {
		return fmt.Errorf("a publish was answered with %q", answer)
	}
	p.waiting = false
	p.run.tick()
	p.run.acknowledge(p.due)
	return nil
}

// answerSize is that of the HTTP answer at the start of input, or zero until all of it has arrived.
func answerSize(input []byte) (int, error) {
	head, body, complete := bytes.Cut(input, []byte("\r\n\r\n"))
	if complete {
		bodyBytes, err := contentLength(head)
		if err != nil {
			return 0, err
		}
		if bodyBytes <= len(body) {
			return len(input) - len(body) + bodyBytes, nil
		}
	}
	if len(input) == publisherBufferBytes {
		return 0, errors.New("the answer to a publish is too long")
	}
	return 0, nil
}

func contentLength(head []byte) (int, error) {
	for line := range bytes.Lines(head) {
		if name, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(name, []byte("Content-Length")) {
			length, err := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 31)
			return int(length), err
		}
	}
	return 0, fmt.Errorf("an answer has no length: %q", head)
}
