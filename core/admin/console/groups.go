package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/group"
)

const (
	// maxSortedOffsets bounds the work of sorting by lag, which needs the offsets of every group that matches.
	maxSortedOffsets = 250_000
	shownTopics      = 4
)

type groupsView struct {
	Groups []groupRow `json:"groups"`
	Paging paging     `json:"paging"`
	// Unsorted says that too many groups match to sort them by lag.
	Unsorted bool     `json:"unsorted"`
	Problems []string `json:"problems"` // why groups may be missing
}

// groupRow leaves out the topics that the sender may not describe, and their lag.
type groupRow struct {
	ID           string   `json:"id"`
	State        string   `json:"state"`
	Type         string   `json:"type"`
	ProtocolType string   `json:"protocol_type"`
	Members      int      `json:"members"`
	Coordinator  int32    `json:"coordinator"`
	Topics       []string `json:"topics"`
	MoreTopics   int      `json:"more_topics"`
	Lag          amount   `json:"lag"`
	CommitMs     int64    `json:"commit_ms,omitzero"` // of the newest commit
	Problem      string   `json:"problem,omitempty"`  // why some lag is not known
}

// groupList takes the parameters "filter", "sort" and "page".
func (c *Console) groupList(r *http.Request) (view groupsView, _ error) {
	d, passes := c.controller.Directory(), nameFilter(r, kmsg.ACLResourceTypeGroup)
	var matching []group.Summary
	matching, view.Problems = c.summaries(r.Context(), d)
	slices.Sort(view.Problems)
	matching = slices.DeleteFunc(matching, func(s group.Summary) bool { return !passes(s.ID) })
	slices.SortFunc(matching, func(a, b group.Summary) int { return cmp.Compare(a.ID, b.ID) })
	offsets := 0
	for _, s := range matching {
		offsets += s.Offsets
	}
	switch order := r.FormValue("sort"); {
	case order == "lag" && offsets <= maxSortedOffsets:
		rows := c.groupRows(r, d, matching)
		slices.SortStableFunc(rows, func(a, b groupRow) int { return cmp.Compare(b.Lag.Sum, a.Lag.Sum) })
		view.Groups, view.Paging = pageOf(r, "page", rows)
		return view, nil
	case order == "lag":
		view.Unsorted = true
	case order == "members":
		slices.SortStableFunc(matching, func(a, b group.Summary) int { return cmp.Compare(b.Members, a.Members) })
	}
	matching, view.Paging = pageOf(r, "page", matching)
	view.Groups = c.groupRows(r, d, matching)
	return view, nil
}

func (c *Console) groupRows(r *http.Request, d *cluster.Directory, summaries []group.Summary) []groupRow {
	ids, rows := make([]string, len(summaries)), make([]groupRow, len(summaries))
	for i, s := range summaries {
		ids[i] = s.ID
	}
	details, ends := c.details(r.Context(), d, ids, false), logEnds{}
	for _, detail := range details {
		for _, p := range detail.Positions {
			ends[place{p.Topic, p.Partition}] = figures{}
		}
	}
	c.findEnds(r, d, ends)
	for i, s := range summaries {
		rows[i] = ends.rowOf(s, details[i], c.coordinatorOf(d, s.ID))
	}
	return rows
}

// logEnds has the figures of the partitions that groups read.
type logEnds map[place]figures

// findEnds fills ends in, and removes the partitions that do not exist or that the sender may not describe. It comes after
// the commits are read, so that none seems to be ahead of its log.
func (c *Console) findEnds(r *http.Request, d *cluster.Directory, ends logEnds) {
	maps.DeleteFunc(ends, func(p place, _ figures) bool {
		return d.ByName[p.topic].Partition(p.index) == nil || !mayDescribeTopic(r, p.topic)
	})
	places := slices.Collect(maps.Keys(ends))
	refs := make([]partitionRef, len(places))
	for i, p := range places {
		refs[i] = partitionRef{d.ByName[p.topic].ID, p.index}
	}
	for i, f := range c.measure(r.Context(), d, refs) {
		ends[places[i]] = f
	}
}

// addLag counts as Kafka's tools do: from the committed offset to the high watermark. A negative commit is none.
func (a *amount) addLag(committed int64, f figures) {
	if committed >= 0 {
		a.add(max(f.End-committed, 0), f.Known)
	}
}

func (ends logEnds) rowOf(s group.Summary, detail groupDetail, coordinator int32) groupRow {
	row := groupRow{ID: s.ID, State: s.State, Type: s.Type, ProtocolType: s.ProtocolType, Members: s.Members, Coordinator: coordinator, Problem: detail.Problem}
	if detail.Problem != "" {
		row.Lag.Unknown++
	}
	topics := map[string]bool{}
	for _, p := range detail.Positions {
		if f, visible := ends[place{p.Topic, p.Partition}]; visible {
			row.Lag.addLag(p.Offset, f)
			topics[p.Topic], row.CommitMs, row.Problem = true, max(row.CommitMs, p.CommitMs), cmp.Or(row.Problem, f.Problem)
		}
	}
	row.Topics = slices.Sorted(maps.Keys(topics))[:min(len(topics), shownTopics)]
	row.MoreTopics = len(topics) - len(row.Topics)
	return row
}

type groupView struct {
	Group         groupRow      `json:"group"`
	Members       []memberRow   `json:"members"`
	MembersPaging paging        `json:"members_paging"`
	Positions     []positionRow `json:"positions"`
	Paging        paging        `json:"paging"`
}

type memberRow struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
	Lag        amount `json:"lag"`
}

// positionRow is a partition that a group has committed in, or has assigned. An offset of -1 is none, or not known.
type positionRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed,string"`
	CommitMs  int64  `json:"commit_ms,omitzero"`
	End       int64  `json:"end,string"`
	Lag       amount `json:"lag"`
	Expired   bool   `json:"expired"` // the log no longer has the committed offset
	Member    string `json:"member,omitempty"`
	Problem   string `json:"problem,omitempty"`
}

// group takes the parameters "group", "page" and "members_page". The partitions with most lag come first.
func (c *Console) group(r *http.Request) (view groupView, _ error) {
	d, id := c.controller.Directory(), r.URL.Query().Get("group")
	var detail groupDetail
	if d.ByName[cluster.OffsetsTopic] != nil {
		detail = c.details(r.Context(), d, []string{id}, true)[0]
	}
	if detail.Problem != "" {
		return view, errors.New(detail.Problem)
	}
	if !detail.Found {
		return view, failf(http.StatusNotFound, "there is no group %.250q", id)
	}
	committed, ends := map[place]group.Position{}, logEnds{}
	for _, p := range detail.Positions {
		at := place{p.Topic, p.Partition}
		committed[at], ends[at] = p, figures{}
	}
	readers := readersOf(detail.Members)
	for at := range readers {
		ends[at] = figures{}
	}
	c.findEnds(r, d, ends)
	members, positions := ends.rowsOf(detail.Members, readers, committed)
	view.Group = ends.rowOf(detail.Summary, detail, c.coordinatorOf(d, id))
	view.Members, view.MembersPaging = pageOf(r, "members_page", members)
	view.Positions, view.Paging = pageOf(r, "page", positions)
	return view, nil
}

// readersOf says which of members has each partition.
func readersOf(members []group.RosterMember) map[place]int {
	readers := map[place]int{}
	for i, m := range members {
		for topic, indexes := range m.Assigned {
			for _, index := range indexes {
				readers[place{topic, index}] = i
			}
		}
	}
	return readers
}

func (ends logEnds) rowsOf(roster []group.RosterMember, readers map[place]int, committed map[place]group.Position) (members []memberRow, positions []positionRow) {
	for _, m := range roster {
		members = append(members, memberRow{ID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.Host})
	}
	for at, f := range ends {
		row := positionRow{Topic: at.topic, Partition: at.index, Committed: -1, End: -1, Problem: f.Problem}
		if p, has := committed[at]; has && p.Offset >= 0 {
			row.Committed, row.CommitMs, row.Expired = p.Offset, p.CommitMs, p.Offset < f.Start
		}
		if row.Lag.addLag(row.Committed, f); f.Known {
			row.End = f.End
		}
		if i, assigned := readers[at]; assigned {
			row.Member = members[i].ID
			members[i].Partitions++
			members[i].Lag.addLag(row.Committed, f)
		}
		positions = append(positions, row)
	}
	slices.SortFunc(members, func(a, b memberRow) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(positions, func(a, b positionRow) int {
		return cmp.Or(cmp.Compare(b.Lag.Sum, a.Lag.Sum), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return members, positions
}
