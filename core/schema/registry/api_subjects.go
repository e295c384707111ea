package registry

import (
	"errors"
	"slices"
	"strings"
)

// versionReply is a version with its schema.
type versionReply struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int32  `json:"id"`
	Schema
	Deleted bool `json:"deleted,omitempty"`
}

func (c *catalog) showVersion(u usage, s Schema, q *request) (versionReply, error) {
	shown, err := c.show(s, q)
	return versionReply{u.subject, u.Number, u.ID, shown, u.Deleted}, err
}

func listSubjects(c *catalog, q *request) ([]string, error) {
	var names []string
	for name, s := range c.subjects {
		deleted := len(s.visible(liveOnly)) == 0
		if len(s.Versions) > 0 && strings.HasPrefix(name, q.subjectPrefix) && q.visibility.shows(deleted) && q.sees(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return page(q, names), nil
}

func listVersions(c *catalog, q *request) ([]int, error) {
	versions, err := c.versions(q.subject, q.visibility)
	return page(q, numbers(versions)), err
}

func numbers(versions []version) (list []int) {
	for _, v := range versions {
		list = append(list, v.Number)
	}
	return list
}

func getVersion(c *catalog, q *request) (versionReply, error) {
	v, err := c.version(q.subject, q.version, q.visibility)
	if err != nil {
		return versionReply{}, err
	}
	return c.showVersion(usage{q.subject, v}, c.schemas[v.ID].Schema, q)
}

func getVersionText(c *catalog, q *request) (bareText, error) {
	reply, err := getVersion(c, q)
	return bareText(reply.Text), err
}

func listReferrers(c *catalog, q *request) ([]int32, error) {
	v, err := c.version(q.subject, q.version, everything)
	if err != nil {
		return nil, err
	}
	var ids []int32
	for _, u := range c.usages(q.visibility, func(u usage) bool {
		return q.sees(u.subject) &&
			slices.ContainsFunc(c.schemas[u.ID].References, func(to Reference) bool { return to.Subject == q.subject && to.Version == v.Number })
	}) {
		ids = append(ids, u.ID)
	}
	slices.Sort(ids)
	return page(q, slices.Compact(ids)), nil
}

func (r *Registry) lookUp(q *request) (versionReply, error) {
	s, err := q.schema()
	if err != nil {
		return versionReply{}, err
	}
	return r.findVersion(q, s)
}

func (r *Registry) findVersion(q *request, s Schema) (versionReply, error) {
	return read(q.Context(), r, func(c *catalog) (none versionReply, _ error) {
		if _, err := c.versions(q.subject, q.visibility); err != nil {
			return none, err
		}
		n, err := c.consider(s, q.normalize)
		if err != nil {
			return none, err
		}
		v, ok := c.find(q.subject, n, q.visibility)
		if !ok {
			return none, refuse(schemaNotFound, "Schema not found")
		}
		return c.showVersion(usage{q.subject, v}, c.schemas[v.ID].Schema, q)
	})
}

func (r *Registry) register(q *request) (versionReply, error) {
	s, err := q.schema()
	if err != nil {
		return versionReply{}, err
	}
	// A serializer registers its schema at every start, which should work through an outage of etcd.
	if !r.store.Connected() {
		return r.findVersion(q, s)
	}
	return write(q.Context(), r, func(c *catalog, planned edits) (none versionReply, _ error) {
		n, err := c.consider(s, q.normalize)
		if err != nil {
			return none, err
		}
		v, err := c.register(q.Context(), planned, q.subject, n)
		if err != nil {
			return none, err
		}
		stored := n.Schema
		if known := c.schemas[v.ID]; known != nil {
			stored = known.Schema
		}
		return c.showVersion(usage{q.subject, v}, stored, q)
	})
}

func deleteSubject(c *catalog, planned edits, q *request) ([]int, error) {
	gone, err := c.deleteSubject(planned, q.subject, q.permanent)
	return numbers(gone), q.explain(err)
}

func deleteVersion(c *catalog, planned edits, q *request) (int, error) {
	gone, err := c.deleteVersion(planned, q.subject, q.version, q.permanent)
	return gone.Number, q.explain(err)
}

// explain turns a referredError into a refusal, which names the referrer only to a sender that sees it.
func (q *request) explain(err error) error {
	referred, ok := errors.AsType[*referredError](err)
	switch {
	case !ok:
		return err
	case q.sees(referred.from.subject):
		return refuse(referenceExists, "%v, as from version %d of subject '%s'.", err, referred.from.Number, referred.from.subject)
	}
	return refuse(referenceExists, "%v.", err)
}
