package registry

import (
	"context"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/protobuf"
)

const maxListBytes = 2 * maxTotalBytes

// show gives a schema the form that the request asks for. Only Protobuf has a second one.
func (c *catalog) show(s Schema, q *request) (Schema, error) {
	if !q.serialized || s.Format != model.Protobuf {
		return s, nil
	}
	compiled, err := c.compile(s)
	if err == nil {
		s.Text = protobuf.Serialized(compiled)
	}
	return s, err
}

type schemaReply struct {
	Schema
	MaxID int32 `json:"maxId,omitempty"`
}

// schema returns the one that has the request's id.
func (c *catalog) schema(q *request) (Schema, error) {
	s := c.schemas[q.id]
	if s == nil {
		return Schema{}, refuse(schemaNotFound, "Schema %d not found", q.id)
	}
	if err := c.checkSeesSchema(q); err != nil {
		return Schema{}, err
	}
	return s.Schema, nil
}

func getSchema(c *catalog, q *request) (reply schemaReply, err error) {
	if reply.Schema, err = c.schema(q); err != nil {
		return reply, err
	}
	if q.fetchMaxID {
		reply.MaxID = c.lastID
	}
	reply.Schema, err = c.show(reply.Schema, q)
	return reply, err
}

func getSchemaText(c *catalog, q *request) (bareText, error) {
	reply, err := getSchema(c, q)
	return bareText(reply.Text), err
}

func listSchemas(c *catalog, q *request) (replies []versionReply, err error) {
	usages := c.usages(q.visibility, func(u usage) bool { return strings.HasPrefix(u.subject, q.subjectPrefix) && q.sees(u.subject) })
	for i, u := range usages {
		if !q.latestOnly || i == len(usages)-1 || usages[i+1].subject != u.subject {
			replies = append(replies, versionReply{u.subject, u.Number, u.ID, c.schemas[u.ID].Schema, u.Deleted})
		}
	}
	// Subjects share schemas, so a list can be far larger than the registry.
	replies, totalBytes := page(q, replies), 0
	for _, reply := range replies {
		totalBytes += len(c.entries.Get(schemaEntry(reply.ID)))
	}
	if totalBytes > maxListBytes {
		return nil, refuse(notPermitted, "The list would exceed %d MiB. Narrow it with subjectPrefix, or offset and limit.", maxListBytes>>20)
	}
	for i, reply := range replies {
		if err = context.Cause(q.Context()); err == nil {
			replies[i].Schema, err = c.show(reply.Schema, q)
		}
		if err != nil {
			return nil, err
		}
	}
	return replies, nil
}

func (c *catalog) usagesOfID(q *request) ([]usage, error) {
	_, err := c.schema(q)
	return c.usages(q.visibility, func(u usage) bool { return u.ID == q.id && q.sees(u.subject) }), err
}

func listSubjectsOfID(c *catalog, q *request) ([]string, error) {
	usages, err := c.usagesOfID(q)
	var names []string
	for _, u := range usages {
		names = append(names, u.subject)
	}
	return page(q, slices.Compact(names)), err
}

type usageReply struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

func listVersionsOfID(c *catalog, q *request) ([]usageReply, error) {
	usages, err := c.usagesOfID(q)
	var replies []usageReply
	for _, u := range usages {
		replies = append(replies, usageReply{u.subject, u.Number})
	}
	return page(q, replies), err
}
