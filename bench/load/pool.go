package load

import (
	"bytes"
	"slices"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/core/batch"
)

// pool holds requests of one compressed batch each, which are sent in turn.
//
// A compressed record cannot be stamped, so its batch is numbered instead. The
// number goes in the base sequence, which a broker stores but ignores when
// there is no producer id.
type pool []template

func newPool(topic string, shape Shape) (p pool) {
	all := events.All()
	for values := range slices.Chunk(all[:len(all)-len(all)%shape.RecordsPerBatch], shape.RecordsPerBatch) {
		var t template
		records := make([]batch.Record, len(values))
		for i, value := range values {
			records[i].Value = value
			t.payloadBytes += int64(len(value))
		}
		t.encode(topic, shape, [][]byte{batch.Append(nil, batch.NoProducer, shape.Codec, records)})
		p = append(p, t)
	}
	return p
}

// request returns the request for the batch with this number.
func (p pool) request(number int64) *template { return &p[number%int64(len(p))] }

func (p pool) maxFrameBytes() (most int) {
	for i := range p {
		most = max(most, len(p[i].frame))
	}
	return most
}

// holds reports whether b has the records that were sent under this number.
func (p pool) holds(number int64, b batch.Batch) bool {
	t := p.request(number)
	sent := batch.Batch(t.frame[t.batchAt[0]:][:t.batchBytes])
	return b.Codec() == sent.Codec() && b.Count() == sent.Count() && bytes.Equal(b[batch.HeaderSize:], sent[batch.HeaderSize:])
}
