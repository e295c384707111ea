package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

var describeScramCredentialsAPI = api{
	min: 0, max: 0, serve: caughtUp(forAll(onCluster(opDescribe), caller.describeScramCredentials, refuseDescribeScramCredentials)),
}

var errUserRepeated = errcode.New(kerr.DuplicateResource, "the request names this user more than once")

func refuseDescribeScramCredentials(req *kmsg.DescribeUserSCRAMCredentialsRequest, code int16) *kmsg.DescribeUserSCRAMCredentialsResponse {
	resp := &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorCode: code}
	for _, user := range req.Users {
		resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user.Name, ErrorCode: code})
	}
	return resp
}

func (c caller) describeScramCredentials(req *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	resp := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	var names []string
	for _, user := range req.Users {
		names = append(names, user.Name)
	}
	if len(names) == 0 {
		names = c.Authority.Users()
	}
	repeated := repeats(names, func(name string) string { return name })
	for _, name := range distinct(names) {
		infos, err := c.Authority.Credentials(name)
		if repeated[name] {
			infos, err = nil, errUserRepeated
		}
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		for _, info := range infos {
			result.CredentialInfos = append(result.CredentialInfos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
				Mechanism: int8(info.Mechanism), Iterations: info.Iterations,
			})
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}
