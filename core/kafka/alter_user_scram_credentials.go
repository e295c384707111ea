package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var alterScramCredentialsAPI = api{
	min: 0, max: 0, serve: caughtUp(forAll(onCluster(opAlter), caller.alterScramCredentials, refuseAlterScramCredentials)),
}

func refuseAlterScramCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest, code int16) *kmsg.AlterUserSCRAMCredentialsResponse {
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, alt := range distinctBy(alterationsOf(req), alteredUser) {
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: alt.User, ErrorCode: code})
	}
	return resp
}

func (c caller) alterScramCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	alterations := alterationsOf(req)
	outcomes := c.Authority.AlterUsers(alterations)
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, alt := range distinctBy(alterations, alteredUser) {
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: alt.User, ErrorCode: errcode.Of(outcomes[alt.User]), ErrorMessage: errcode.Message(outcomes[alt.User]),
		})
	}
	return resp
}

func alteredUser(alt auth.Alteration) string { return alt.User }

func alterationsOf(req *kmsg.AlterUserSCRAMCredentialsRequest) (alterations []auth.Alteration) {
	for _, d := range req.Deletions {
		alterations = append(alterations, auth.Alteration{User: d.Name, Mechanism: auth.Mechanism(d.Mechanism), Delete: true})
	}
	for _, u := range req.Upsertions {
		alterations = append(alterations, auth.Alteration{
			User: u.Name, Mechanism: auth.Mechanism(u.Mechanism), Iterations: u.Iterations, Salt: u.Salt, SaltedPassword: u.SaltedPassword,
		})
	}
	return alterations
}
