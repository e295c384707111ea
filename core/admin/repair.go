package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/cluster"
)

const repairPath = "/cluster/repair"

// Repairer is what the repair route needs of the controller.
type Repairer interface {
	// Repair checks the logs of the partitions that a Selection covers, and rebuilds the damaged ones.
	Repair(ctx context.Context, topic string, partition int32) ([]cluster.Repaired, error)
}

// RepairAPI is POST /cluster/repair.
func RepairAPI(repairer Repairer) guard.API {
	return guard.API{Refuse: writeRefusal, Routes: []guard.Route{
		{Pattern: "POST " + repairPath, Needs: guard.OnCluster(kmsg.ACLOperationAlter), Serve: repair(repairer)},
	}}
}

func repair(repairer Repairer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		selection, err := parseSelection(r.URL.RawQuery)
		if err != nil {
			writeError(w, http.StatusBadRequest, "INVALID_REQUEST", err.Error())
			return
		}
		restart := suspendWriteTimeout(w)
		repaired, err := repairer.Repair(r.Context(), selection.Topic, selection.Partition)
		restart()
		switch {
		case err == nil:
			writeJSON(w, http.StatusOK, orEmpty(repaired))
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			writeError(w, http.StatusNotFound, "UNKNOWN_TOPIC", err.Error())
		default:
			writeError(w, http.StatusServiceUnavailable, "UNAVAILABLE", "the repair did not finish: "+err.Error())
		}
	}
}
