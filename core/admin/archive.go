package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
)

const (
	statusPath = "/archive/status"
	flushPath  = "/archive/flush/"
)

// Archives is what the archive routes need of the archiver.
type Archives interface {
	Status() []archive.Status
	// Flush returns once what the topic held at the call is in committed archives.
	Flush(ctx context.Context, topic string) (archive.Status, error)
}

// ArchiveAPI is GET /archive/status and POST /archive/flush/{topic}.
func ArchiveAPI(archives Archives) guard.API {
	return guard.API{Refuse: writeRefusal, Routes: []guard.Route{
		{Pattern: "GET " + statusPath, Needs: guard.AnyUser, Serve: archiveStatus(archives)},
		{Pattern: "POST " + flushPath + "{topic}", Needs: guard.OnPathTopic(kmsg.ACLOperationAlter), Serve: flush(archives)},
	}}
}

// archiveStatus lists the topics that the sender may describe.
func archiveStatus(archives Archives) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		sender := auth.SubjectOf(r.Context())
		writeJSON(w, http.StatusOK, slices.DeleteFunc(orEmpty(archives.Status()), func(status archive.Status) bool {
			return !sender.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, status.Topic)
		}))
	}
}

func flush(archives Archives) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		topic, restart := r.PathValue("topic"), suspendWriteTimeout(w)
		status, err := archives.Flush(r.Context(), topic)
		restart()

		refuse := func(status int, code string, cause error) {
			writeError(w, status, code, fmt.Sprintf("cannot flush %.250q: %v", topic, cause))
		}
		switch {
		case err == nil:
			writeJSON(w, http.StatusOK, status)
		case errors.Is(err, archive.ErrUnknownTopic):
			refuse(http.StatusNotFound, "UNKNOWN_TOPIC", err)
		case errors.Is(err, archive.ErrDisabled):
			refuse(http.StatusConflict, "ARCHIVES_DISABLED", err)
		case r.Context().Err() != nil: // or the client has gone, and reads nothing
			refuse(http.StatusServiceUnavailable, "UNAVAILABLE", errors.New("the broker is shutting down"))
		default:
			refuse(http.StatusServiceUnavailable, "UNAVAILABLE", err)
		}
	}
}
