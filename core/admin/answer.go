package admin

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/cluster"
)

// answer is any body of a JSON route.
type answer interface {
	archive.Status | []archive.Status | cluster.Status | []cluster.Offline | []cluster.Repaired | failure
}

// failure is the body of a JSON route's error.
type failure struct {
	Status string  `json:"status"` // always "error"
	Error  problem `json:"error"`
}

type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func writeJSON[T answer](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has hung up needs no answer
}

// orEmpty makes a list that is nil come out as [] rather than null.
func orEmpty[T archive.Status | cluster.BrokerStatus | cluster.Offline | cluster.Repaired](list []T) []T {
	return append([]T{}, list...)
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	writeJSON(w, status, failure{Status: "error", Error: problem{Code: code, Message: message}})
}

var refusalCodes = map[int]string{
	http.StatusUnauthorized: "UNAUTHORIZED", http.StatusForbidden: "FORBIDDEN", http.StatusServiceUnavailable: "UNAVAILABLE",
}

func writeRefusal(w http.ResponseWriter, refusal *guard.RefusedError) {
	writeError(w, refusal.Status, refusalCodes[refusal.Status], refusal.Reason)
}

// suspendWriteTimeout is for work that may take minutes: the timeout starts when that is done. Setting a deadline fails
// only on a closed connection, which ends the request's context too.
func suspendWriteTimeout(w http.ResponseWriter) (restart func()) {
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Time{})
	return func() { _ = connection.SetWriteDeadline(time.Now().Add(writeTimeout)) }
}
