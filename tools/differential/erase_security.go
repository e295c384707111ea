package differential

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// eraseUnusableCredential is about a credential with which nobody could log in, or with no salt.
func eraseUnusableCredential(_ *sequence, x *exchange) bool {
	unusable := slices.ContainsFunc(all[kmsg.AlterUserSCRAMCredentialsRequestUpsertion](x.req), func(u *kmsg.AlterUserSCRAMCredentialsRequestUpsertion) bool {
		return len(u.Salt) == 0 || len(u.SaltedPassword) != scramKeyBytes[u.Mechanism] && scramKeyBytes[u.Mechanism] != 0
	})
	return eraseWhole(x, unusable && hasCode(x.got.resp, kerr.UnacceptableCredential))
}

// eraseRefusedQuotas is about the quotas that Penstock does not enforce, and rates that are no limit.
func eraseRefusedQuotas(_ *sequence, x *exchange) bool {
	refused := slices.ContainsFunc(all[quotaPart](x.req), func(p *quotaPart) bool { return p.Type == ipEntity }) ||
		slices.ContainsFunc(all[kmsg.AlterClientQuotasRequestEntryOp](x.req), func(op *kmsg.AlterClientQuotasRequestEntryOp) bool {
			return !op.Remove && (op.Key == mutationRate || math.IsNaN(op.Value) || op.Value > math.MaxInt64)
		})
	return eraseWhole(x, refused && hasCode(x.got.resp, kerr.InvalidRequest))
}

// eraseEntityTwice is about an entity that one request alters twice. Both brokers refuse it, yet Kafka makes the first change.
func eraseEntityTwice(_ *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.AlterClientQuotasRequest)
	return ok && !req.ValidateOnly && x.want.resp != nil && len(all[kmsg.AlterClientQuotasResponseEntry](x.want.resp)) < len(req.Entries)
}
