package records

import (
	"bufio"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

// Printer says how records are written.
type Printer struct {
	JSON         bool   // one object a line, with every field and every byte
	Verbose      bool   // one line for people, with every field
	Escape       bool   // for a terminal
	KeySeparator string // if not empty, the key and this come before the value
	Terminator   string

	line []byte // reused
}

// print leaves a failure for out's Flush to report.
func (p *Printer) print(out *bufio.Writer, r *kgo.Record) {
	switch {
	case p.JSON:
		p.line = appendJSON(p.line[:0], r)
		_, _ = out.Write(p.line)
	case p.Verbose:
		fmt.Fprintf(out, "partition=%d offset=%d time=%s key=%v value=%v", r.Partition, r.Offset, show.Time(r.Timestamp.UnixMilli()), show.Bytes(r.Key), show.Bytes(r.Value))
		for _, h := range r.Headers {
			fmt.Fprintf(out, " header=%v:%v", headerKey(h), show.Bytes(h.Value))
		}
		_ = out.WriteByte('\n')
	default:
		if p.KeySeparator != "" {
			p.field(out, r.Key, p.KeySeparator)
		}
		p.field(out, r.Value, p.Terminator)
	}
}

func (p *Printer) field(out *bufio.Writer, content []byte, end string) {
	if p.Escape {
		_, _ = out.WriteString(show.Text(string(content)))
	} else {
		_, _ = out.Write(content)
	}
	_, _ = out.WriteString(end)
}

// appendJSON is written out because encoding/json would take most of the command's time.
func appendJSON(dst []byte, r *kgo.Record) []byte {
	dst = show.Bytes(r.Topic).AppendJSON(append(dst, `{"topic":`...))
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	dst = strconv.AppendInt(append(dst, `,"timestamp_ms":`...), r.Timestamp.UnixMilli(), 10)
	dst = show.Bytes(r.Key).AppendJSON(append(dst, `,"key":`...))
	dst = show.Bytes(r.Value).AppendJSON(append(dst, `,"value":`...))
	dst = append(dst, `,"headers":[`...)
	for i, h := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = headerKey(h).AppendJSON(append(dst, `{"key":`...))
		dst = append(show.Bytes(h.Value).AppendJSON(append(dst, `,"value":`...)), '}')
	}
	return append(dst, "]}\n"...)
}

func headerKey(h kgo.RecordHeader) show.Bytes { return append(show.Bytes{}, h.Key...) }
