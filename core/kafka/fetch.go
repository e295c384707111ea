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

	// The request in flight.
	set         *fetchSet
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
	}
	f, topics := c.fetcher, c.server.Controller.Directory()

	d := newDecoder(req.body, req.flexible())
	opts := d.fetchOptions(req.version)
	f.chooseSet(opts, req.version)
	d.fetchPartitions(req.version, f.set, topics)
	if err := d.err(req.header); err != nil {
		return err
	}
	f.settleSession()

	c.enqueue(&f.call, req, f)
	f.plan(topics)
	f.fetch.MaxBytes = min(max(int(opts.maxBytes), 0), maxFetchBytes)
	f.fetch.MinBytes = min(int(opts.minBytes), f.fetch.MaxBytes)
	f.fetch.MaxWait = time.Duration(opts.maxWaitMs) * time.Millisecond
	f.fetch.CommittedOnly = opts.committedOnly
	c.shard().Fetch(&f.fetch)
	return nil
}

// plan lists the reads, starting with the partition whose turn it is.
func (f *fetcher) plan(topics *cluster.Directory) {
	f.set.resolve(topics)
	f.fetch.Reads = f.fetch.Reads[:0]
	for i := range f.set.partitions {
		if p := f.set.inTurn(i); p.Partition != nil {
			f.fetch.Reads = append(f.fetch.Reads, &p.Read)
		}
	}
}

// fetched picks the partitions that the answer mentions.
func (f *fetcher) fetched() {
	set, served := f.set, 0
	f.answered = f.answered[:0]
	for i := range set.partitions {
		p := set.inTurn(i)
		hasRecords := len(p.Range.Bytes) > 0
		if hasRecords {
			served = i + 1
			f.conn.vote(p.Partition.Owner())
		}
		if hasRecords || !f.incremental || p.Err != nil || p.Diverged != shard.Nowhere || p.Bounds != p.told {
			f.answered = append(f.answered, p)
			if p.told = p.Bounds; p.Err != nil {
				p.told = noBounds
			}
		}
	}
	// Those after the last one served go first next time, so none can starve.
	set.turn += served
	f.complete()
}

func (f *fetcher) release() {
	for _, p := range f.answered {
		p.Release()
	}
	if f.session.id == noSession && len(f.set.partitions) > maxReusedPartitions {
		f.conn.fetcher = nil
	}
}
