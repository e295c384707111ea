package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var alterScramCredentialsAPI = api{min: 0, max: 0, serve: caughtUp(caller.alterScramCredentials)}

func (c caller) alterScramCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	var alterations []auth.Alteration
	for _, d := range req.Deletions {
		alterations = append(alterations, auth.Alteration{User: d.Name, Mechanism: auth.Mechanism(d.Mechanism), Delete: true})
	}
	for _, u := range req.Upsertions {
		alterations = append(alterations, auth.Alteration{
			User: u.Name, Mechanism: auth.Mechanism(u.Mechanism), Iterations: u.Iterations, Salt: u.Salt, SaltedPassword: u.SaltedPassword,
		})
	}
	outcomeFor := func(string) error { return kerr.ClusterAuthorizationFailed }
	if c.MayCluster(kmsg.ACLOperationAlter) {
		outcomes := c.Authority.AlterUsers(alterations)
		outcomeFor = func(user string) error { return outcomes[user] }
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, alt := range distinctBy(alterations, func(alt auth.Alteration) string { return alt.User }) {
		err := outcomeFor(alt.User)
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: alt.User, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}
