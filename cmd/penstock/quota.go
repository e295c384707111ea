package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const byteRateSuffix = "_byte_rate"

var quotaNames = []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage"}

// listedQuota is the limits of one entity, which maps "user" or "client-id" to a name, or to nil for the default.
type listedQuota struct {
	Entity map[string]*string `json:"entity"`
	Limits map[string]float64 `json:"limits"`
}

func newQuotaCommand() *cobra.Command {
	return newParent("quota", "Limit what users and clients may take",
		withQuotaEntity(&cobra.Command{
			Use:   "set LIMIT=VALUE...",
			Short: "Set limits for a user, a client id or both",
			Long: "The limits are producer_byte_rate and consumer_byte_rate, in bytes a second, and request_percentage.\n" +
				"Each broker applies them by itself.",
			Example: "  penstock quota set --for-user alice producer_byte_rate=10MiB\n  penstock quota set --for-each-client consumer_byte_rate=50MB",
			Args:    namesBetween(1, math.MaxInt),
		}, setQuota),
		withKafkaFlags(&cobra.Command{Use: "list", Short: "List the quotas", Example: "  penstock quota list", Args: exactArgs(0)}, listQuotas),
		withQuotaEntity(&cobra.Command{
			Use:       "remove [LIMIT...]",
			Short:     "Remove the named limits of a user or client id, or all of them",
			Example:   "  penstock quota remove --for-user alice",
			ValidArgs: quotaNames,
			Args:      namesBetween(0, math.MaxInt),
		}, removeQuota))
}

// withQuotaEntity adds the flags that say whose quota is meant. Plain --user is who logs in.
func withQuotaEntity(cmd *cobra.Command, run func(kafkaCall, kadm.ClientQuotaEntity, []string) error) *cobra.Command {
	user := cmd.Flags().String("for-user", "", "for the user `NAME`")
	eachUser := cmd.Flags().Bool("for-each-user", false, "for each user who has no quota of their own")
	client := cmd.Flags().String("for-client", "", "for the client `ID`")
	eachClient := cmd.Flags().Bool("for-each-client", false, "for each client id that has no quota of its own")
	cmd.MarkFlagsMutuallyExclusive("for-user", "for-each-user")
	cmd.MarkFlagsMutuallyExclusive("for-client", "for-each-client")
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		var entity kadm.ClientQuotaEntity
		add := func(kind, flag string, name *string, each bool) {
			if each {
				entity = append(entity, kadm.ClientQuotaEntityComponent{Type: kind})
			} else if cmd.Flags().Changed(flag) {
				entity = append(entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: name})
			}
		}
		add("user", "for-user", user, *eachUser)
		add("client-id", "for-client", client, *eachClient)
		if len(entity) == 0 {
			return errors.New("say for whom: --for-user, --for-client, --for-each-user or --for-each-client")
		}
		return run(call, entity, args)
	})
}

func setQuota(call kafkaCall, entity kadm.ClientQuotaEntity, args []string) error {
	limits, err := pairs("quota set", args)
	if err != nil {
		return err
	}
	var changes []kadm.AlterClientQuotaOp
	for name, text := range limits {
		value, err := parseLimit(name, *text)
		if err != nil {
			return err
		}
		changes = append(changes, kadm.AlterClientQuotaOp{Key: name, Value: value})
	}
	return alterQuota(call, entity, changes, "Set")
}

func parseLimit(name, text string) (float64, error) {
	if strings.HasSuffix(name, byteRateSuffix) {
		bytes, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
		if err != nil || strings.Contains(text, ",") { // 1,5MB would be read as 15 MB
			return 0, fmt.Errorf("%s is %q; write bytes a second, as 1048576, 1.5MB or 10MiB", name, text)
		}
		return float64(bytes), nil
	}
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is not a number; the limits are %s", name, text, strings.Join(quotaNames, ", "))
	}
	return value, nil
}

func removeQuota(call kafkaCall, entity kadm.ClientQuotaEntity, names []string) error {
	quotas, err := allQuotas(call)
	if err != nil {
		return err
	}
	whose := newListedQuota(entity)
	i := slices.IndexFunc(quotas, func(q listedQuota) bool { return q.whose() == whose.whose() })
	if i < 0 {
		return advised{fmt.Errorf("there is no quota for %s", whose.whose()), "See penstock quota list"}
	}
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(quotas[i].Limits))
	}
	var changes []kadm.AlterClientQuotaOp
	for _, name := range names {
		value, set := quotas[i].Limits[name]
		if !set {
			return advised{fmt.Errorf("there is no %s for %s", name, whose.whose()), "See penstock quota list"}
		}
		changes = append(changes, kadm.AlterClientQuotaOp{Key: name, Value: value, Remove: true})
	}
	return alterQuota(call, entity, changes, "Removed")
}

func alterQuota(call kafkaCall, entity kadm.ClientQuotaEntity, changes []kadm.AlterClientQuotaOp, verb string) error {
	changed := newListedQuota(entity)
	altered, err := kadm.FirstE(call.admin.AlterClientQuotas(call.ctx, []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: changes}}))
	if err = cmp.Or(err, refusal(altered.Err, altered.ErrMessage)); err != nil {
		return fmt.Errorf("cannot change the quota for %s: %w", changed.whose(), err)
	}
	for _, change := range changes {
		changed.Limits[change.Key] = change.Value
	}
	return answer(call.printer, changed, sentence("%s %s for %s.", verb, changed.limits(), changed.whose()))
}

func listQuotas(call kafkaCall, _ []string) error {
	quotas, err := allQuotas(call)
	if err != nil {
		return err
	}
	return list(call.printer, quotas, "There are no quotas. Set one with: penstock quota set --for-user NAME producer_byte_rate=10MiB",
		[]string{"FOR", "LIMITS"}, func(q listedQuota) []string { return []string{q.whose(), q.limits()} })
}

func allQuotas(call kafkaCall) (quotas []listedQuota, err error) {
	described, err := call.admin.DescribeClientQuotas(call.ctx, false, nil)
	for _, d := range described {
		quota := newListedQuota(d.Entity)
		for _, limit := range d.Values {
			quota.Limits[limit.Key] = limit.Value
		}
		quotas = append(quotas, quota)
	}
	slices.SortFunc(quotas, func(a, b listedQuota) int { return cmp.Compare(a.whose(), b.whose()) })
	return quotas, err
}

func newListedQuota(entity kadm.ClientQuotaEntity) listedQuota {
	quota := listedQuota{Entity: map[string]*string{}, Limits: map[string]float64{}}
	for _, part := range entity {
		quota.Entity[part.Type] = part.Name
	}
	return quota
}

// whose differs for any two entities, since names are quoted.
func (q listedQuota) whose() string {
	var parts []string
	for _, kind := range slices.Backward(slices.Sorted(maps.Keys(q.Entity))) { // the user comes first
		if name := q.Entity[kind]; name != nil {
			parts = append(parts, kind+" "+show.Bytes(*name).String())
		} else {
			parts = append(parts, "each "+kind)
		}
	}
	return strings.Join(parts, " with ")
}

func (q listedQuota) limits() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(q.Limits)) {
		value := humanize.Ftoa(q.Limits[name])
		if strings.HasSuffix(name, byteRateSuffix) {
			value = show.Size(int64(q.Limits[name])) + "/s"
		}
		parts = append(parts, name+"="+value)
	}
	return strings.Join(parts, ", ")
}
