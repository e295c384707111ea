package kafka

import (
	"time"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/shard"
)

var fetchAPI = api{min: 4, max: 18, serve: serveFetch}

// maxFetchBytes is Kafka's fetch.max.bytes.
const maxFetchBytes = 55 << 20

// fetcher serves a connection's Fetch requests, one at a time, and reuses all of
// its memory from one to the next.
type fetcher struct {
	call
	fetch shard.Fetch

	session     fetchSession
	sessionless fetchSet
	account     fetchAccount

	// The request in flight.
	set         *fetchSet
	topics      *cluster.Directory
	incremental bool
	sessionID   int32
	err         error
	answered    []*fetchPartition
}

// fetchOptions is a Fetch request without its partitions.
type fetchOptions struct {
	maxWaitMs, minBytes, maxBytes int32
	committedOnly                 bool
	sessionID, sessionEpoch       int32
}

func serveFetch(c *conn, req request) error {
	if c.fetcher == nil {
		c.fetcher = new(fetcher)
		c.fetcher.fetch.Done = c.fetcher.fetched
		c.fetcher.enter(c.station)
	}
	f, topics := c.fetcher, c.server.Controller.Directory()

	d := newDecoder(req.body, req.flexible())
	opts := d.fetchOptions(req.version)
	f.chooseSet(opts, req.version)
	atTopics := d
	d.fetchPartitions(req.version, f.set, f.incremental, topics)
	if err := d.err(req.header); err != nil {
		return err
	}
	if f.settleSession(); f.incremental && f.sessionID == noSession && f.err == nil {
		// The session has forgotten all, and ended. What the request names is still read.
		f.set, f.incremental = &f.sessionless, false
		atTopics.fetchTopics(req.version, f.set, topics)
	}

	c.enqueue(&f.call, req, f)
	if !f.afford() {
		opts.maxWaitMs = 0
	}
	f.plan(topics)
	f.fetch.MaxBytes = min(max(int(opts.maxBytes), 0), maxFetchBytes, c.throttle.meter.MaxFetchBytes())
	f.fetch.MinBytes = min(int(opts.minBytes), f.fetch.MaxBytes)
	f.fetch.MaxWait = time.Duration(opts.maxWaitMs) * time.Millisecond
	f.fetch.CommittedOnly = opts.committedOnly
	c.shard().Fetch(&f.fetch)
	return nil
}

// plan lists the reads, in their turns.
func (f *fetcher) plan(topics *cluster.Directory) {
	set := f.set
	set.resolve(topics)
	f.topics = topics
	f.authorize()
	f.fetch.Reads = f.fetch.Reads[:0]
	for _, position := range set.order {
		if p := &set.partitions[position]; p.Partition != nil {
			f.fetch.Reads = append(f.fetch.Reads, &p.Read)
		}
	}
}

// authorize reports whether anything was refused. It runs before and after the wait, which a client can make very long.
func (f *fetcher) authorize() bool {
	return f.conn.server.Authority.Enabled() && f.set.authorize(f.conn.login.subject, f.topics)
}

// fetched picks the partitions that the answer mentions, in Kafka's order.
func (f *fetcher) fetched() {
	set, refused := f.set, f.authorize()
	f.answered, f.topics = f.answered[:0], nil
	f.mention(located)
	if refused || len(f.fetch.Reads) < len(set.order) {
		for _, missing := range [...]standing{unknownID, unknownName} {
			f.mention(missing)
			if !f.incremental { // a session starts in the order of its first answer
				set.sendToBack(func(p *fetchPartition) bool { return p.standing() == missing })
			}
		}
	}
	if f.incremental {
		set.sendToBack((*fetchPartition).hasRecords) // so that none can starve
	}
	records := 0
	for _, p := range f.answered {
		records += len(p.Range.Bytes)
	}
	f.conn.pause(f.conn.throttle.meter.Consume(records, f.conn.shard().Now()))
	f.complete()
}

// mention adds to the answer what is new of the partitions of one standing.
func (f *fetcher) mention(wanted standing) {
	for _, position := range f.set.order {
		p := &f.set.partitions[position]
		if p.standing() != wanted {
			continue
		}
		if p.hasRecords() {
			f.conn.vote(p.Partition.Owner())
		}
		if p.hasRecords() || !f.incremental || p.Err != nil || p.Diverged != shard.Nowhere || p.Bounds != p.told {
			f.answered = append(f.answered, p)
			if p.told = p.Bounds; p.Err != nil {
				p.told = noBounds
			}
		}
	}
}

func (f *fetcher) release() {
	for _, p := range f.answered {
		p.Release()
	}
	if f.session.id == noSession && (len(f.set.partitions) > maxReusedPartitions || f.account.overdrawn) {
		f.leave()
		f.conn.fetcher = nil
	}
}
