// Package acls turns rights, as people name them, into Kafka's ACL entries. Commands call it. It never selects an
// entry for deletion that was not asked for by name.
package acls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	userPrefix  = "User:"
	clusterName = "kafka-cluster"
	anything    = "*"
)

// Entry is one ACL.
type Entry struct {
	Principal  string                      `json:"principal"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Resource   kmsg.ACLResourceType        `json:"resource_type"`
	Name       string                      `json:"resource_name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern_type"`
	Host       string                      `json:"host"`
}

// Sort puts each principal's entries together.
func Sort(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	})
}

// Rights is what a command line says. What it leaves out is empty.
type Rights struct {
	User                             string
	Topics, Groups, TransactionalIDs []string
	Cluster, Prefix                  bool
	Operations                       []string
	Producer, Consumer               bool
	Host                             string
}

// Operations are the names that Rights.Operations may have.
var Operations = []string{"read", "write", "create", "delete", "alter", "describe", "describe-configs", "alter-configs", "cluster-action", "idempotent-write", "all"}

func (r Rights) principal() string { return userPrefix + strings.TrimPrefix(r.User, userPrefix) }

// resources returns an entry for each, with only the resource filled in.
func (r Rights) resources() (resources []Entry) {
	pattern := kmsg.ACLResourcePatternTypeLiteral
	if r.Prefix {
		pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	add := func(kind kmsg.ACLResourceType, names []string) {
		for _, name := range names {
			resources = append(resources, Entry{Resource: kind, Name: name, Pattern: pattern})
		}
	}
	add(kmsg.ACLResourceTypeTopic, r.Topics)
	add(kmsg.ACLResourceTypeGroup, r.Groups)
	add(kmsg.ACLResourceTypeTransactionalId, r.TransactionalIDs)
	if r.Cluster {
		resources = append(resources, Entry{Resource: kmsg.ACLResourceTypeCluster, Name: clusterName, Pattern: kmsg.ACLResourcePatternTypeLiteral})
	}
	return resources
}

// operationsOn adds what the shortcuts stand for. Read and Write imply Describe; without an entry for it, denying or
// revoking one role leaves the other working.
func (r Rights) operationsOn(kind kmsg.ACLResourceType) (operations []kmsg.ACLOperation, err error) {
	for _, name := range r.Operations {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || operation < kmsg.ACLOperationAll {
			return nil, fmt.Errorf("%q is not an operation; they are %s", name, strings.Join(Operations, ", "))
		}
		operations = append(operations, operation)
	}
	if r.Producer && (kind == kmsg.ACLResourceTypeTopic || kind == kmsg.ACLResourceTypeTransactionalId) {
		operations = append(operations, kmsg.ACLOperationWrite)
	}
	if r.Consumer && (kind == kmsg.ACLResourceTypeTopic || kind == kmsg.ACLResourceTypeGroup) {
		operations = append(operations, kmsg.ACLOperationRead)
	}
	return operations, nil
}

// Entries returns those that give or deny the rights.
func (r Rights) Entries(permission kmsg.ACLPermissionType) ([]Entry, error) {
	resources := r.resources()
	if len(resources) == 0 {
		return nil, errors.New("say on what: --topic, --group, --transactional-id or --cluster")
	}
	var entries []Entry
	for _, e := range resources {
		operations, err := r.operationsOn(e.Resource)
		switch {
		case err != nil:
			return nil, err
		case len(operations) == 0:
			return nil, fmt.Errorf("say what may be done to %s %s: --operation, --producer (topics, transactional ids) or --consumer (topics, groups)", Word(e.Resource), e.Name)
		case e.Name != anything && strings.HasSuffix(e.Name, anything), e.Name == anything && r.Prefix:
			return nil, fmt.Errorf("%s would match only itself: * alone stands for every name, and --prefix takes the start of a name without *", e.Name)
		}
		for _, operation := range operations {
			e.Principal, e.Permission, e.Operation, e.Host = r.principal(), permission, operation, cmp.Or(r.Host, anything)
			entries = append(entries, e)
		}
	}
	Sort(entries)
	return slices.Compact(entries), nil
}

// Named returns the user's entries with a permission that fit whatever else r says.
func (r Rights) Named(entries []Entry, permission kmsg.ACLPermissionType) ([]Entry, error) {
	var named []Entry
	resources, anyOperation := r.resources(), len(r.Operations) == 0 && !r.Producer && !r.Consumer
	for _, e := range entries {
		operations, err := r.operationsOn(e.Resource)
		if err != nil {
			return nil, err
		}
		onResource := slices.Contains(resources, Entry{Resource: e.Resource, Name: e.Name, Pattern: e.Pattern}) ||
			len(resources) == 0 && (!r.Prefix || e.Pattern == kmsg.ACLResourcePatternTypePrefixed)
		if e.Principal == r.principal() && e.Permission == permission && onResource &&
			(anyOperation || slices.Contains(operations, e.Operation)) && (r.Host == "" || r.Host == e.Host) {
			named = append(named, e)
		}
	}
	return named, nil
}

// BearsOn reports whether e has a say about r's user and resources, by name, prefix or wildcard.
func (e Entry) BearsOn(r Rights) bool {
	if r.User != "" && e.Principal != r.principal() && e.Principal != userPrefix+anything {
		return false
	}
	resources := r.resources()
	return len(resources) == 0 || slices.ContainsFunc(resources, func(asked Entry) bool {
		if e.Pattern == kmsg.ACLResourcePatternTypePrefixed {
			return e.Resource == asked.Resource && strings.HasPrefix(asked.Name, e.Name)
		}
		return e.Resource == asked.Resource && (e.Name == asked.Name || e.Name == anything)
	})
}

// Word spells one of Kafka's constants as the flags do.
func Word(constant fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(constant.String()), "_", "-")
}
