package differential

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The types of entity that a quota can be for.
const userEntity, clientIDEntity, ipEntity = "user", "client-id", "ip"

const (
	connectionRate = "connection_creation_rate"
	mutationRate   = "controller_mutation_rate"
)

// scramKeyBytes is the length of a salted password, by mechanism.
var scramKeyBytes = map[int8]int{1: 32, 2: 64}

func (s *sequence) userNames() []string {
	return []string{s.prefix + "ann", s.prefix + "bob", s.prefix + "é ,=/%"}
}

func (s *sequence) someUser() string { return mostly(s, pick(s, s.userNames()...), "") }

func (s *sequence) alterScramCredentials() kmsg.Request {
	req := new(kmsg.AlterUserSCRAMCredentialsRequest)
	for _, name := range some(s, 3, s.userNames()...) {
		name, mechanism := mostly(s, name, ""), mostly(s, pick[int8](s, 1, 2), 0, 3, -1)
		if s.oneIn(3) {
			req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: name, Mechanism: mechanism})
			continue
		}
		req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: name, Mechanism: mechanism, Iterations: mostly(s, pick[int32](s, 4096, 8192, 16384), 4095, 16385, 0, -1),
			Salt: []byte("salt"), SaltedPassword: make([]byte, max(scramKeyBytes[mechanism], 1)),
		})
	}
	if len(req.Upsertions) > 0 && s.slips() && s.oneIn(3) {
		*pick(s, &req.Upsertions[0].Salt, &req.Upsertions[0].SaltedPassword) = pick(s, []byte{}, []byte("short"))
	}
	return req
}

func (s *sequence) describeScramCredentials() kmsg.Request {
	req := new(kmsg.DescribeUserSCRAMCredentialsRequest)
	if s.oneIn(3) {
		return req
	}
	req.Users = []kmsg.DescribeUserSCRAMCredentialsRequestUser{}
	for _, name := range some(s, 3, s.userNames()...) {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: mostly(s, name, "")})
	}
	return req
}

type quotaPart = kmsg.AlterClientQuotasRequestEntryEntity

// quotaEntity never has a host name, which Kafka would look up.
func (s *sequence) quotaEntity() []quotaPart {
	user, client := quotaPart{Type: userEntity, Name: new(s.someUser())}, quotaPart{Type: clientIDEntity, Name: new(s.someUser())}
	anyUser, anyClient := quotaPart{Type: userEntity}, quotaPart{Type: clientIDEntity}
	ip := quotaPart{Type: ipEntity, Name: pick(s, nil, new("127.0.0.2"))}
	return mostly(s,
		pick(s, []quotaPart{user}, []quotaPart{client}, []quotaPart{user, client}, []quotaPart{client, user}, []quotaPart{user, anyClient}, []quotaPart{anyUser, client}),
		nil, []quotaPart{anyUser}, []quotaPart{anyUser, anyClient}, []quotaPart{ip}, []quotaPart{user, ip},
		[]quotaPart{anyUser, user}, []quotaPart{user, {Type: pick(s, "", "User", "group")}})
}

func (s *sequence) alterClientQuotas() kmsg.Request {
	req := &kmsg.AlterClientQuotasRequest{Version: s.version(kmsg.AlterClientQuotas), ValidateOnly: s.oneIn(6)}
	for range mostly(s, pick(s, 1, 1, 1, 2), 0, 4) {
		entry := kmsg.AlterClientQuotasRequestEntry{Entity: s.quotaEntity()}
		for _, key := range some(s, 3, "producer_byte_rate", "consumer_byte_rate", "request_percentage") {
			op := kmsg.AlterClientQuotasRequestEntryOp{
				Key: mostly(s, key, "", "no_such_rate", connectionRate), Remove: s.oneIn(3),
				Value: mostly(s, pick[float64](s, 1, 200, 1<<20), 0, -1, 0.5, 1024.25, math.MaxInt64),
			}
			if s.slips() && s.oneIn(8) {
				op.Key, op.Value = pick(s, key, mutationRate), pick(s, 5, math.NaN(), math.Inf(1), 1e30)
			}
			entry.Ops = append(entry.Ops, op)
		}
		// A quota that names nothing of this sequence's would throttle the others.
		own := slices.ContainsFunc(entry.Entity, func(p quotaPart) bool { return p.Name != nil && p.Type != ipEntity })
		req.Entries, req.ValidateOnly = append(req.Entries, entry), req.ValidateOnly || !own
	}
	return req
}

func (s *sequence) describeClientQuotas() kmsg.Request {
	req := &kmsg.DescribeClientQuotasRequest{Version: s.version(kmsg.DescribeClientQuotas), Strict: s.oneIn(3)}
	if s.oneIn(3) {
		return req
	}
	for _, kind := range some(s, 2, userEntity, clientIDEntity) {
		c := kmsg.DescribeClientQuotasRequestComponent{
			EntityType: mostly(s, kind, ipEntity, "", "group"), MatchType: mostly(s, kmsg.QuotasMatchType(s.IntN(3)), 3, -1),
		}
		if exact := c.MatchType == kmsg.QuotasMatchTypeExact; mostly(s, exact, !exact) {
			c.Match = new(s.someUser())
		}
		req.Components = append(req.Components, c)
	}
	return req
}

// loginsOnly are the APIs that a broker without logins can only refuse.
var loginsOnly = []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs}

func (s *sequence) needLogins() kmsg.Request {
	const topic, literal, read, allow = kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLOperationRead, kmsg.ACLPermissionTypeAllow
	name, principal := pick(s, s.topics...).name, "User:"+s.someUser()
	req := pick[kmsg.Request](s,
		&kmsg.SASLHandshakeRequest{Mechanism: pick(s, "PLAIN", "SCRAM-SHA-256", "GSSAPI", "")},
		&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00ann\x00secret")},
		&kmsg.DescribeACLsRequest{ResourceType: topic, ResourceName: &name, ResourcePatternType: literal, Operation: read, PermissionType: allow},
		&kmsg.CreateACLsRequest{Creations: some(s, 1, kmsg.CreateACLsRequestCreation{
			ResourceType: topic, ResourceName: name, ResourcePatternType: literal, Principal: principal, Host: "*", Operation: read, PermissionType: allow,
		})},
		&kmsg.DeleteACLsRequest{Filters: some(s, 1, kmsg.DeleteACLsRequestFilter{
			ResourceType: topic, ResourcePatternType: literal, Principal: &principal, Operation: read, PermissionType: allow,
		})})
	req.SetVersion(s.version(kmsg.Key(req.Key())))
	return req
}
