package guard

import (
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/core/auth"
)

// Route is a pattern of http.ServeMux, the right that it needs, and its handler. Unless the route is Open, the handler
// finds its sender with auth.SubjectOf(r.Context()).
type Route struct {
	Pattern string
	Needs   Right
	Serve   http.HandlerFunc
}

// API is routes that have the same clients.
type API struct {
	Routes []Route
	// Refuse answers in the shape that those clients expect of an error. Without it the answer is plain text.
	Refuse func(http.ResponseWriter, *RefusedError)
	// Authorization, if set, stands in for the header of that name, for clients that log in some other way.
	Authorization func(*http.Request) string
	// Tickets lets a sender log in by what auth.Subject.Ticket gave it.
	Tickets bool
}

// Table serves the routes of a listener. It may be added to while it does.
type Table struct {
	gate    *Gate
	origins *http.CrossOriginProtection
	mux     *http.ServeMux

	mu       sync.Mutex
	patterns []string
}

// NewTable returns a table of the routes of apis, behind gate.
func NewTable(gate *Gate, apis ...API) *Table {
	t := &Table{gate: gate, origins: http.NewCrossOriginProtection(), mux: http.NewServeMux()}
	t.Add(apis...)
	return t
}

// Add panics on a route that declares no right, or that clashes with another.
func (t *Table) Add(apis ...API) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, api := range apis {
		for _, route := range api.Routes {
			if !route.Needs.open && route.Needs.check == nil {
				panic("guard: the route " + route.Pattern + " declares no right")
			}
			t.mux.Handle(route.Pattern, &guarded{t, api, route})
			t.patterns = append(t.patterns, route.Pattern)
		}
	}
}

// Patterns lists the routes.
func (t *Table) Patterns() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.patterns)
}

func (t *Table) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, _ := t.mux.Handler(r)
	if _, declared := handler.(*guarded); declared {
		t.mux.ServeHTTP(w, r) // which sets the path's values
		return
	}
	// The mux's own 404, 405 or redirect tells which routes there are.
	(&guarded{table: t, route: Route{Needs: AnyUser, Serve: handler.ServeHTTP}}).ServeHTTP(w, r)
}

// guarded is a route in its table.
type guarded struct {
	table *Table
	api   API
	route Route
}

func (g *guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.route.Needs.open {
		g.route.Serve(w, r)
		return
	}
	subject, refusal := g.admit(r)
	if refusal == nil {
		g.route.Serve(w, r.WithContext(auth.WithSubject(r.Context(), subject)))
		return
	}
	if name, value := refusal.Header(); name != "" {
		w.Header().Set(name, value)
	}
	if g.api.Refuse != nil {
		g.api.Refuse(w, refusal)
	} else {
		http.Error(w, refusal.Reason, refusal.Status)
	}
}

func (g *guarded) admit(r *http.Request) (auth.Subject, *RefusedError) {
	// A browser adds the login that it remembers to a request from any page.
	if g.table.origins.Check(r) != nil {
		return auth.Subject{}, forbid("a web page of another origin may not use this route")
	}
	authorization := r.Header.Get("Authorization")
	if g.api.Authorization != nil {
		authorization = g.api.Authorization(r)
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // the listeners are TCP
	subject, refusal := g.table.gate.Admit(r.Context(), Sender{
		Host: []byte(r.Host), Authorization: []byte(authorization), TLS: r.TLS, Addr: remote.Addr().Unmap(), MayUseTicket: g.api.Tickets,
	})
	if refusal != nil {
		return subject, refusal
	}
	return subject, g.route.Needs.check(subject, r)
}
