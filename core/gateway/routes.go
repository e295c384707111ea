package gateway

import (
	"fmt"
	"sync"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/schema/source"
)

// maxImpliedRoutes bounds the cache of routes that clients have named. A full one is emptied.
const maxImpliedRoutes = 10_000

// route is what a logical name stands for.
type route struct {
	target     string
	targetJSON []byte
	keyHeader  string        // empty without ordering
	schema     *source.Watch // nil without validation
	publisher  bus.Publisher
	// existingOnly is the route for those who may not create the target. It is nil if the bus creates none anyway.
	existingOnly *route
}

// routes finds the route of a name.
type routes struct {
	opts       *Options
	configured map[string]*route

	anyTopic bool
	mu       sync.RWMutex
	implied  map[string]*route
}

func newRoutes(opts *Options, anyTopic bool) (*routes, error) {
	rs := &routes{opts: opts, configured: map[string]*route{}, anyTopic: anyTopic, implied: map[string]*route{}}
	for name, spec := range opts.Routes {
		r, err := rs.open(spec)
		if err != nil {
			return nil, fmt.Errorf("topics.%s: %w", name, err)
		}
		rs.configured[name] = r
	}
	return rs, nil
}

func (rs *routes) open(spec config.Route) (*route, error) {
	publisher, err := rs.opts.Bus.Publisher(spec)
	if err != nil {
		return nil, err
	}
	r := &route{target: spec.Target, targetJSON: appendJSONString(nil, spec.Target), publisher: publisher}
	if spec.Ordering.Enabled {
		r.keyHeader = spec.Ordering.Header
	}
	if v := spec.Validation; v.Enabled {
		r.schema = rs.opts.Schemas.Watch(source.Topic{Name: spec.Name, Target: spec.Target, Message: v.Message, Required: v.RequiredFields})
	}
	if creator, creates := publisher.(bus.Creator); creates {
		r.existingOnly = new(*r)
		r.existingOnly.publisher = creator.ExistingOnly()
	}
	return r, nil
}

func (rs *routes) find(name []byte) (*route, error) {
	if r := rs.configured[string(name)]; r != nil {
		return r, nil
	}
	if !rs.anyTopic {
		return nil, notFound.because("%q is not a name under topics", name)
	}
	rs.mu.RLock()
	r := rs.implied[string(name)]
	rs.mu.RUnlock()
	if r != nil {
		return r, nil
	}
	r, err := rs.open(config.Route{Name: string(name), Target: string(name), Tuning: rs.opts.Defaults})
	if err != nil {
		return nil, err
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.implied) == maxImpliedRoutes {
		clear(rs.implied)
	}
	rs.implied[r.target] = r
	return r, nil
}
