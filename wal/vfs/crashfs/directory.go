package crashfs

type entries map[string]*inode

// A directory is its durable entries and the changes made to them since.
type directory struct {
	durable, current entries
	unsynced         []change
}

// A change is a creation (from is empty), a removal (to is empty) or a renaming.
type change struct {
	at       tick
	node     *inode
	from, to string
}

// applyTo makes the change whether or not those before it were made.
func (c change) applyTo(names entries) {
	if c.to == "" || names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

func (d *directory) record(c change) {
	c.applyTo(d.current)
	d.unsynced = append(d.unsynced, c)
}

// settle makes the changes up to a tick durable.
func (d *directory) settle(at tick) {
	for len(d.unsynced) > 0 && d.unsynced[0].at <= at {
		d.unsynced[0].applyTo(d.durable)
		d.unsynced = d.unsynced[1:]
	}
}
