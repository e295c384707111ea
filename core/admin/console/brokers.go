package console

import (
	"cmp"
	"math"
	"net/http"

	"github.com/penstock-io/penstock/core/cluster"
)

// overviewView is the cluster's health, and one broker's activity.
type overviewView struct {
	Brokers    []cluster.BrokerStatus `json:"brokers"`
	Connected  bool                   `json:"connected"`
	Topics     int                    `json:"topics"`
	UserTopics int                    `json:"user_topics"`
	Partitions int                    `json:"partitions"`
	Unsettled  int                    `json:"unsettled"`
	Outage     outage                 `json:"outage"`

	Activity activity `json:"activity"`
	Problem  string   `json:"problem,omitempty"` // why there is no activity
}

// overview takes the parameters "broker", by default this one, and "after_ms", the time of the newest point that the page has.
func (c *Console) overview(r *http.Request) (view overviewView, err error) {
	node, badNode := wholeNumber(r, "broker", int64(c.controller.NodeID()), math.MaxInt32)
	afterMs, badTime := wholeNumber(r, "after_ms", 0, math.MaxInt64)
	if err := cmp.Or(badNode, badTime); err != nil {
		return view, err
	}
	status, topics := c.controller.Status(), c.controller.Directory().ByName
	view = overviewView{Brokers: status.Brokers, Connected: status.Connected, Topics: len(topics), Partitions: status.Partitions, Unsettled: status.Unsettled}
	for _, t := range topics {
		if !t.Internal {
			view.UserTopics++
		}
	}
	view.Outage = c.offline(r.Context(), status).shownTo(r)
	a := c.ask(r.Context(), int32(node), question{Subject: aboutActivity, AfterMs: afterMs})
	view.Activity, view.Problem = a.Activity, a.Failure
	return view, nil
}

type brokersView struct {
	Brokers   []brokerRow `json:"brokers"`
	Connected bool        `json:"connected"`
}

type brokerRow struct {
	cluster.BrokerStatus
	Shards  int     `json:"shards,omitzero"`
	Load    *load   `json:"load,omitempty"`
	Drives  []drive `json:"drives"`
	Problem string  `json:"problem,omitempty"`
}

// drive is a WAL directory.
type drive struct {
	Path        string `json:"path"`
	TotalBytes  int64  `json:"total_bytes"`
	UsableBytes int64  `json:"usable_bytes"`
	Problem     string `json:"problem,omitempty"`
}

func (c *Console) brokers(r *http.Request) (brokersView, error) {
	status := c.controller.Status()
	activities := c.askAll(r.Context(), question{Subject: aboutActivity, AfterMs: math.MaxInt64})
	answering := map[int32]question{}
	for node, a := range activities {
		if a.Failure == "" {
			answering[node] = question{Subject: aboutDrives}
		}
	}
	drives := c.askEach(r.Context(), answering)
	view := brokersView{Connected: status.Connected}
	for _, b := range status.Brokers {
		a, d := activities[b.NodeID], drives[b.NodeID]
		row := brokerRow{BrokerStatus: b, Shards: len(a.Activity.Shards), Drives: d.Drives, Problem: cmp.Or(a.Failure, d.Failure)}
		if row.Shards > 0 {
			row.Load = &a.Activity.Total
		}
		view.Brokers = append(view.Brokers, row)
	}
	return view, nil
}

func (c *Console) ownDrives() (drives []drive) {
	for _, report := range c.controller.Drives() {
		drives = append(drives, drive{Path: report.Path, TotalBytes: report.TotalBytes, UsableBytes: report.UsableBytes, Problem: textOf(report.Err)})
	}
	return drives
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
