package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
)

const rowsPerPage = 50

// statusError is the body of a route's failure.
type statusError struct {
	status  int
	Message string `json:"error"`
}

func (e *statusError) Error() string { return e.Message }

func failf(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

// serveJSON answers with a view, or with why there is none.
func serveJSON[View any](build func(*http.Request) (View, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		view, err := build(r)
		if err == nil {
			writeJSON(w, http.StatusOK, view)
			return
		}
		failure := &statusError{http.StatusServiceUnavailable, err.Error()}
		errors.As(err, &failure)
		writeJSON(w, failure.status, failure)
	}
}

func refuse(w http.ResponseWriter, refusal *guard.RefusedError) {
	writeJSON(w, refusal.Status, statusError{Message: refusal.Reason})
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	protect(w.Header())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a page that has gone needs no answer
}

// wholeNumber reads a query parameter from 0 to most.
func wholeNumber(r *http.Request, name string, absent, most int64) (int64, error) {
	text := r.FormValue(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, failf(http.StatusBadRequest, "%s must be a whole number from 0 to %d, not %.50q", name, most, text)
	}
	return n, nil
}

// nameFilter passes the names that the sender may describe, and that hold the parameter "filter" in any case.
func nameFilter(r *http.Request, kind kmsg.ACLResourceType) func(name string) bool {
	sender, wanted := auth.SubjectOf(r.Context()), strings.ToLower(r.FormValue("filter"))
	return func(name string) bool {
		return strings.Contains(strings.ToLower(name), wanted) && sender.May(kmsg.ACLOperationDescribe, kind, name)
	}
}

func mayDescribeTopic(r *http.Request, name string) bool {
	return auth.SubjectOf(r.Context()).May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name)
}

// paging is the place of a page in its list.
type paging struct {
	Page    int `json:"page"` // from 0
	PerPage int `json:"per_page"`
	Total   int `json:"total"`
}

// pageOf returns the page that a query parameter names, or the nearest: the list may have shrunk.
func pageOf[Row any](r *http.Request, parameter string, rows []Row) ([]Row, paging) {
	asked, _ := strconv.Atoi(r.FormValue(parameter)) // what is no number is nearest to the first
	page := max(min(asked, (len(rows)-1)/rowsPerPage), 0)
	return rows[page*rowsPerPage : min((page+1)*rowsPerPage, len(rows))], paging{Page: page, PerPage: rowsPerPage, Total: len(rows)}
}

// amount is a sum over partitions, of which some may not have been measured.
type amount struct {
	Sum     int64 `json:"sum"`
	Known   int   `json:"known"`
	Unknown int   `json:"unknown"`
}

func (a *amount) add(value int64, known bool) {
	if known {
		a.Sum, a.Known = a.Sum+value, a.Known+1
	} else {
		a.Unknown++
	}
}
