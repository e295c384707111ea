package meta

import (
	"fmt"
	"hash/maphash"
	"iter"
	"strings"
	"unicode/utf8"
)

// Limits of one entry, within which every Store can write it.
const (
	MaxEntryNameBytes  = 1 << 10
	MaxEntryValueBytes = 1 << 20
)

// Entries are named texts that other packages keep in the metadata, each under a prefix of its own. The zero value is
// empty. It is immutable, and stays equal under == from one Snapshot to the next unless an entry changes.
type Entries struct{ root *entry }

// entry is a node of a treap: a search tree by name and a heap by rank. The rank is a hash of the name, which keeps the
// tree shallow and makes its shape depend only on its content. An edit copies one path and shares the rest.
type entry struct {
	name, value   string
	rank          uint64
	before, after *entry
}

var rankSeed = maphash.MakeSeed()

// NewEntries returns the entries of a map.
func NewEntries(values map[string]string) Entries {
	var e Entries
	for name, value := range values {
		e = e.With(name, value)
	}
	return e
}

// Get returns an entry's value, which is empty only if there is no such entry.
func (e Entries) Get(name string) string {
	for n := e.root; n != nil; {
		switch {
		case name < n.name:
			n = n.before
		case name > n.name:
			n = n.after
		default:
			return n.value
		}
	}
	return ""
}

// Under yields the entries whose names begin with prefix, in order and by their whole names.
func (e Entries) Under(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) { e.root.walk(prefix, yield) }
}

// With returns e with one entry set or, by an empty value, removed.
func (e Entries) With(name, value string) Entries {
	if e.Get(name) == value {
		return e
	}
	before, after := e.root.split(name)
	if value != "" {
		before = join(before, &entry{name: name, value: value, rank: maphash.String(rankSeed, name)})
	}
	return Entries{join(before, after)}
}

func (n *entry) walk(prefix string, yield func(string, string) bool) bool {
	switch {
	case n == nil:
		return true
	case strings.HasPrefix(n.name, prefix):
		return n.before.walk(prefix, yield) && yield(n.name, n.value) && n.after.walk(prefix, yield)
	case n.name < prefix:
		return n.after.walk(prefix, yield)
	}
	return n.before.walk(prefix, yield)
}

// split returns the trees on either side of name, and leaves that out.
func (n *entry) split(name string) (before, after *entry) {
	switch {
	case n == nil:
		return nil, nil
	case n.name == name:
		return n.before, n.after
	}
	top := *n
	if n.name < name {
		top.after, after = n.after.split(name)
		return &top, after
	}
	before, top.before = n.before.split(name)
	return before, &top
}

// join needs every name in before to be less than every name in after.
func join(before, after *entry) *entry {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.rank > after.rank:
		top := *before
		top.after = join(before.after, after)
		return &top
	}
	top := *after
	top.before = join(before, after.before)
	return &top
}

func checkEntry(name, value string) error {
	if name == "" || len(name) > MaxEntryNameBytes || len(value) > MaxEntryValueBytes || !utf8.ValidString(name) || !utf8.ValidString(value) {
		return fmt.Errorf("%w: the entry %.100q needs a name of 1 to %d bytes and a value of at most %d, both UTF-8",
			ErrConflict, name, MaxEntryNameBytes, MaxEntryValueBytes)
	}
	return nil
}
