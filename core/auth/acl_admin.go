package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

const (
	maxACLs = 100_000
	// A deletion tries each filter on each ACL, and reports each match.
	maxFilters = 10_000
	maxMatches = 2 * maxACLs
)

// Filter selects ACLs. Nil, and each code's ANY, select all; "*" selects only the ACLs that say "*".
type Filter struct {
	Kind kmsg.ACLResourceType
	// With MATCH, the filter selects the ACLs that apply to the resource called Name: literal, wildcard and prefixed.
	Type                  kmsg.ACLResourcePatternType
	Name, Principal, Host *string
	Operation             kmsg.ACLOperation
	Permission            kmsg.ACLPermissionType
}

var everyACL = Filter{
	Kind: kmsg.ACLResourceTypeAny, Type: kmsg.ACLResourcePatternTypeAny,
	Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
}

func (f *Filter) check() error {
	if f.Kind < kmsg.ACLResourceTypeAny || f.Kind > kmsg.ACLResourceTypeUser ||
		f.Type < kmsg.ACLResourcePatternTypeAny || f.Type > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > operationTwoPhaseCommit ||
		f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow {
		return errcode.New(kerr.InvalidRequest, "the filter has an unknown resource type, pattern type, operation or permission type")
	}
	return nil
}

func (f *Filter) selects(acl *ACL) bool {
	return acl != nil &&
		(f.Kind == kmsg.ACLResourceTypeAny || f.Kind == acl.Kind) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == acl.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == acl.Permission) &&
		(f.Principal == nil || *f.Principal == acl.Principal) &&
		(f.Host == nil || *f.Host == acl.Host) &&
		f.selectsPattern(acl.Pattern)
}

func (f *Filter) selectsPattern(p Pattern) bool {
	switch {
	case f.Type != kmsg.ACLResourcePatternTypeMatch:
		return (f.Type == kmsg.ACLResourcePatternTypeAny || f.Type == p.Type) && (f.Name == nil || *f.Name == p.Name)
	case f.Name == nil:
		return true
	case p.Type == kmsg.ACLResourcePatternTypePrefixed:
		return strings.HasPrefix(*f.Name, p.Name)
	}
	return p.Name == *f.Name || p.Name == wildcard
}

// ACLs returns those that a filter selects.
func (a *Authority) ACLs(f Filter) (acls []ACL, _ error) {
	if !a.enabled {
		return nil, errDisabled
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	for _, s := range a.currentRules().stored {
		if f.selects(s.acl) {
			acls = append(acls, *s.acl)
		}
	}
	return acls, nil
}

// CreateACLs stores those that are valid, and returns each one's outcome. One that exists is a success.
func (a *Authority) CreateACLs(acls []ACL) []error {
	if !a.enabled {
		return slices.Repeat([]error{errDisabled}, len(acls))
	}
	outcomes, valid := make([]error, len(acls)), make([]storedACL, len(acls))
	for i, acl := range acls {
		if outcomes[i] = acl.check(); outcomes[i] == nil {
			valid[i].name, valid[i].value = acl.entry()
		}
	}
	err := a.write(func(entries meta.Entries) map[string]string {
		added, room := map[string]string{}, maxACLs-count(entries, anyACLEntries)
		for i, s := range valid {
			if s.name == "" {
				continue
			}
			switch outcomes[i] = nil; {
			case entries.Get(s.name) == s.value || added[s.name] != "":
			case len(added) >= room:
				outcomes[i] = errTooManyACLs
			default:
				added[s.name] = s.value
			}
		}
		return added
	})
	for i := range outcomes {
		outcomes[i] = cmp.Or(outcomes[i], err)
	}
	return outcomes
}

var (
	errDisabled       = errcode.New(kerr.SecurityDisabled, "there are no ACLs unless auth.enabled is set")
	errTooManyACLs    = errcode.Newf(kerr.PolicyViolation, "a cluster holds at most %d ACLs", maxACLs)
	errTooManyFilters = errcode.Newf(kerr.PolicyViolation, "one request deletes by at most %d filters, and stops after %d matches",
		maxFilters, maxMatches)
)

// Deletion is the outcome of one filter.
type Deletion struct {
	ACLs []ACL
	Err  error
}

// DeleteACLs deletes what the filters select. An ACL that two select is reported for both. The filter that selects
// every ACL also takes those that cannot be read, which is the way back from them.
func (a *Authority) DeleteACLs(filters []Filter) []Deletion {
	if !a.enabled {
		return slices.Repeat([]Deletion{{Err: errDisabled}}, len(filters))
	}
	// The search is done first, so that it does not hold up the metadata's other writers.
	r := a.currentRules()
	outcomes, doomed, matches := make([]Deletion, len(filters)), map[string]string{}, 0
	for i, f := range filters {
		if i >= maxFilters || matches > maxMatches {
			outcomes[i].Err = errTooManyFilters
			continue
		}
		if outcomes[i].Err = f.check(); outcomes[i].Err != nil {
			continue
		}
		for _, s := range r.stored {
			if f.selects(s.acl) {
				outcomes[i].ACLs = append(outcomes[i].ACLs, *s.acl)
			} else if f != everyACL {
				continue
			}
			doomed[s.name] = ""
			matches++
		}
	}
	if err := a.write(func(meta.Entries) map[string]string { return doomed }); err != nil {
		for i := range outcomes {
			outcomes[i] = Deletion{Err: cmp.Or(outcomes[i].Err, err)}
		}
	}
	return outcomes
}

func count(entries meta.Entries, prefix string) (n int) {
	for range entries.Under(prefix) {
		n++
	}
	return n
}
