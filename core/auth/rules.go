package auth

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/meta"
)

// rules are the ACLs of one moment, arranged so that the cost of a question does not depend on their number. They are
// immutable.
type rules struct {
	entries    meta.Entries
	stored     []storedACL // in the order of their entries' names
	unreadable []string    // names of entries; while there is one, nothing is permitted

	tables map[holder]*table
	// networkBits has the lengths of the networks in tables, in ascending order. Length -1 is that of every host.
	networkBits []int
}

type storedACL struct {
	name, value string
	acl         *ACL // nil if the entry cannot be read
}

// holder is whom some ACLs are for, and on what kind of resource.
type holder struct {
	user    string // or the wildcard
	network netip.Prefix
	kind    kmsg.ACLResourceType
}

// table has the ACLs of one holder.
type table struct {
	everything    verdict
	literal       map[string]verdict
	prefixed      map[string]verdict
	prefixLengths []int      // ascending
	everAllowed   operations // by any of the above
}

// following returns the rules of other entries. It reads only the ACLs that are new, and rebuilds only the tables of
// the principals whose ACLs have changed.
func (r *rules) following(entries meta.Entries) *rules {
	if entries == r.entries {
		return r
	}
	next := *r
	next.entries = entries
	if r.standFor(entries) {
		return &next
	}
	changed := map[string]bool{}
	note := func(s storedACL) {
		if s.acl != nil {
			changed[s.acl.Principal] = true
		}
	}
	old := r.stored
	next.stored, next.unreadable = make([]storedACL, 0, len(old)+1), nil
	for name, value := range entries.Under(anyACLEntries) {
		for len(old) > 0 && (old[0].name < name || old[0].name == name && old[0].value != value) {
			note(old[0])
			old = old[1:]
		}
		s := storedACL{name: name, value: value}
		if len(old) > 0 && old[0].name == name {
			s, old = old[0], old[1:]
		} else {
			s.acl = readACL(name, value)
			note(s)
		}
		if next.stored = append(next.stored, s); s.acl == nil {
			next.unreadable = append(next.unreadable, name)
		}
	}
	for _, s := range old {
		note(s)
	}
	next.rebuild(changed)
	return &next
}

// standFor reports whether entries has the same ACLs, as it does after a change to a schema or a user.
func (r *rules) standFor(entries meta.Entries) bool {
	rest := r.stored
	for name, value := range entries.Under(anyACLEntries) {
		if len(rest) == 0 || rest[0].name != name || rest[0].value != value {
			return false
		}
		rest = rest[1:]
	}
	return len(rest) == 0
}

func (r *rules) rebuild(principals map[string]bool) {
	tables := make(map[holder]*table, len(r.tables))
	maps.Copy(tables, r.tables)
	maps.DeleteFunc(tables, func(h holder, _ *table) bool { return principals[userPrefix+h.user] })
	for _, s := range r.stored {
		if s.acl == nil || !principals[s.acl.Principal] {
			continue
		}
		name, isUser := strings.CutPrefix(s.acl.Principal, userPrefix)
		network, isNetwork := networkOf(s.acl.Host)
		if !isUser || !isNetwork {
			continue
		}
		h := holder{name, network, s.acl.Kind}
		if tables[h] == nil {
			tables[h] = new(table)
		}
		tables[h].add(*s.acl)
	}
	r.tables, r.networkBits = tables, nil
	for h := range tables {
		r.networkBits = including(r.networkBits, h.network.Bits())
	}
}

func (t *table) add(acl ACL) {
	v := verdictOf(acl)
	t.everAllowed |= v.allowed
	byName := &t.literal
	switch {
	case acl.Type == kmsg.ACLResourcePatternTypePrefixed:
		byName, t.prefixLengths = &t.prefixed, including(t.prefixLengths, len(acl.Name))
	case acl.Name == wildcard:
		t.everything = t.everything.and(v)
		return
	}
	if *byName == nil {
		*byName = map[string]verdict{}
	}
	(*byName)[acl.Name] = (*byName)[acl.Name].and(v)
}

func including(sorted []int, n int) []int {
	if at, found := slices.BinarySearch(sorted, n); !found {
		return slices.Insert(sorted, at, n)
	}
	return sorted
}

// eachTable calls visit with the tables that apply to s.
func (r *rules) eachTable(s Subject, kind kmsg.ACLResourceType, visit func(*table)) {
	if len(r.unreadable) > 0 {
		return
	}
	for _, bits := range r.networkBits {
		var network netip.Prefix
		if bits >= 0 {
			if network = netip.PrefixFrom(s.host, bits); !network.IsValid() {
				return // this and the rest are longer than the address
			}
			network = network.Masked()
		}
		for _, name := range [...]string{s.name, wildcard} {
			if t := r.tables[holder{name, network, kind}]; t != nil {
				visit(t)
			}
		}
	}
}

// verdict sums up the ACLs that cover the resource with exactly this name, or else all whose names begin with it.
func (r *rules) verdict(s Subject, kind kmsg.ACLResourceType, name string, exactly bool) (v verdict) {
	r.eachTable(s, kind, func(t *table) {
		v = v.and(t.everything)
		if exactly {
			v = v.and(t.literal[name])
		}
		for _, length := range t.prefixLengths {
			if length > len(name) {
				break
			}
			v = v.and(t.prefixed[name[:length]])
		}
	})
	return v
}

// permitsAny looks for a pattern that is allowed, and that no denial covers whole.
func (r *rules) permitsAny(s Subject, op kmsg.ACLOperation, kind kmsg.ACLResourceType) (found bool) {
	if everything := r.verdict(s, kind, "", false); (everything.allowed | everything.denied).has(op) {
		return everything.permitted().has(op)
	}
	anyOf := func(patterns map[string]verdict, exactly bool) bool {
		for name, v := range patterns {
			if v.allowed.has(op) && r.verdict(s, kind, name, exactly).permitted().has(op) {
				return true
			}
		}
		return false
	}
	r.eachTable(s, kind, func(t *table) {
		found = found || t.everAllowed.has(op) && (anyOf(t.literal, true) || anyOf(t.prefixed, false))
	})
	return found
}
