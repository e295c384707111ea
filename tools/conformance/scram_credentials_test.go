package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	scramUpsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	scramDeletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
	scramResult    = kmsg.DescribeUserSCRAMCredentialsResponseResult
)

const scram256, scram512 int8 = 1, 2

func upsertion(user string, mechanism int8, iterations int32) scramUpsertion {
	return scramUpsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("salt"), SaltedPassword: make([]byte, 32*int(mechanism))}
}

// alterUsers returns each user's error.
func (c *client) alterUsers(deletions []scramDeletion, upsertions ...scramUpsertion) map[string]error {
	c.Helper()
	results := do[*kmsg.AlterUserSCRAMCredentialsResponse](c, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions, Upsertions: upsertions}).Results
	outcomes := map[string]error{}
	for _, r := range results {
		outcomes[r.User] = kerr.ErrorForCode(r.ErrorCode)
	}
	equal(c, "results", len(results), len(outcomes))
	return outcomes
}

func (c *client) describeUsers(names ...string) []scramResult {
	c.Helper()
	req := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	response := do[*kmsg.DescribeUserSCRAMCredentialsResponse](c, req)
	c.wantOK("DescribeUserScramCredentials", response.ErrorCode)
	return response.Results
}

// wantCredentials waits for the user to have these iterations, by mechanism.
func (c *client) wantCredentials(user string, want map[int8]int32) {
	c.Helper()
	eventually(c, "credentials", func() map[int8]int32 {
		got := map[int8]int32{}
		for _, info := range only(c, c.describeUsers(user)).CredentialInfos {
			got[info.Mechanism] = info.Iterations
		}
		return got
	}, want)
}

func TestScramCredentialsAreSetAndDeletedByMechanism(t *testing.T) {
	onEachBroker(t, func(c *client) {
		user := uniqueName() + " é,=/"
		done := map[string]error{user: nil}
		for _, u := range []scramUpsertion{upsertion(user, scram512, 4096), upsertion(user, scram256, 4096), upsertion(user, scram512, 16384)} {
			equal(c, "setting", c.alterUsers(nil, u), done)
		}
		c.wantCredentials(user, map[int8]int32{scram256: 4096, scram512: 16384})
		equal(c, "listed", slices.ContainsFunc(c.describeUsers(), func(r scramResult) bool { return r.User == user }), true)
		c.wantCode("described twice", only(c, c.describeUsers(user, user)).ErrorCode, kerr.DuplicateResource)

		first := []scramDeletion{{Name: user, Mechanism: scram256}}
		equal(c, "deleting", c.alterUsers(first), done)
		equal(c, "deleting again", c.alterUsers(first), map[string]error{user: kerr.ResourceNotFound})
		c.wantCredentials(user, map[int8]int32{scram512: 16384})
		equal(c, "deleting the last", c.alterUsers([]scramDeletion{{Name: user, Mechanism: scram512}}), done)
		c.wantCredentials(user, map[int8]int32{})
		c.wantCode("described", only(c, c.describeUsers(user)).ErrorCode, kerr.ResourceNotFound)
	})
}

func TestScramCredentialsAreValidatedUserByUser(t *testing.T) {
	onEachBroker(t, func(c *client) {
		good, few, many, unknown, twice, both := uniqueName(), uniqueName(), uniqueName(), uniqueName(), uniqueName(), uniqueName()
		equal(c, "setting", c.alterUsers(nil, upsertion(both, scram256, 4096)), map[string]error{both: nil})
		equal(c, "outcomes", c.alterUsers([]scramDeletion{{Name: both, Mechanism: scram256}},
			upsertion(good, scram256, 4096), upsertion("", scram256, 4096), upsertion(few, scram256, 4095), upsertion(many, scram512, 16385),
			upsertion(unknown, 3, 4096), upsertion(twice, scram256, 4096), upsertion(twice, scram512, 4096), upsertion(both, scram512, 4096),
		), map[string]error{
			good: nil, "": kerr.UnacceptableCredential, few: kerr.UnacceptableCredential, many: kerr.UnacceptableCredential,
			unknown: kerr.UnsupportedSaslMechanism, twice: kerr.DuplicateResource, both: kerr.DuplicateResource,
		})
		c.wantCredentials(good, map[int8]int32{scram256: 4096})
		c.wantCredentials(both, map[int8]int32{scram256: 4096})
		c.wantCredentials(twice, map[int8]int32{})
	})
}
