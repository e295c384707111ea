package kafka

import "unsafe"

// fetchPartitionBytes is about what a partition takes in a fetch set, with its entries in the index and the lists.
const fetchPartitionBytes = int(unsafe.Sizeof(fetchPartition{})+2*unsafe.Sizeof(fetchKey{})) + 32

func (s *fetchSet) bytes() int { return fetchPartitionBytes*cap(s.partitions) + s.nameBytes }

// fetchAccount is what a connection's fetches have taken of their station's memory and sessions. Fetch sets may take a
// quarter of what the buffers do. Beyond that a fetch is answered at once, and keeps nothing.
type fetchAccount struct {
	station   *station // nil once the connection has left it
	bytes     int
	sessions  int
	overdrawn bool
}

// enter and leave follow the connection. A nil fetcher has taken nothing.
func (f *fetcher) enter(st *station) {
	if f != nil {
		f.account.station = st
		f.account.post(1)
	}
}

func (f *fetcher) leave() {
	if f != nil && f.account.station != nil {
		f.account.post(-1)
		f.account.station = nil
	}
}

func (a *fetchAccount) post(sign int) {
	a.station.memory.fetchBytes += sign * a.bytes
	a.station.sessionsLeft -= sign * a.sessions
}

// afford counts the request in flight, and reports whether it may wait. It ends a session that there is no room for,
// which clients learn from the answer's session id.
func (f *fetcher) afford() bool {
	a, st := &f.account, f.account.station
	a.post(-1)
	before := a.bytes
	a.bytes = f.session.bytes() + f.sessionless.bytes()
	a.overdrawn = (a.bytes > before || a.overdrawn) && st.memory.fetchBytes+a.bytes > st.memory.limitBytes/4
	if a.overdrawn || (a.sessions == 0 && st.sessionsLeft <= 0) {
		f.session.id, f.sessionID = noSession, noSession
	}
	if a.sessions = 0; f.session.id != noSession {
		a.sessions = 1
	}
	a.post(1)
	return !a.overdrawn
}
