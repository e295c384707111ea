package auth

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

const (
	wildcard   = "*"
	userPrefix = "User:"

	maxResourceNameBytes = 1024
	maxPrincipalBytes    = len(userPrefix) + maxNameBytes
	maxHostBytes         = 255
)

// Pattern names resources of one kind: one, all by the literal name "*", or those with a prefix.
type Pattern struct {
	Kind kmsg.ACLResourceType
	Type kmsg.ACLResourcePatternType
	Name string
}

// ACL allows or denies one operation on some resources.
type ACL struct {
	Pattern
	Principal  string // "User:name", or "User:*"
	Host       string // an address, a network in CIDR notation, or "*"
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

func (acl ACL) check() error {
	var reason string
	switch {
	case acl.Kind < kmsg.ACLResourceTypeTopic || acl.Kind > kmsg.ACLResourceTypeUser:
		reason = "an ACL needs one resource type"
	case acl.Type != kmsg.ACLResourcePatternTypeLiteral && acl.Type != kmsg.ACLResourcePatternTypePrefixed:
		reason = "an ACL's pattern type is LITERAL or PREFIXED"
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > operationTwoPhaseCommit:
		reason = "an ACL needs one operation, or ALL"
	case acl.Permission != kmsg.ACLPermissionTypeAllow && acl.Permission != kmsg.ACLPermissionTypeDeny:
		reason = "an ACL's permission type is ALLOW or DENY"
	case acl.Name == "":
		reason = "an ACL's resource name must not be empty"
	case acl.Kind == kmsg.ACLResourceTypeCluster && acl.Name != ClusterName:
		reason = "the only name of the CLUSTER resource is " + ClusterName
	case !strings.Contains(acl.Principal, ":"):
		reason = "an ACL's principal is a type and a name, such as User:alice"
	case len(acl.Name) > maxResourceNameBytes || len(acl.Principal) > maxPrincipalBytes || len(acl.Host) > maxHostBytes:
		reason = fmt.Sprintf("an ACL's resource name has at most %d bytes, its principal %d and its host %d",
			maxResourceNameBytes, maxPrincipalBytes, maxHostBytes)
	case !utf8.ValidString(acl.Name) || !utf8.ValidString(acl.Principal) || !utf8.ValidString(acl.Host):
		reason = "an ACL's resource name, principal and host must be UTF-8"
	default:
		if _, ok := networkOf(acl.Host); ok || acl.Host != "" && !strings.Contains(acl.Host, "/") {
			return nil
		}
		reason = "an ACL's host is an address, a network such as 10.0.0.0/8, or *"
	}
	return errcode.New(kerr.InvalidRequest, reason)
}

// networkOf returns the addresses that an ACL's host stands for, which for all of them is the zero Prefix. As in Kafka,
// a host name is stored but matches nobody.
func networkOf(host string) (network netip.Prefix, ok bool) {
	if host == wildcard {
		return netip.Prefix{}, true
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	network, err := netip.ParsePrefix(host)
	return network.Masked(), err == nil && !network.Addr().Is4In6()
}

// aclRecord is the value of an ACL's entry. The numbers are Kafka's codes.
type aclRecord struct {
	Kind       int8   `json:"resource_type"`
	Type       int8   `json:"pattern_type"`
	Name       string `json:"name"`
	Principal  string `json:"principal"`
	Host       string `json:"host"`
	Operation  int8   `json:"operation"`
	Permission int8   `json:"permission"`
}

// entry names the ACL by its content, so that creating it twice stores it once.
func (acl ACL) entry() (name, value string) {
	text, _ := json.Marshal(aclRecord{ // numbers and strings cannot fail
		int8(acl.Kind), int8(acl.Type), acl.Name, acl.Principal, acl.Host, int8(acl.Operation), int8(acl.Permission),
	})
	return aclEntryName(text), string(text)
}

func aclEntryName(value []byte) string {
	digest := sha256.Sum256(value)
	return fmt.Sprintf("%s%x", aclEntries, digest[:16])
}

// readACL returns nil for an entry that is damaged, or of a layout that this build does not know.
func readACL(name, value string) *ACL {
	var r aclRecord
	if text := []byte(value); name != aclEntryName(text) || json.Unmarshal(text, &r) != nil {
		return nil
	}
	acl := &ACL{
		Pattern{kmsg.ACLResourceType(r.Kind), kmsg.ACLResourcePatternType(r.Type), r.Name},
		r.Principal, r.Host, kmsg.ACLOperation(r.Operation), kmsg.ACLPermissionType(r.Permission),
	}
	if acl.check() != nil {
		return nil
	}
	return acl
}
