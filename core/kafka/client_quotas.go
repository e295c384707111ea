package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/quota"
)

var (
	describeClientQuotasAPI = api{min: 0, max: 1, serve: caughtUp(caller.describeClientQuotas)}
	alterClientQuotasAPI    = api{min: 0, max: 1, serve: blocking(caller.alterClientQuotas)}
)

const (
	userEntity, clientIDEntity, ipEntity = "user", "client-id", "ip"

	alterQuotasTimeout = 10 * time.Second
)

func (c caller) describeClientQuotas(req *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	resp, err := kmsg.NewPtrDescribeClientQuotasResponse(), checkQuotaFilter(req.Components)
	if !c.MayCluster(kmsg.ACLOperationDescribeConfigs) {
		err = kerr.ClusterAuthorizationFailed
	}
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for entity, rates := range c.Quotas.Rules() {
		if !quotaMatches(req, entity) {
			continue
		}
		var entry kmsg.DescribeClientQuotasResponseEntry
		for _, kind := range []string{userEntity, clientIDEntity} {
			if part := partOf(&entity, kind); part.Default {
				entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind})
			} else if part.Present() {
				entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: &part.Name})
			}
		}
		for _, kind := range slices.Sorted(maps.Keys(rates)) {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: string(kind), Value: rates[kind]})
		}
		resp.Entries = append(resp.Entries, entry)
	}
	return resp
}

// partOf is nil for a type of entity that has no quotas here.
func partOf(entity *quota.Entity, kind string) *quota.Part {
	switch kind {
	case userEntity:
		return &entity.User
	case clientIDEntity:
		return &entity.ClientID
	}
	return nil
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	seen := map[string]bool{}
	for _, c := range components {
		switch {
		case c.EntityType == "" || seen[c.EntityType]:
			return errcode.Newf(kerr.InvalidRequest, "a filter's entity type %q is empty or named twice", c.EntityType)
		case c.EntityType != userEntity && c.EntityType != clientIDEntity && c.EntityType != ipEntity:
			return errcode.Newf(kerr.UnsupportedVersion, "there is no entity type %q", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return errcode.Newf(kerr.InvalidRequest, "there is no match type %d", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return errcode.New(kerr.InvalidRequest, "an exact match needs a name, and no other may have one")
		}
		seen[c.EntityType] = true
	}
	if seen[ipEntity] && len(seen) > 1 {
		return errcode.New(kerr.InvalidRequest, "a filter cannot combine ip with user or client-id")
	}
	return nil
}

func quotaMatches(req *kmsg.DescribeClientQuotasRequest, unmatched quota.Entity) bool {
	for _, c := range req.Components {
		part := partOf(&unmatched, c.EntityType)
		if part == nil || !part.Present() || (c.MatchType == kmsg.QuotasMatchTypeDefault && !part.Default) ||
			(c.MatchType == kmsg.QuotasMatchTypeExact && *part != quota.Part{Name: *c.Match}) {
			return false
		}
		*part = quota.Part{}
	}
	return !req.Strict || unmatched == quota.Entity{}
}

func (c caller) alterClientQuotas(req *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	for i := range req.Entries {
		req.Entries[i].Entity = distinctParts(req.Entries[i].Entity)
	}
	repeated := repeats(req.Entries, quotaEntryKey)
	entries := distinctBy(req.Entries, quotaEntryKey)

	edits, refusals := map[quota.Entity]quota.Edit{}, make([]error, len(entries))
	for i, entry := range entries {
		entity, entityErr := quotaEntity(entry.Entity)
		edit, editErr := quotaEdit(entry.Ops)
		switch refusals[i] = cmp.Or(entityErr, editErr); {
		case !c.MayCluster(kmsg.ACLOperationAlterConfigs):
			refusals[i] = kerr.ClusterAuthorizationFailed
		case repeated[quotaEntryKey(entry)]:
			refusals[i] = errRepeated
		case refusals[i] == nil:
			edits[entity] = edit
		}
	}
	var storeErr error
	if !req.ValidateOnly && len(edits) > 0 {
		ctx, cancel := context.WithTimeout(c.stopping, alterQuotasTimeout)
		defer cancel()
		storeErr = meta.ClientError(c.Quotas.Alter(ctx, edits), ctx.Err() != nil)
	}
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	for i, entry := range entries {
		err := cmp.Or(refusals[i], storeErr)
		result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		for _, part := range entry.Entity {
			result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		resp.Entries = append(resp.Entries, result)
	}
	return resp
}

type quotaPart = kmsg.AlterClientQuotasRequestEntryEntity

// distinctParts reads an entity as Kafka does: the last name of each type counts, and their order does not.
func distinctParts(parts []quotaPart) []quotaPart {
	slices.Reverse(parts)
	slices.SortStableFunc(parts, func(a, b quotaPart) int { return cmp.Compare(b.Type, a.Type) })
	return slices.CompactFunc(parts, func(a, b quotaPart) bool { return a.Type == b.Type })
}

// quotaEntryKey tells entities apart, invalid ones too.
func quotaEntryKey(entry kmsg.AlterClientQuotasRequestEntry) string {
	var key []byte
	for _, part := range entry.Entity {
		key = kbin.AppendCompactNullableString(kbin.AppendCompactString(key, part.Type), part.Name)
	}
	return string(key)
}

func quotaEntity(parts []quotaPart) (entity quota.Entity, _ error) {
	for _, p := range parts {
		switch part := partOf(&entity, p.Type); {
		case part == nil:
			return entity, errcode.Newf(kerr.InvalidRequest, "quotas are for user and client-id, not %q", p.Type)
		case p.Name == nil:
			*part = quota.Part{Default: true}
		case *p.Name == "":
			return entity, errcode.Newf(kerr.InvalidRequest, "a quota's %s cannot be empty", p.Type)
		default:
			*part = quota.Part{Name: *p.Name}
		}
	}
	return entity, entity.Check()
}

func quotaEdit(ops []kmsg.AlterClientQuotasRequestEntryOp) (quota.Edit, error) {
	edit := quota.Edit{}
	for _, op := range ops {
		kind := quota.Kind(op.Key)
		if _, repeated := edit[kind]; repeated {
			return nil, errcode.Newf(kerr.InvalidRequest, "the quota %q is named twice", kind)
		}
		if edit[kind] = 0; op.Remove {
			continue
		}
		if err := cmp.Or(kind.Check(), kind.CheckRate(op.Value)); err != nil {
			return nil, err
		}
		edit[kind] = op.Value
	}
	return edit, nil
}
