package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/cmd/penstock/internal/acls"
)

func newACLCommand() *cobra.Command {
	return newParent("acl", "Say what each user may do",
		newACLAddCommand(kmsg.ACLPermissionTypeAllow, &cobra.Command{
			Use:   "grant USER",
			Short: "Give a user rights",
			Long:  "Nothing is allowed until it is granted. USER is a name, a certificate's subject such as CN=alice, or '*' for everyone.",
			Example: "  penstock acl grant alice --producer --topic orders\n" +
				"  penstock acl grant bob --consumer --topic orders --group billing\n" +
				"  penstock acl grant ops --operation all --topic shop. --prefix",
		}),
		newACLAddCommand(kmsg.ACLPermissionTypeDeny, &cobra.Command{
			Use:     "deny USER",
			Short:   "Forbid a user something, whatever is granted",
			Example: "  penstock acl deny ops --operation delete --topic shop.orders",
		}),
		newACLListCommand(), newACLRevokeCommand())
}

func addResourceFlags(cmd *cobra.Command, r *acls.Rights) {
	cmd.Flags().StringArrayVarP(&r.Topics, "topic", "t", nil, "on `TOPIC`, or '*' for all; may be repeated")
	cmd.Flags().StringArrayVarP(&r.Groups, "group", "g", nil, "on `GROUP`, likewise")
	cmd.Flags().StringArrayVar(&r.TransactionalIDs, "transactional-id", nil, "on the transactional `ID`, likewise")
	cmd.Flags().BoolVar(&r.Cluster, "cluster", false, "on the cluster")
}

func addRightsFlags(cmd *cobra.Command) *acls.Rights {
	r := new(acls.Rights)
	cmd.Args = namesBetween(1, 1)
	cmd.Flags().BoolVar(&r.Producer, "producer", false, "write on the topics and transactional ids")
	cmd.Flags().BoolVar(&r.Consumer, "consumer", false, "read on the topics and groups")
	cmd.Flags().StringSliceVar(&r.Operations, "operation", nil, "`NAMES`, with commas: "+english.WordSeries(acls.Operations, "or"))
	addResourceFlags(cmd, r)
	cmd.Flags().BoolVar(&r.Prefix, "prefix", false, "on every name that starts with those given")
	cmd.Flags().StringVar(&r.Host, "host", "", "only from this `ADDRESS` or network")
	completeFlag(cmd, "operation", choices(acls.Operations...))
	return r
}

func newACLAddCommand(permission kmsg.ACLPermissionType, cmd *cobra.Command) *cobra.Command {
	rights := addRightsFlags(cmd)
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		rights.User = args[0]
		entries, err := rights.Entries(permission)
		if err != nil {
			return err
		}
		request := kmsg.NewPtrCreateACLsRequest()
		for _, e := range entries {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				Principal: e.Principal, PermissionType: e.Permission, Operation: e.Operation,
				ResourceType: e.Resource, ResourceName: e.Name, ResourcePatternType: e.Pattern, Host: e.Host,
			})
		}
		response, err := request.RequestWith(call.ctx, call.client)
		if err != nil {
			return err
		}
		for _, result := range response.Results {
			if err := aclRefusal(result.ErrorCode, result.ErrorMessage); err != nil {
				return fmt.Errorf("not every ACL was added: %w", err)
			}
		}
		if err := printACLs(call, entries); err != nil || permission == kmsg.ACLPermissionTypeDeny || !rights.Consumer || len(rights.Groups) > 0 {
			return err
		}
		return call.remark("To read as a member of a group, the user also needs --consumer --group NAME.\n")
	})
}

func newACLListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [USER]",
		Short:   "List the ACLs, or those that bear on a user or a resource",
		Example: "  penstock acl list alice\n  penstock acl list --topic orders",
		Args:    namesBetween(0, 1),
	}
	var about acls.Rights
	addResourceFlags(cmd, &about)
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		if len(args) == 1 {
			about.User = args[0]
		}
		entries, err := allACLs(call)
		if err != nil {
			return err
		}
		return printACLs(call, slices.DeleteFunc(entries, func(e acls.Entry) bool { return !e.BearsOn(about) }))
	})
}

func newACLRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke USER",
		Short:   "Take back grants, or with --denials, denials",
		Long:    "Revoke shows the user's ACLs that fit the flags, asks, and deletes them. Without flags, every grant fits.",
		Example: "  penstock acl revoke alice --producer --topic orders\n  penstock acl revoke alice --yes",
	}
	rights := addRightsFlags(cmd)
	denials := cmd.Flags().Bool("denials", false, "delete denials instead of grants")
	yes := addYesFlag(cmd)
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		rights.User = args[0]
		permission := kmsg.ACLPermissionTypeAllow
		if *denials {
			permission = kmsg.ACLPermissionTypeDeny
		}
		entries, err := allACLs(call)
		if err == nil {
			entries, err = rights.Named(entries, permission)
		}
		if err != nil {
			return err
		}
		return revokeACLs(call, entries, *yes)
	})
}

// revokeACLs names each entry in full, so that it deletes nothing but what it has shown.
func revokeACLs(call kafkaCall, entries []acls.Entry, yes bool) error {
	if len(entries) == 0 {
		return advised{errors.New("no ACL fits, so nothing was changed"), "See penstock acl list. An ACL on a prefix needs --prefix, and a denial --denials"}
	}
	what := english.Plural(len(entries), "ACL", "ACLs")
	if err := printACLs(call, entries); err != nil {
		return err
	}
	if err := confirm(call.cmd, yes, "Delete "+what+"?"); err != nil {
		return err
	}
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, e := range entries {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			Principal: &e.Principal, PermissionType: e.Permission, Operation: e.Operation,
			ResourceType: e.Resource, ResourceName: &e.Name, ResourcePatternType: e.Pattern, Host: &e.Host,
		})
	}
	response, err := request.RequestWith(call.ctx, call.client)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err := aclRefusal(result.ErrorCode, result.ErrorMessage)
		for _, match := range result.MatchingACLs {
			err = cmp.Or(err, aclRefusal(match.ErrorCode, match.ErrorMessage))
		}
		if err != nil {
			return fmt.Errorf("not every ACL was deleted: %w", err)
		}
	}
	return call.remark("Deleted " + what + ".\n")
}

func allACLs(call kafkaCall) (entries []acls.Entry, err error) {
	request := kmsg.NewPtrDescribeACLsRequest()
	request.ResourceType, request.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	request.Operation, request.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	response, err := request.RequestWith(call.ctx, call.client)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		for _, a := range r.ACLs {
			entries = append(entries, acls.Entry{
				Principal: a.Principal, Permission: a.PermissionType, Operation: a.Operation,
				Resource: r.ResourceType, Name: r.ResourceName, Pattern: r.ResourcePatternType, Host: a.Host,
			})
		}
	}
	acls.Sort(entries)
	return entries, aclRefusal(response.ErrorCode, response.ErrorMessage)
}

func aclRefusal(code int16, message *string) error {
	return refusal(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

func printACLs(call kafkaCall, entries []acls.Entry) error {
	return list(call.printer, entries, "There are no such ACLs. Give a user rights with: penstock acl grant USER --producer --topic TOPIC",
		[]string{"PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "MATCH", "HOST"}, func(e acls.Entry) []string {
			return []string{e.Principal, acls.Word(e.Permission), acls.Word(e.Operation), acls.Word(e.Resource), e.Name, acls.Word(e.Pattern), e.Host}
		})
}
