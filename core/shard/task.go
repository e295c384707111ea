package shard

// Task is work that runs on a shard. It travels by reference and carries its
// own Link, so sending one allocates nothing. It may be in one queue at a time.
type Task interface {
	Run(s *Shard)
	link() *Link
}

// Link is embedded by every Task.
type Link struct{ next Task }

func (l *Link) link() *Link { return l }

type funcTask struct {
	Link
	run func(*Shard)
}

func (t *funcTask) Run(s *Shard) { t.run(s) }

// Func makes a Task of a function, for work that can afford an allocation.
func Func(run func(*Shard)) Task { return &funcTask{run: run} }

// chain is a first-in, first-out list of tasks.
type chain struct{ head, tail Task }

func (c *chain) empty() bool { return c.head == nil }

func (c *chain) push(t Task) { c.join(chain{t, t}) }

func (c *chain) join(other chain) {
	switch {
	case other.empty():
	case c.empty():
		*c = other
	default:
		c.tail.link().next = other.head
		c.tail = other.tail
	}
}

func (c *chain) pop() Task {
	t := c.head
	link := t.link()
	c.head, link.next = link.next, nil
	return t
}
