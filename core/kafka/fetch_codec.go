package kafka

import (
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/netpoll"
)

const (
	readUncommitted = 0

	fetchSessionsFrom = 7
)

func (d *decoder) fetchOptions(version int16) fetchOptions {
	if version <= 14 {
		d.Int32() // replica id: every fetch is a consumer's
	}
	opts := fetchOptions{
		maxWaitMs:     d.Int32(),
		minBytes:      d.Int32(),
		maxBytes:      d.Int32(),
		committedOnly: d.Int8() != readUncommitted,
		sessionEpoch:  closeSessionEpoch,
	}
	if version >= fetchSessionsFrom {
		opts.sessionID, opts.sessionEpoch = d.Int32(), d.Int32()
	}
	return opts
}

func (d *decoder) fetchTopics(version int16, set *fetchSet, topics *cluster.Directory) {
	for range d.count() {
		ref, _ := d.topicRef(version, topics)
		for range d.count() {
			d.read(version, &set.entry(fetchKey{ref: ref, index: d.Int32()}).Read)
		}
		d.skipTags()
	}
}

// fetchPartitions reads the rest of a request, and applies it to set. Only an
// incremental one can forget partitions.
func (d *decoder) fetchPartitions(version int16, set *fetchSet, incremental bool, topics *cluster.Directory) {
	d.fetchTopics(version, set, topics)
	if version >= fetchSessionsFrom {
		for range d.count() {
			ref, _ := d.topicRef(version, topics)
			for range d.count() {
				if key := (fetchKey{ref: ref, index: d.Int32()}); incremental {
					set.forget(key)
				}
			}
			d.skipTags()
		}
		set.compact()
	}
	if version >= 11 {
		d.string() // rack
	}
	d.skipTags()
}

func (d *decoder) read(version int16, r *shard.Read) {
	r.Epoch, r.LastEpoch = shard.NoEpoch, shard.NoEpoch
	if version >= 9 {
		r.Epoch = max(d.Int32(), shard.NoEpoch)
	}
	r.Offset = d.Int64()
	if version >= 12 {
		r.LastEpoch = d.Int32()
	}
	if version >= 5 {
		d.Int64() // a follower's log start
	}
	r.MaxBytes = min(max(int(d.Int32()), 0), maxFetchBytes)
	d.skipTags()
}

func (f *fetcher) writeTo(out *netpoll.Output) {
	r := f.beginResponse(out)
	r.int32(f.conn.pauseMs())
	if f.version >= fetchSessionsFrom {
		r.int16(errcode.Of(f.err))
		r.int32(f.sessionID)
	}
	topics := 0
	for rest := f.answered; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topics++
	}
	r.length(topics)
	redirects := redirects{call: &f.call, from: fetchRedirectsFrom}
	for rest := f.answered; len(rest) > 0; {
		n := sameTopic(rest)
		r.topicRef(&rest[0].ref)
		r.length(n)
		for _, p := range rest[:n] {
			p.encode(r.encoder, f.version, f.fetch.CommittedOnly)
			p.encodeTags(r.encoder, &redirects)
		}
		r.noTags()
		rest = rest[n:]
	}
	redirects.endResponse(r.encoder)
	r.end()
}

// sameTopic counts the partitions at the front that share a topic.
func sameTopic(partitions []*fetchPartition) int {
	n := 1
	for n < len(partitions) && partitions[n].ref == partitions[0].ref {
		n++
	}
	return n
}

func (p *fetchPartition) encode(e encoder, version int16, committedOnly bool) {
	e.int32(p.index)
	e.int16(errcode.Of(p.Err))
	e.int64(p.told.HighWatermark)
	e.int64(p.told.Stable)
	if version >= 5 {
		e.int64(p.told.Start)
	}
	if p.standing() != located || (committedOnly && p.Err == nil) {
		e.length(len(p.Aborted))
		for _, aborted := range p.Aborted {
			e.int64(aborted.ProducerID)
			e.int64(aborted.FirstOffset)
			e.noTags()
		}
	} else {
		e.length(null)
	}
	if version >= 11 {
		e.int32(-1) // preferred read replica
	}
	// Never null: librdkafka cannot read that.
	e.length(len(p.Range.Bytes))
	if records := &p.Range; len(records.Bytes) > 0 {
		region := netpoll.Region{Pin: p.StoredPin, FD: netpoll.NoFile, Bytes: records.Bytes}
		if records.Pin != nil { // else it came from the store
			region.Pin, region.FD, region.Position = records.Pin, records.FD, records.Position
		}
		e.out.Splice(region)
		p.HandOver()
	}
}

func (p *fetchPartition) encodeTags(e encoder, redirects *redirects) {
	switch {
	case p.Err != nil:
		redirects.endPartition(e, fetchLeaderTag, &p.ref, p.index, p.Err)
	case p.Diverged == shard.Nowhere:
		e.noTags()
	default:
		const divergingEpochTag, divergingEpochBytes = 0, 4 + 8 + 1
		e.onlyTag(divergingEpochTag, divergingEpochBytes)
		e.int32(p.Diverged.LeaderEpoch)
		e.int64(p.Diverged.Offset)
		e.noTags()
	}
}
