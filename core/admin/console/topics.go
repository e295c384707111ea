package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
)

type topicsView struct {
	Topics   []topicRow `json:"topics"`
	Paging   paging     `json:"paging"`
	Buffered bool       `json:"buffered"`
	Outage   outage     `json:"outage"`
}

type topicRow struct {
	Name       string             `json:"name"`
	Internal   bool               `json:"internal"`
	Compacted  bool               `json:"compacted"`
	Partitions int                `json:"partitions"`
	Offline    int                `json:"offline"`
	Archive    config.ArchiveKind `json:"archive,omitempty"` // empty if it is turned off
	Holdings   holdings           `json:"holdings"`
}

// topicOrders are what the list can be sorted by, largest first, other than by name.
var topicOrders = map[string]func(topicRow) int64{
	"partitions": func(t topicRow) int64 { return int64(t.Partitions) },
	"offsets":    func(t topicRow) int64 { return t.Holdings.Offsets.Sum },
	"local":      func(t topicRow) int64 { return t.Holdings.LocalBytes.Sum },
	"buffer":     func(t topicRow) int64 { return t.Holdings.BufferBytes.Sum },
	"stored":     func(t topicRow) int64 { return t.Holdings.StoredBytes.Sum },
	"lag":        func(t topicRow) int64 { return t.Holdings.LagBytes.Sum },
}

// compareTopics orders by name, with the internal ones last.
func compareTopics(a, b string) int {
	switch internal := cluster.IsInternal(a); {
	case internal == cluster.IsInternal(b):
		return cmp.Compare(a, b)
	case internal:
		return +1
	default:
		return -1
	}
}

// topics takes the parameters "filter", "sort" and "page". In order of name it measures only the page's topics.
func (c *Console) topics(r *http.Request) (topicsView, error) {
	d, status, passes := c.controller.Directory(), c.controller.Status(), nameFilter(r, kmsg.ACLResourceTypeTopic)
	matching := slices.DeleteFunc(slices.Collect(maps.Values(d.ByName)), func(t *cluster.Topic) bool { return !passes(t.Name) })
	slices.SortFunc(matching, func(a, b *cluster.Topic) int { return compareTopics(a.Name, b.Name) })
	offline := c.offline(r.Context(), status)
	view := topicsView{Buffered: status.Buffered, Outage: offline.shownTo(r)}
	if weight := topicOrders[r.FormValue("sort")]; weight != nil {
		rows := c.topicRows(r.Context(), d, matching, offline)
		slices.SortStableFunc(rows, func(a, b topicRow) int { return cmp.Compare(weight(b), weight(a)) })
		view.Topics, view.Paging = pageOf(r, "page", rows)
	} else {
		matching, view.Paging = pageOf(r, "page", matching)
		view.Topics = c.topicRows(r.Context(), d, matching, offline)
	}
	return view, nil
}

func (c *Console) topicRows(ctx context.Context, d *cluster.Directory, topics []*cluster.Topic, offline offlineSet) []topicRow {
	measured, rows := c.measure(ctx, d, refsOf(topics...)), make([]topicRow, len(topics))
	for i, t := range topics {
		rows[i], measured = rowOf(t, measured[:len(t.Partitions)], offline), measured[len(t.Partitions):]
	}
	return rows
}

func rowOf(t *cluster.Topic, measured []figures, offline offlineSet) topicRow {
	row := topicRow{Name: t.Name, Internal: t.Internal, Compacted: t.Settings.Compact, Partitions: len(t.Partitions), Holdings: sumOf(measured...)}
	if archive.Enabled(t.Settings) {
		row.Archive = t.Settings.Archive.Kind
	}
	for i := range t.Partitions {
		if _, is := offline.causes[place{t.Name, int32(i)}]; is {
			row.Offline++
		}
	}
	return row
}

type topicView struct {
	Topic       topicRow       `json:"topic"`
	Partitions  []partitionRow `json:"partitions"`
	Paging      paging         `json:"paging"`
	Buffered    bool           `json:"buffered"`
	MayRead     bool           `json:"may_read"`
	MaySettings bool           `json:"may_settings"`
}

// partitionRow has a shard and offsets only if its holdings are known. Offsets are text, since they may exceed 2^53.
type partitionRow struct {
	Index    int32    `json:"index"`
	Broker   int32    `json:"broker"`
	Offline  string   `json:"offline,omitempty"` // the cause
	Shard    int      `json:"shard"`
	Start    int64    `json:"start,string"`
	End      int64    `json:"end,string"`
	Holdings holdings `json:"holdings"`
}

func (c *Console) pathTopic(r *http.Request) (*cluster.Directory, *cluster.Topic, error) {
	d, name := c.controller.Directory(), r.PathValue("topic")
	if t := d.ByName[name]; t != nil {
		return d, t, nil
	}
	return nil, nil, failf(http.StatusNotFound, "there is no topic %.250q", name)
}

// topic takes the parameter "page". Offline partitions come first.
func (c *Console) topic(r *http.Request) (topicView, error) {
	d, t, err := c.pathTopic(r)
	if err != nil {
		return topicView{}, err
	}
	status, sender := c.controller.Status(), auth.SubjectOf(r.Context())
	offline, measured := c.offline(r.Context(), status), c.measure(r.Context(), d, refsOf(t))
	view := topicView{
		Topic: rowOf(t, measured, offline), Buffered: status.Buffered,
		MayRead:     sender.May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, t.Name),
		MaySettings: sender.May(kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic, t.Name),
	}
	var down, up []int32
	for index := range int32(len(t.Partitions)) {
		if _, is := offline.causes[place{t.Name, index}]; is {
			down = append(down, index)
		} else {
			up = append(up, index)
		}
	}
	var shown []int32
	shown, view.Paging = pageOf(r, "page", append(down, up...))
	for _, index := range shown {
		f := measured[index]
		view.Partitions = append(view.Partitions, partitionRow{
			Index: index, Broker: t.Assignments[index].Owner, Offline: offline.causes[place{t.Name, index}].Reason,
			Shard: f.Shard, Start: f.Start, End: f.End, Holdings: sumOf(f),
		})
	}
	return view, nil
}

type settingRow struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
	Inert  bool   `json:"inert"` // it tunes something that Penstock does not have
	About  string `json:"about"`
}

var sourceNames = map[config.Source]string{
	config.SourceTopic: "topic", config.SourceBroker: "broker", config.SourceCluster: "cluster", config.SourceFile: "file", config.SourceDefault: "default",
}

func (c *Console) settings(r *http.Request) (rows []settingRow, err error) {
	_, t, err := c.pathTopic(r)
	if err != nil {
		return nil, err
	}
	for setting, values := range config.DescribeTopic(c.controller.TopicDefaults(), t.Overrides) {
		row := settingRow{Name: setting.Name, Source: sourceNames[config.SourceDefault], Inert: setting.Support == config.NoMeaning, About: setting.Documentation()}
		if len(values) > 0 {
			row.Value, row.Source = values[0].Value, sourceNames[values[0].Source]
		}
		rows = append(rows, row)
	}
	return rows, nil
}
