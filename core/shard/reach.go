package shard

// Reach returns where the loaded log ends, even if it has failed, or 0 without one.
func (p *Partition) Reach() (endOffset int64) {
	p.owner.Call(func() {
		if p.log != nil {
			endOffset = p.log.EndOffset()
		}
	})
	return endOffset
}
