package auth

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

// plainMay is Kafka's rule, one ACL at a time.
func plainMay(acls []ACL, name string, host netip.Addr, op kmsg.ACLOperation, kind kmsg.ACLResourceType, resource string) (allowed bool) {
	impliedBy := map[kmsg.ACLOperation][]kmsg.ACLOperation{
		kmsg.ACLOperationDescribe:        {opRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter},
		kmsg.ACLOperationDescribeConfigs: {kmsg.ACLOperationAlterConfigs},
	}[op]
	for _, acl := range acls {
		covers := acl.Name == resource || acl.Name == "*"
		if acl.Type == kmsg.ACLResourcePatternTypePrefixed {
			covers = strings.HasPrefix(resource, acl.Name)
		}
		from := acl.Host == "*" || acl.Host == host.Unmap().String() ||
			strings.Contains(acl.Host, "/") && netip.MustParsePrefix(acl.Host).Contains(host.Unmap())
		if !covers || !from || acl.Kind != kind || acl.Principal != "User:*" && acl.Principal != "User:"+name {
			continue
		}
		named := acl.Operation == op || acl.Operation == kmsg.ACLOperationAll
		if acl.Permission == kmsg.ACLPermissionTypeAllow {
			allowed = allowed || named || slices.Contains(impliedBy, acl.Operation)
		} else if named {
			return false
		}
	}
	return allowed
}

func pick[V any](rng *rand.Rand, from ...V) V { return from[rng.IntN(len(from))] }

func randomACL(rng *rand.Rand) ACL {
	return ACL{
		Pattern: Pattern{
			pick(rng, topic, topic, kmsg.ACLResourceTypeGroup),
			pick(rng, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed),
			pick(rng, "*", "a", "ab", "abc", "b"),
		},
		Principal:  pick(rng, "User:alice", "User:alice", "User:bob", "User:*", "Group:alice"),
		Host:       pick(rng, "*", "*", "*", "10.0.0.1", "10.0.0.9/24", "0.0.0.0/0", "fd00::1", "fd00::/8", "localhost"),
		Operation:  pick(rng, kmsg.ACLOperationAll, kmsg.ACLOperationAll+kmsg.ACLOperation(rng.IntN(11)), opRead),
		Permission: pick(rng, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny),
	}
}

func TestDecisionsAreThoseOfAPlainSearch(t *testing.T) {
	// Each name that an ACL can have, and one more behind each as a prefix.
	resources := []string{"z", "*", "a", "ab", "abc", "b", "*z", "az", "abz", "abcz", "bz"}
	hosts := []netip.Addr{home, netip.MustParseAddr("::ffff:10.0.0.2"), netip.MustParseAddr("10.0.1.1"), netip.MustParseAddr("fd00::1"), {}}
	a := open(t, config.Auth{Enabled: true}, nil)
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var acls []ACL
		var entries meta.Entries
		for range 40 {
			if acl := randomACL(rng); rng.IntN(4) == 0 && len(acls) > 0 {
				name, _ := acls[0].entry()
				acls, entries = acls[1:], entries.With(name, "")
			} else if !slices.Contains(acls, acl) {
				acls, entries = append(acls, acl), entries.With(acl.entry())
			}
			a.rules.Store(a.rules.Load().following(entries))

			name, host, kind := pick(rng, "alice", "bob", Anonymous), pick(rng, hosts...), pick(rng, topic, kmsg.ACLResourceTypeGroup)
			s := a.Subject(name, host)
			for op := opRead; op <= kmsg.ACLOperationIdempotentWrite; op++ {
				some := false
				for _, resource := range resources {
					want := plainMay(acls, name, host, op, kind, resource)
					some = some || want
					if s.May(op, kind, resource) != want || operations(s.Operations(kind, resource)).has(op) != (want && operationsOn[kind].has(op)) {
						t.Fatalf("seed %d: %s from %s, %s on %s %s: want %t under %v", seed, name, host, op, kind, resource, want, acls)
					}
				}
				if s.MayAny(op, kind) != some {
					t.Fatalf("seed %d: %s from %s, %s on any %s: want %t under %v", seed, name, host, op, kind, some, acls)
				}
			}
		}
	}
}

func TestOnlySuperusersNeedNoACL(t *testing.T) {
	on, off := open(t, withRoot, nil), open(t, config.Auth{}, nil)
	for name, test := range map[string]struct {
		subject Subject
		want    bool
	}{
		"the zero Subject":   {SubjectOf(t.Context()), false},
		"a user":             {on.Subject("alice", home), false},
		"anonymous":          {on.Subject(Anonymous, home), false},
		"a superuser":        {SubjectOf(WithSubject(t.Context(), on.Subject("root", home))), true},
		"without a password": {on.Subject("CN=ops", home), true},
		"with auth off":      {off.Subject(Anonymous, home), true},
		"with no Authority":  {(*Authority)(nil).Subject(Anonymous, home), true},
	} {
		s, want := test.subject, test.want
		equal(t, name, [...]bool{s.May(opRead, topic, "t"), s.MayCluster(kmsg.ACLOperationAlter), s.MayAny(opRead, topic), s.Operations(topic, "t") == 3576},
			[...]bool{want, want, want, want})
	}
}

func TestRulesFollowWrites(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	alice := a.Subject("alice", home)
	must(t, errors.Join(a.CreateACLs([]ACL{mayRead("alice", "orders")})...))
	equal(t, "after the write", alice.May(opRead, topic, "orders"), true)
	equal(t, "after a restart", open(t, withRoot, a.store).Subject("alice", home).May(opRead, topic, "orders"), true)

	equal(t, "deleted", a.DeleteACLs([]Filter{everyACL}), []Deletion{{ACLs: []ACL{mayRead("alice", "orders")}}})
	equal(t, "after the deletion", alice.May(opRead, topic, "orders"), false)

	name, value := mayRead("alice", "orders").entry()
	storeEntry(t, a, name, value)
	equal(t, "after another broker's write", alice.May(opRead, topic, "orders"), true)
}

func TestUnreadableACLLeavesOnlySuperusers(t *testing.T) {
	name, value := mayRead("bob", "orders").entry()
	unknownOperation := strings.Replace(value, `"operation":3`, `"operation":99`, 1)
	for name, value := range map[string]string{
		name:                                   strings.Replace(value, "bob", "eve", 1),
		anyACLEntries + "2/later":              value,
		aclEntryName([]byte("{")):              "{",
		aclEntryName([]byte(unknownOperation)): unknownOperation,
	} {
		a := open(t, withRoot, newStore(t))
		alice, grant := a.Subject("alice", home), []ACL{mayRead("alice", "*")}
		must(t, a.CreateACLs(grant)[0])
		storeEntry(t, a, name, value)
		equal(t, value, alice.May(opRead, topic, "orders") || alice.MayAny(opRead, topic), false)
		equal(t, "root", a.Subject("root", home).May(opRead, topic, "orders"), true)

		equal(t, "deleted", a.DeleteACLs([]Filter{everyACL}), []Deletion{{ACLs: grant}})
		must(t, a.CreateACLs(grant)[0])
		equal(t, "afterwards", alice.May(opRead, topic, "orders"), true)
	}
}

func TestInvalidACLsAndFiltersAreRefused(t *testing.T) {
	a := open(t, withRoot, newStore(t))
	for what, edit := range map[string]func(*ACL){
		"any resource":    func(acl *ACL) { acl.Kind = kmsg.ACLResourceTypeAny },
		"MATCH":           func(acl *ACL) { acl.Type = kmsg.ACLResourcePatternTypeMatch },
		"any operation":   func(acl *ACL) { acl.Operation = kmsg.ACLOperationAny },
		"any permission":  func(acl *ACL) { acl.Permission = kmsg.ACLPermissionTypeAny },
		"a long name":     func(acl *ACL) { acl.Name = strings.Repeat("n", maxResourceNameBytes+1) },
		"not UTF-8":       func(acl *ACL) { acl.Principal = "User:\xff" },
		"a mapped prefix": func(acl *ACL) { acl.Host = "::ffff:10.0.0.0/104" },
	} {
		acl := mayRead("alice", "orders")
		edit(&acl)
		wantError(t, what, a.CreateACLs([]ACL{acl})[0], kerr.InvalidRequest)
	}
	_, err := a.ACLs(Filter{})
	wantError(t, "describing", err, kerr.InvalidRequest)
	outcomes := a.DeleteACLs(make([]Filter, maxFilters+1))
	wantError(t, "deleting", outcomes[0].Err, kerr.InvalidRequest)
	wantError(t, "a filter too many", outcomes[maxFilters].Err, kerr.PolicyViolation)

	must(t, a.store.Close())
	wantError(t, "without a store", a.CreateACLs([]ACL{mayRead("alice", "orders")})[0], kerr.KafkaStorageError)
}

// memoryStore holds entries by the hundred thousand, which would take a disk seconds.
type memoryStore struct {
	meta.Store
	entries meta.Entries
}

func (s *memoryStore) Snapshot() *meta.Snapshot { return &meta.Snapshot{Entries: s.entries} }

func (s *memoryStore) Update(_ context.Context, decide func(*meta.Snapshot) (meta.Change, error)) (*meta.Snapshot, error) {
	change, err := decide(s.Snapshot())
	for name, value := range change.Entries {
		s.entries = s.entries.With(name, value)
	}
	return s.Snapshot(), err
}

// withACLs has count of them, for a thousand users.
func withACLs(tb testing.TB, count int) *Authority {
	a, acls := open(tb, config.Auth{Enabled: true}, new(memoryStore)), make([]ACL, count)
	for i := range acls {
		acls[i] = mayRead(fmt.Sprint("user-", i%1000), fmt.Sprint("topic-", i))
		if i%3 == 1 {
			acls[i].Type = kmsg.ACLResourcePatternTypePrefixed
		}
	}
	must(tb, errors.Join(a.CreateACLs(acls)...))
	return a
}

func TestACLsAreBoundedAndAskingAllocatesNothing(t *testing.T) {
	a := withACLs(t, maxACLs-2)
	last, elsewhere := mayRead("*", "last"), mayRead("*", "last")
	last.Host, elsewhere.Host = "10.0.0.0/8", "fd00::1"
	outcomes := a.CreateACLs([]ACL{last, elsewhere, mayRead("*", "one too many"), mayRead("user-0", "topic-0")})
	equal(t, "outcomes", outcomes, []error{nil, nil, errTooManyACLs, nil})

	s, name := a.Subject("user-1", home), []byte("topic-1")
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		if !s.May(opRead, topic, string(name)) || !s.MayAny(opRead, topic) || s.MayCluster(opRead) || s.Operations(topic, "last") == 0 {
			t.Fatal("a wrong decision")
		}
	}), 0)
}

func BenchmarkACLs(b *testing.B) {
	for _, count := range []int{10, maxACLs - 1} {
		a := withACLs(b, count)
		b.Run(fmt.Sprint("May/", count), func(b *testing.B) {
			for s := a.Subject("user-0", home); b.Loop(); {
				s.May(opRead, topic, "topic-0")
			}
		})
		b.Run(fmt.Sprint("one more/", count), func(b *testing.B) {
			for more := a.entries().With(mayRead("user-0", "more").entry()); b.Loop(); {
				a.rules.Load().following(more)
			}
		})
		b.Run(fmt.Sprint("start/", count), func(b *testing.B) {
			for b.Loop() {
				new(rules).following(a.entries())
			}
		})
	}
}
