package admin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/cluster"
)

const (
	clusterStatusPath = "/cluster/status"
	acceptLossPath    = "/cluster/accept-loss"
)

// AllPartitions stands for every partition of a topic.
const AllPartitions int32 = -1

// Cluster is what the cluster routes need of the controller.
type Cluster interface {
	Status() cluster.Status
	// AcceptLoss lets the offline partitions that a Selection covers go on without their lost tails, and returns them.
	AcceptLoss(ctx context.Context, topic string, partition int32) ([]cluster.Offline, error)
}

// Selection names one partition, a topic (with AllPartitions), or everything (with no topic either).
type Selection struct {
	Topic     string
	Partition int32
}

// Covers reports whether the selection includes p.
func (s Selection) Covers(p cluster.Offline) bool {
	return (s.Topic == "" || s.Topic == p.Topic) && (s.Partition == AllPartitions || s.Partition == p.Partition)
}

func (s Selection) query() string {
	switch {
	case s.Topic == "":
		return "all=true"
	case s.Partition == AllPartitions:
		return url.Values{"topic": {s.Topic}}.Encode()
	default:
		return url.Values{"topic": {s.Topic}, "partition": {strconv.Itoa(int(s.Partition))}}.Encode()
	}
}

// parseSelection takes nothing but what query makes, in any order. A parameter that is misspelt, repeated or empty
// must not widen what is given up.
func parseSelection(query string) (Selection, error) {
	values, err := url.ParseQuery(query)
	s := Selection{Topic: values.Get("topic"), Partition: AllPartitions}
	if partition, err := strconv.ParseUint(values.Get("partition"), 10, 31); err == nil {
		s.Partition = int32(partition)
	}
	if err != nil || values.Encode() != s.query() {
		return Selection{}, errors.New("the query must be topic=NAME, topic=NAME&partition=N or all=true")
	}
	return s, nil
}

// ClusterAPI is GET /cluster/status and POST /cluster/accept-loss.
func ClusterAPI(c Cluster) guard.API {
	return guard.API{Refuse: writeRefusal, Routes: []guard.Route{
		{Pattern: "GET " + clusterStatusPath, Needs: guard.OnCluster(kmsg.ACLOperationDescribe), Serve: clusterStatus(c)},
		{Pattern: "POST " + acceptLossPath, Needs: guard.OnCluster(kmsg.ACLOperationAlter), Serve: acceptLoss(c)},
	}}
}

func clusterStatus(c Cluster) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status := c.Status()
		status.Brokers, status.Offline = orEmpty(status.Brokers), orEmpty(status.Offline)
		writeJSON(w, http.StatusOK, status)
	}
}

func acceptLoss(c Cluster) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		selection, err := parseSelection(r.URL.RawQuery)
		if err != nil {
			writeError(w, http.StatusBadRequest, "INVALID_REQUEST", err.Error())
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), writeTimeout/2) // while there is still time to say why
		defer cancel()
		switch accepted, err := c.AcceptLoss(ctx, selection.Topic, selection.Partition); {
		case err == nil:
			writeJSON(w, http.StatusOK, orEmpty(accepted))
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			writeError(w, http.StatusNotFound, "UNKNOWN_TOPIC", err.Error())
		default:
			writeError(w, http.StatusServiceUnavailable, "UNAVAILABLE", "the loss may not have been accepted: "+err.Error())
		}
	}
}
