package group

// tally counts how many members name each thing. It holds no zeros.
type tally map[string]int

func (t tally) add(name string, change int) {
	if t[name] += change; t[name] == 0 {
		delete(t, name)
	}
}

func (t tally) addProtocols(protocols []protocol, change int) {
	for _, p := range protocols {
		t.add(p.name, change)
	}
}

// winner returns the name with the highest count, or "" if there is none. A tie goes to the first
// in name order.
func (t tally) winner() string {
	winner, most := "", 0
	for name, count := range t {
		if count > most || (count == most && name < winner) {
			winner, most = name, count
		}
	}
	return winner
}

// firstShared returns the first of the protocols that so many members all support.
func (t tally) firstShared(protocols []protocol, members int) (name string, found bool) {
	for _, p := range protocols {
		if t[p.name] == members {
			return p.name, true
		}
	}
	return "", false
}
