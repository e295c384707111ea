package txn

import "time"

const (
	// idBytes is what an id takes of the heap, beside its text and its partitions.
	idBytes        = 512
	partitionBytes = 32
	// prepaidBytes of partitions are counted with every id, so that small transactions go on however full the broker is.
	prepaidBytes = 1024

	// leastIdleTime spares the id of a producer that is between two transactions.
	leastIdleTime = time.Minute
)

// weigh returns about how many bytes an id takes with these sorted partitions in its transaction.
func weigh(id string, partitions []Partition) int {
	bytes := partitionBytes * len(partitions)
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			bytes += len(p.Topic)
		}
	}
	return idBytes + len(id) + max(bytes, prepaidBytes)
}

// makeRoom comes before the ids grow by some number and some bytes, on behalf of id. It lets idle ones expire early.
func (c *Coordinator) makeRoom(now time.Time, id string, ids, bytes int) error {
	for forgotten := 0; ; forgotten++ {
		short := &c.idCount
		if ids == 0 || c.idCount.Fits(ids) {
			if short = &c.memory; bytes <= 0 || c.memory.Fits(bytes) {
				return nil
			}
		}
		if c.idle.Len() == 0 || now.UnixMilli()-c.idlest().updatedMs < leastIdleTime.Milliseconds() || forgotten == maxExpiredPerTick {
			return short.Refuse(id)
		}
		short.Report("an idle transactional id is forgotten early", c.idlest().id)
		if err := c.forget(now, c.idlest().id); err != nil {
			return err
		}
	}
}
