package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/schema/model"
)

// requestTimeout bounds a request's wait for its turn and for the metadata store.
const requestTimeout = 15 * time.Second

// Handler serves /subjects, /schemas, /config, /compatibility and /mode. Any other route gets a 404 that names it.
func (r *Registry) Handler() http.Handler {
	listed := []string{"deleted", "deletedOnly", "deleted_only", "offset", "limit"}
	const oneVersion = "/subjects/{subject}/versions/{version}"

	mux := http.NewServeMux()
	handle(mux, "GET /subjects", reading(r, listSubjects), slices.Concat(listed, []string{"subjectPrefix"})...)
	handle(mux, "POST /subjects/{subject}", r.lookUp, "deleted")
	handle(mux, "DELETE /subjects/{subject}", writing(r, deleteSubject), "permanent")
	handle(mux, "GET /subjects/{subject}/versions", reading(r, listVersions), listed...)
	handle(mux, "POST /subjects/{subject}/versions", r.register)
	handle(mux, "GET "+oneVersion, reading(r, getVersion), "deleted")
	handle(mux, "GET "+oneVersion+"/schema", reading(r, getVersionText), "deleted")
	handle(mux, "GET "+oneVersion+"/referencedby", reading(r, listReferrers), "deleted", "offset", "limit")
	handle(mux, "DELETE "+oneVersion, writing(r, deleteVersion), "permanent")

	handle(mux, "GET /schemas", reading(r, listSchemas), "subjectPrefix", "deleted", "latestOnly", "offset", "limit")
	handle(mux, "GET /schemas/types", func(*request) ([]model.Format, error) { return formats, nil })
	handle(mux, "GET /schemas/ids/{id}", reading(r, getSchema), "subject", "fetchMaxId")
	handle(mux, "GET /schemas/ids/{id}/schema", reading(r, getSchemaText), "subject")
	// Clients ask these right after they register, and an id that this broker knows may have a use that it does not.
	handle(mux, "GET /schemas/ids/{id}/subjects", readingNewest(r, listSubjectsOfID), "subject", "deleted", "offset", "limit")
	handle(mux, "GET /schemas/ids/{id}/versions", readingNewest(r, listVersionsOfID), "subject", "deleted", "offset", "limit")

	handle(mux, "POST /compatibility/subjects/{subject}/versions", r.checkCompatibility, "verbose")
	handle(mux, "POST /compatibility"+oneVersion, r.checkCompatibility, "verbose")
	for _, scope := range []string{"", "/{$}", "/{subject}"} {
		handle(mux, "GET /config"+scope, reading(r, getLevel), "defaultToGlobal")
		handle(mux, "PUT /config"+scope, r.setLevel)
		handle(mux, "DELETE /config"+scope, writing(r, resetLevel))
		handle(mux, "GET /mode"+scope, getMode, "defaultToGlobal")
		mux.HandleFunc("/mode"+scope, func(w http.ResponseWriter, _ *http.Request) {
			fail(w, refuse(invalidMode, "Changing the mode is not supported: it is always READWRITE."))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, raw *http.Request) {
		fail(w, refuse(noRoute, "The registry does not support %.20s %.200s", raw.Method, raw.URL.Path))
	})
	return mux
}

// bareText is a reply that is sent as it is, and not as JSON.
type bareText string

func handle[Reply any](mux *http.ServeMux, pattern string, answer func(*request) (Reply, error), parameters ...string) {
	// These are about any schema that a request brings or an answer shows. franz-go repeats them on all the calls of one
	// operation, whether or not they have a schema.
	parameters = slices.Concat(parameters, []string{"normalize", "format"})
	mux.HandleFunc(pattern, func(w http.ResponseWriter, raw *http.Request) {
		ctx, cancel := context.WithTimeout(raw.Context(), requestTimeout)
		defer cancel()
		raw = raw.WithContext(ctx)
		raw.Body = http.MaxBytesReader(w, raw.Body, maxBodyBytes)
		q, err := parse(raw, parameters)
		var reply Reply
		if err == nil {
			reply, err = answer(q)
		}
		if err != nil {
			fail(w, err)
		} else if text, bare := any(reply).(bareText); bare {
			send(w, http.StatusOK, string(text))
		} else {
			send(w, http.StatusOK, encode(reply))
		}
	})
}

func fail(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*refusalError](err)
	switch {
	case ok:
	case errors.Is(err, context.DeadlineExceeded):
		refusal = &refusalError{timedOut, "The operation timed out, and may or may not have taken effect: " + err.Error()}
	default:
		refusal = &refusalError{storeFailed, "Error in the metadata store: " + err.Error()}
	}
	send(w, refusal.Code.status(), encode(refusal))
}

func send(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // a client that has gone needs no answer
}

func reading[Reply any](r *Registry, answer func(*catalog, *request) (Reply, error)) func(*request) (Reply, error) {
	return func(q *request) (Reply, error) {
		return read(q.Context(), r, func(c *catalog) (Reply, error) { return answer(c, q) })
	}
}

// readingNewest is for answers that lag would make wrong without their being refusals.
func readingNewest[Reply any](r *Registry, answer func(*catalog, *request) (Reply, error)) func(*request) (Reply, error) {
	return func(q *request) (reply Reply, _ error) {
		if err := r.CatchUp(q.Context()); err != nil {
			return reply, err
		}
		return reading(r, answer)(q)
	}
}

func writing[Reply any](r *Registry, plan func(*catalog, edits, *request) (Reply, error)) func(*request) (Reply, error) {
	return func(q *request) (Reply, error) {
		return write(q.Context(), r, func(c *catalog, planned edits) (Reply, error) { return plan(c, planned, q) })
	}
}
