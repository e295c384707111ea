package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
)

type (
	acl       = kmsg.CreateACLsRequestCreation
	aclFilter = kmsg.DeleteACLsRequestFilter
)

const (
	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed
)

// guarded starts a broker that holds clients to ACLs. The test's connections
// are User:ANONYMOUS, whom it allows everything on the cluster.
func guarded(t *testing.T) *client {
	var process *servers.Process
	var err error
	if *againstKafka {
		process, err = servers.StartKafka(t.Context(), servers.KafkaOptions{
			Dir: t.TempDir(),
			Properties: map[string]string{
				"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
				"super.users":           "User:ANONYMOUS",
			},
			JVMFlags: []string{"-XX:TieredStopAtLevel=1"},
		})
	} else {
		process, err = servers.StartPenstock(t.Context(), servers.PenstockOptions{
			Dir: t.TempDir(), Shards: 1,
			Config: "auth: {enabled: true, superusers: [{name: ANONYMOUS}]}\nkafka: {logins: [ANONYMOUS]}",
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := process.Stop(); err != nil {
			t.Error(err)
		}
	})
	return connect(t, process)
}

func readACL(principal string, pattern kmsg.ACLResourcePatternType, topic string) acl {
	return acl{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: pattern, ResourceName: topic,
		Principal: principal, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func changed[V any](value V, edit func(*V)) V {
	edit(&value)
	return value
}

func aclsOf(principal string) aclFilter {
	return aclFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: &principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func describeACLsRequest(version int16, f aclFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: version, ResourceType: f.ResourceType, ResourcePatternType: f.ResourcePatternType, ResourceName: f.ResourceName,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

// aclLines makes a set of ACLs comparable and printable.
func aclLines(acls ...acl) (lines []string) {
	for _, a := range acls {
		lines = append(lines, fmt.Sprint(a.ResourceType, a.ResourcePatternType, " "+a.ResourceName, " "+a.Principal, " "+a.Host+" ", a.Operation, a.PermissionType))
	}
	slices.Sort(lines)
	return lines
}

func (c *client) describeACLs(version int16, f aclFilter) []string {
	c.Helper()
	response := do[*kmsg.DescribeACLsResponse](c, describeACLsRequest(version, f))
	c.wantOK("DescribeAcls", response.ErrorCode)
	var acls []acl
	for _, r := range response.Resources {
		for _, a := range r.ACLs {
			acls = append(acls, acl{
				ResourceType: r.ResourceType, ResourcePatternType: r.ResourcePatternType, ResourceName: r.ResourceName,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
			})
		}
	}
	return aclLines(acls...)
}

// createACLs returns once they show. They must be all of one principal's.
func (c *client) createACLs(version int16, acls ...acl) {
	c.Helper()
	results := do[*kmsg.CreateACLsResponse](c, &kmsg.CreateACLsRequest{Version: version, Creations: acls}).Results
	equal(c, "results", len(results), len(acls))
	for _, r := range results {
		c.wantOK("CreateAcls", r.ErrorCode)
	}
	eventually(c, "ACLs", func() []string { return c.describeACLs(version, aclsOf(acls[0].Principal)) }, slices.Compact(aclLines(acls...)))
}

func (c *client) deleteACLs(version int16, filters ...aclFilter) (deleted [][]string) {
	c.Helper()
	for _, r := range do[*kmsg.DeleteACLsResponse](c, &kmsg.DeleteACLsRequest{Version: version, Filters: filters}).Results {
		c.wantOK("DeleteAcls", r.ErrorCode)
		var acls []acl
		for _, m := range r.MatchingACLs {
			c.wantOK("a deleted ACL", m.ErrorCode)
			acls = append(acls, acl{
				ResourceType: m.ResourceType, ResourcePatternType: m.ResourcePatternType, ResourceName: m.ResourceName,
				Principal: m.Principal, Host: m.Host, Operation: m.Operation, PermissionType: m.PermissionType,
			})
		}
		deleted = append(deleted, aclLines(acls...))
	}
	return deleted
}

func TestACLsAreRefusedWithoutAnAuthorizer(t *testing.T) {
	onEachBroker(t, func(c *client) {
		f, creation := aclsOf("User:alice"), readACL("User:alice", literal, "orders")
		c.wantCode("DescribeAcls", do[*kmsg.DescribeACLsResponse](c, describeACLsRequest(3, f)).ErrorCode, kerr.SecurityDisabled)
		created := do[*kmsg.CreateACLsResponse](c, &kmsg.CreateACLsRequest{Version: 3, Creations: []acl{creation}})
		c.wantCode("CreateAcls", only(c, created.Results).ErrorCode, kerr.SecurityDisabled)
		deleted := do[*kmsg.DeleteACLsResponse](c, &kmsg.DeleteACLsRequest{Version: 3, Filters: []aclFilter{f}})
		c.wantCode("DeleteAcls", only(c, deleted.Results).ErrorCode, kerr.SecurityDisabled)
	})
}

func TestACLAdministration(t *testing.T) {
	t.Parallel()
	c := guarded(t)
	c.atEachVersion(kmsg.CreateACLs, 0, aclsComeAndGo)
	c.run("filters", filtersSelectACLs)
	c.run("validation", aclsAreValidatedOneByOne)
	c.run("restart", func(c *client) {
		kept := readACL("User:kept", prefixed, "orders")
		c.createACLs(3, kept)
		c = c.restarted(c.broker.Stop)
		equal(c, "ACLs", c.describeACLs(3, aclsOf(kept.Principal)), aclLines(kept))
	})
}

func aclsComeAndGo(c *client, version int16) {
	who := "User:" + uniqueName()
	orders, all := readACL(who, literal, "orders"), readACL(who, prefixed, "o")
	write := changed(orders, func(a *acl) { a.Operation = kmsg.ACLOperationWrite })
	c.createACLs(version, orders, all, write, orders)
	c.createACLs(version, orders, all, write)
	equal(c, "patterns", len(do[*kmsg.DescribeACLsResponse](c, describeACLsRequest(version, aclsOf(who))).Resources), 2)

	byName := changed(aclsOf(who), func(f *aclFilter) { f.ResourceName = new("orders") })
	byOperation := changed(aclsOf(who), func(f *aclFilter) { f.Operation = kmsg.ACLOperationWrite })
	equal(c, "deleted", c.deleteACLs(version, byName, aclsOf("User:nobody"), byOperation), [][]string{aclLines(orders, write), nil, aclLines(write)})
	eventually(c, "ACLs", func() []string { return c.describeACLs(version, aclsOf(who)) }, aclLines(all))
}

func filtersSelectACLs(c *client) {
	who := "User:" + uniqueName()
	exact, star, prefix := readACL(who, literal, "orders"), readACL(who, literal, "*"), readACL(who, prefixed, "ord")
	whole, longer := readACL(who, prefixed, "orders"), readACL(who, prefixed, "orders-")
	group := changed(exact, func(a *acl) {
		a.ResourceType, a.Host, a.Operation, a.PermissionType = kmsg.ACLResourceTypeGroup, "127.0.0.2", kmsg.ACLOperationAll, kmsg.ACLPermissionTypeDeny
	})
	c.createACLs(3, exact, star, prefix, whole, longer, group)
	named := func(pattern kmsg.ACLResourcePatternType, name *string) func(*aclFilter) {
		return func(f *aclFilter) { f.ResourcePatternType, f.ResourceName = pattern, name }
	}
	for what, test := range map[string]struct {
		edit func(*aclFilter)
		want []acl
	}{
		"MATCH":                {named(kmsg.ACLResourcePatternTypeMatch, new("orders")), []acl{exact, star, prefix, whole, group}},
		"MATCH without a name": {named(kmsg.ACLResourcePatternTypeMatch, nil), []acl{exact, star, prefix, whole, longer, group}},
		"ANY":                  {named(kmsg.ACLResourcePatternTypeAny, new("orders")), []acl{exact, whole, group}},
		"the wildcard":         {named(literal, new("*")), []acl{star}},
		"PREFIXED":             {named(prefixed, nil), []acl{prefix, whole, longer}},
		"an empty name":        {named(literal, new("")), nil},
		"a resource type":      {func(f *aclFilter) { f.ResourceType = kmsg.ACLResourceTypeGroup }, []acl{group}},
		"a host":               {func(f *aclFilter) { f.Host = new("127.0.0.2") }, []acl{group}},
		"ALL":                  {func(f *aclFilter) { f.Operation = kmsg.ACLOperationAll }, []acl{group}},
		"an implied operation": {func(f *aclFilter) { f.Operation = kmsg.ACLOperationDescribe }, nil},
		"DENY":                 {func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }, []acl{group}},
		"User:*":               {func(f *aclFilter) { f.Principal = new("User:*") }, nil},
	} {
		equal(c, what, c.describeACLs(3, changed(aclsOf(who), test.edit)), aclLines(test.want...))
	}
}

func aclsAreValidatedOneByOne(c *client) {
	from := func(host string) func(*acl) { return func(a *acl) { a.Host = host } }
	for what, test := range map[string]struct {
		edit func(*acl)
		want *kerr.Error
	}{
		"no resource name":           {func(a *acl) { a.ResourceName = "" }, kerr.InvalidRequest},
		"another cluster":            {func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeCluster }, kerr.InvalidRequest},
		"a principal without a type": {func(a *acl) { a.Principal = "alice" }, kerr.InvalidRequest},
		"another type of principal":  {func(a *acl) { a.Principal = "Group:ops" }, nil},
		"a user as the resource":     {func(a *acl) { a.ResourceType, a.Operation = kmsg.ACLResourceTypeUser, kmsg.ACLOperationCreateTokens }, nil},
		"two-phase commit":           {func(a *acl) { a.ResourceType, a.Operation = kmsg.ACLResourceTypeTransactionalId, 15 }, nil},
		"a host name":                {from("localhost"), nil},
		"a network":                  {from("10.0.0.0/8"), nil},
		"an address in a network":    {from("10.1.2.3/8"), nil},
		"an IPv6 network":            {from("fd00::/8"), nil},
		"an impossible network":      {from("10.0.0.0/33"), kerr.InvalidRequest},
		"no host":                    {from(""), kerr.InvalidRequest},
	} {
		c.run(what, func(c *client) {
			good := readACL("User:"+uniqueName(), literal, "orders")
			results := do[*kmsg.CreateACLsResponse](c, &kmsg.CreateACLsRequest{Version: 3, Creations: []acl{changed(good, test.edit), good}}).Results
			equal(c, "results", len(results), 2)
			c.wantCode(text(results[0].ErrorMessage), results[0].ErrorCode, test.want)
			c.wantOK("the ACL beside it", results[1].ErrorCode)
		})
	}
}
