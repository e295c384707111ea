package valkey

import (
	"strconv"
	"strings"
)

// history names a stretch of a primary's life in which no write is undone.
type history struct {
	run         string // changes when the process restarts
	replication string // changes when it is promoted, and when it starts or stops keeping a backlog
	covered     bool   // a confirmed write is on every replica that this stretch has been seen to have
}

// identity is a primary's history, and what is known of how that began.
type identity struct {
	history
	predecessor string // the replication id before a promotion, or in the file that it started from; else empty
	wasReplica  bool   // this process has received data from a primary
}

// continues reports whether every write made under h, confirmed or not, is surely still there.
// Only a restart or a time as a replica can undo one.
func (id identity) continues(h history) bool {
	return id.run == h.run && (id.replication == h.replication || id.predecessor == "" && !id.wasReplica)
}

// inherits reports whether every write that was confirmed under h is there. A primary that restarts
// from its own snapshot names the same predecessor as a promoted replica, but has never received anything.
func (id identity) inherits(h history) bool {
	return id.continues(h) || h.covered && id.wasReplica && id.predecessor == h.replication
}

// info is a reply to INFO: lines of name:value.
type info string

// text is empty for a field that is absent.
func (i info) text(name string) string {
	for rest := string(i); ; {
		at := strings.Index(rest, name)
		if at < 0 {
			return ""
		}
		startsLine := at == 0 || rest[at-1] == '\n'
		rest = rest[at+len(name):]
		if startsLine && strings.HasPrefix(rest, ":") {
			value, _, _ := strings.Cut(rest[1:], "\r")
			return value
		}
	}
}

// number is 0 for a field that is absent.
func (i info) number(name string) int64 {
	n, _ := strconv.ParseInt(i.text(name), 10, 64)
	return n
}

func (i info) isPrimary() bool { return i.text("role") == "master" }

// identity leaves covered unset.
func (i info) identity() identity {
	id := identity{
		history:    history{run: strings.Clone(i.text("run_id")), replication: strings.Clone(i.text("master_replid"))},
		wasReplica: i.number("total_net_repl_input_bytes") > 0,
	}
	if predecessor := i.text("master_replid2"); strings.Trim(predecessor, "0") != "" {
		id.predecessor = strings.Clone(predecessor)
	}
	return id
}
