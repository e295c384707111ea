package kafka

import (
	"errors"
	"strings"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/netpoll"
)

func (p *produceCall) decode(req request, topics *cluster.Directory) error {
	d := newDecoder(req.body, req.flexible())
	var id string
	if id, p.transactional = d.nullableString(); p.transactional && id != p.enroller.TransactionalID {
		p.enroller.TransactionalID = strings.Clone(id)
	}
	p.acks = d.Int16()
	d.Int32() // the timeout for replicas, of which there are none
	for range d.count() {
		var t produceTopic
		t.ref, t.topic = d.topicRef(req.version, topics)
		t.partitions = d.count()
		for range t.partitions {
			index := d.Int32()
			p.partitions = append(p.partitions, producePartition{topic: len(p.topics), index: index, Append: shard.Append{Batch: d.nullableBytes()}})
			d.skipTags()
		}
		d.skipTags()
		if t.partitions > 0 {
			p.topics = append(p.topics, t)
		}
	}
	d.skipTags()
	return d.err(req.header)
}

func (p *produceCall) writeTo(out *netpoll.Output) {
	if p.acks == acksNone {
		return
	}
	r := p.beginResponse(out)
	r.length(len(p.topics))
	rest, redirects := p.partitions, redirects{call: &p.call, from: produceRedirectsFrom}
	for i := range p.topics {
		t := &p.topics[i]
		r.topicRef(&t.ref)
		r.length(t.partitions)
		for j := range t.partitions {
			part := &rest[j]
			if part.encode(r.encoder, p.version); part.Err != nil {
				redirects.endPartition(r.encoder, produceLeaderTag, &t.ref, part.index, part.Err)
			} else {
				r.noTags()
			}
		}
		rest = rest[t.partitions:]
		r.noTags()
	}
	r.int32(p.conn.pauseMs())
	redirects.endResponse(r.encoder)
	r.end()
}

// encode writes all but the tagged fields.
func (part *producePartition) encode(e encoder, version int16) {
	var bad []batch.RecordError
	if part.Err != nil {
		part.BaseOffset, part.TimestampMs = -1, -1
		if rejection, ok := errors.AsType[*batch.Error](part.Err); ok {
			bad = rejection.Records
		}
	}
	e.int32(part.index)
	e.int16(errcode.Of(part.Err))
	e.int64(part.BaseOffset)
	e.int64(part.TimestampMs)
	if version >= 5 {
		e.int64(part.StartOffset)
	}
	if version >= 8 {
		e.length(len(bad))
		for i := range bad {
			e.int32(bad[i].Index)
			e.nullableString(&bad[i].Reason)
			e.noTags()
		}
		e.nullableString(errcode.Message(part.Err))
	}
}
