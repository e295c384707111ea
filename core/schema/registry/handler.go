package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/schema/model"
)

// requestTimeout bounds a request's wait for its turn and for the metadata store.
const requestTimeout = 15 * time.Second

// API is /subjects, /schemas, /config, /compatibility and /mode. Any other route gets a 404 that names it. The routes that
// any user may call show only the subjects that it may describe.
func (r *Registry) API() guard.API {
	const oneVersion = "/subjects/{subject}/versions/{version}"
	listed := []string{"deleted", "deletedOnly", "deleted_only", "offset", "limit"}
	describe, change, remove := onSubject(kmsg.ACLOperationDescribe), onSubject(kmsg.ACLOperationWrite), onSubject(kmsg.ACLOperationDelete)
	routes := []guard.Route{
		route("GET /subjects", guard.AnyUser, reading(r, listSubjects), slices.Concat(listed, []string{"subjectPrefix"})...),
		route("POST /subjects/{subject}", describe, r.lookUp, "deleted"),
		route("DELETE /subjects/{subject}", remove, writing(r, deleteSubject), "permanent"),
		route("GET /subjects/{subject}/versions", describe, reading(r, listVersions), listed...),
		route("POST /subjects/{subject}/versions", change, r.register),
		route("GET "+oneVersion, describe, reading(r, getVersion), "deleted"),
		route("GET "+oneVersion+"/schema", describe, reading(r, getVersionText), "deleted"),
		route("GET "+oneVersion+"/referencedby", describe, reading(r, listReferrers), "deleted", "offset", "limit"),
		route("DELETE "+oneVersion, remove, writing(r, deleteVersion), "permanent"),

		route("GET /schemas", guard.AnyUser, reading(r, listSchemas), "subjectPrefix", "deleted", "latestOnly", "offset", "limit"),
		route("GET /schemas/types", guard.AnyUser, func(*request) ([]model.Format, error) { return formats, nil }),
		route("GET /schemas/ids/{id}", guard.AnyUser, reading(r, getSchema), "subject", "fetchMaxId"),
		route("GET /schemas/ids/{id}/schema", guard.AnyUser, reading(r, getSchemaText), "subject"),
		// Clients ask these right after they register, and an id that this broker knows may have a use that it does not.
		route("GET /schemas/ids/{id}/subjects", guard.AnyUser, readingNewest(r, listSubjectsOfID), "subject", "deleted", "offset", "limit"),
		route("GET /schemas/ids/{id}/versions", guard.AnyUser, readingNewest(r, listVersionsOfID), "subject", "deleted", "offset", "limit"),

		route("POST /compatibility/subjects/{subject}/versions", describe, r.checkCompatibility, "verbose"),
		route("POST /compatibility"+oneVersion, describe, r.checkCompatibility, "verbose"),

		{Pattern: "/", Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, raw *http.Request) {
			fail(w, refuse(noRoute, "The registry does not support %.20s %.200s", raw.Method, raw.URL.Path))
		}},
	}
	return guard.API{
		Routes: slices.Concat(routes, r.settings("", guard.OnCluster), r.settings("/{$}", guard.OnCluster), r.settings("/{subject}", onSubject)),
		Refuse: func(w http.ResponseWriter, refusal *guard.RefusedError) { fail(w, turnedAway(refusal)) },
	}
}

// settings are the routes of a subject's level and mode, or of the whole registry's.
func (r *Registry) settings(scope string, on func(kmsg.ACLOperation) guard.Right) []guard.Route {
	describe, alter := on(kmsg.ACLOperationDescribeConfigs), on(kmsg.ACLOperationAlterConfigs)
	return []guard.Route{
		route("GET /config"+scope, describe, reading(r, getLevel), "defaultToGlobal"),
		route("PUT /config"+scope, alter, r.setLevel),
		route("DELETE /config"+scope, alter, writing(r, resetLevel)),
		route("GET /mode"+scope, describe, getMode, "defaultToGlobal"),
		{Pattern: "/mode" + scope, Needs: alter, Serve: func(w http.ResponseWriter, _ *http.Request) {
			fail(w, refuse(invalidMode, "Changing the mode is not supported: it is always READWRITE."))
		}},
	}
}

// bareText is a reply that is sent as it is, and not as JSON.
type bareText string

func route[Reply any](pattern string, needs guard.Right, answer func(*request) (Reply, error), parameters ...string) guard.Route {
	// These are about any schema that a request brings or an answer shows. franz-go repeats them on all the calls of one
	// operation, whether or not they have a schema.
	parameters = slices.Concat(parameters, []string{"normalize", "format"})
	return guard.Route{Pattern: pattern, Needs: needs, Serve: func(w http.ResponseWriter, raw *http.Request) {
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
	}}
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
