package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	mediaType    = "application/vnd.schemaregistry.v1+json"
	maxBodyBytes = 2 * maxSchemaBytes
)

// None of these can be sent by another origin's form.
var mediaTypes = []string{mediaType, "application/vnd.schemaregistry+json", "application/json", "application/octet-stream"}

var formats = []model.Format{model.Avro, model.JSON, model.Protobuf}

// request has its path and its query parsed. What its route does not take is zero.
type request struct {
	*http.Request
	sender  auth.Subject
	subject string
	version int
	id      int32

	visibility    visibility
	subjectPrefix string
	offset, limit int // a negative limit is none

	serialized, normalize, permanent, verbose, latestOnly, defaultToGlobal, fetchMaxID bool
}

// parse refuses a query parameter that is not among those given.
func parse(raw *http.Request, parameters []string) (*request, error) {
	q := &request{Request: raw, sender: auth.SubjectOf(raw.Context()), visibility: liveOnly, limit: -1}
	if err := q.parsePath(); err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(raw.URL.RawQuery)
	if err != nil {
		return nil, refuse(badRequest, "Invalid query: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(parameters, name) {
			return nil, refuse(badRequest, "The parameter %.100q is not supported here. This route takes %v.", name, parameters)
		}
		if len(query[name]) > 1 {
			return nil, refuse(badRequest, "The parameter %q may be given only once.", name)
		}
		if value := query.Get(name); !q.set(name, value) {
			return nil, refuse(badRequest, "The value %.100q is not supported for the parameter %q.", value, name)
		}
	}
	return q, nil
}

func (q *request) parsePath() (err error) {
	if q.subject = q.PathValue("subject"); !isSubject(q.subject) {
		return refuse(invalidSubject, "The subject %.100q is invalid: it must be at most %d bytes of text, and contexts are not supported.",
			q.subject, maxSubjectBytes)
	}
	if text := q.PathValue("id"); text != "" {
		if q.id, err = parseID(text); err != nil {
			return refuse(schemaNotFound, "Schema %.100s not found", text)
		}
	}
	if text := q.PathValue("version"); text == "latest" || text == "-1" {
		q.version = latest
	} else if q.version, err = strconv.Atoi(text); text != "" && (err != nil || q.version < 1) {
		return refuse(invalidVersion, "The version %.100q is invalid: it must be a positive number or \"latest\".", text)
	}
	return nil
}

func isSubject(name string) bool {
	inContext := strings.HasPrefix(name, ":.") || strings.HasPrefix(name, ":*:")
	return len(name) <= maxSubjectBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) && !inContext
}

// set reports whether the value is a good one.
func (q *request) set(name, value string) bool {
	on, err := strconv.ParseBool(value)
	switch name {
	case "subject": // it chooses the context in which an id is looked up, and there is only one
		return isSubject(value)
	case "subjectPrefix": // ":*:" is every context, and the default of Confluent's client
		q.subjectPrefix = strings.TrimPrefix(value, ":*:")
		return isSubject(q.subjectPrefix)
	case "format":
		q.serialized = value == "serialized"
		return q.serialized || value == ""
	case "offset":
		q.offset, err = strconv.Atoi(value)
		return err == nil && q.offset >= 0
	case "limit":
		q.limit, err = strconv.Atoi(value)
	case "deleted":
		q.visibility.deleted = q.visibility.deleted || on
	case "deletedOnly", "deleted_only":
		if on {
			q.visibility = deletedOnly
		}
	case "normalize":
		q.normalize = on
	case "permanent":
		q.permanent = on
	case "verbose":
		q.verbose = on
	case "latestOnly":
		q.latestOnly = on
	case "defaultToGlobal":
		q.defaultToGlobal = on
	case "fetchMaxId":
		q.fetchMaxID = on
	}
	return err == nil
}

// page returns the part of a list that the request asks for. It is never nil, which JSON would show as null.
func page[Item any](q *request, items []Item) []Item {
	items = items[min(q.offset, len(items)):]
	if q.limit >= 0 {
		items = items[:min(q.limit, len(items))]
	}
	return append([]Item{}, items...)
}

// readBody refuses a field that Body does not have.
func readBody[Body any](q *request) (body Body, err error) {
	if given, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type")); !slices.Contains(mediaTypes, given) {
		return body, refuse(badMediaType, "The Content-Type must be one of %v.", mediaTypes)
	}
	decoder := json.NewDecoder(q.Body)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return body, nil
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, refuse(schemaTooLarge, "The body is too large: a schema may have %d bytes.", maxSchemaBytes)
	}
	return body, refuse(badRequest, "The body is invalid, or has a field that is not supported: %.200s",
		cmp.Or(err, errors.New("more follows the object")).Error())
}

// schemaBody also has the fields that clients send empty when they do not use them.
type schemaBody struct {
	Schema
	ID       int                        `json:"id"`
	Version  int                        `json:"version"`
	Metadata map[string]json.RawMessage `json:"metadata"`
	RuleSet  map[string]json.RawMessage `json:"ruleSet"`
}

func (q *request) schema() (Schema, error) {
	body, err := readBody[schemaBody](q)
	body.Format = cmp.Or(body.Format, model.Avro)
	switch {
	case err != nil:
	case body.ID > 0 || body.Version > 0:
		err = refuse(notPermitted, `The fields "id" and "version" are not supported: the registry chooses both.`)
	case len(body.Metadata)+len(body.RuleSet) > 0:
		err = refuse(notPermitted, `The fields "metadata" and "ruleSet" are not supported.`)
	case !slices.Contains(formats, body.Format):
		err = refuse(invalidSchema, "Invalid schema type %.100q. The types are %v.", body.Format, formats)
	case strings.TrimSpace(body.Text) == "":
		err = refuse(invalidSchema, "Empty schema")
	default:
		err = cmp.Or(checkReferences(body.References), q.checkSeesReferences(body.References))
	}
	return body.Schema, err
}

func checkReferences(references []Reference) error {
	names := map[string]bool{}
	for _, reference := range references {
		if reference.Name == "" || names[reference.Name] || len(names) == maxReferences {
			return refuse(invalidSchema, "Invalid schema: it may have up to %d references, each with a name of its own.", maxReferences)
		}
		names[reference.Name] = true
	}
	return nil
}
