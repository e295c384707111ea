package kafka

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// The response header is plain because the client cannot know yet what we speak.
var apiVersionsAPI = api{min: 0, max: 5, beforeLogin: true, plainResponseHeader: true, serve: serveAPIVersions}

// features switch clients to the newer protocols. Each is in force at its highest level.
var features = []kmsg.ApiVersionsResponseSupportedFeature{
	{Name: "group.version", MaxVersion: 1},
	{Name: "transaction.version", MaxVersion: 2},
}

var softwareLabel = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func serveAPIVersions(c *conn, req request) error {
	if req.api.supports(req.version) {
		return decoded(apiVersions)(c, req)
	}
	// Version 0's layout is the one that every client can read.
	req.version = 0
	k := new(kmsgCall)
	c.enqueue(&k.call, req, k)
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, req.api.advertised())
	k.reply(resp)
	return nil
}

func apiVersions(who caller, k *kmsgCall, req *kmsg.ApiVersionsRequest) {
	resp := kmsg.NewPtrApiVersionsResponse()
	if resp.ErrorCode = errcode.Of(who.checkHello(req)); resp.ErrorCode == 0 {
		for _, a := range who.apis {
			if a != nil {
				resp.ApiKeys = append(resp.ApiKeys, a.advertised())
			}
		}
		resp.FinalizedFeaturesEpoch = 0
		for _, f := range features {
			resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.Name, MinVersionLevel: f.MaxVersion, MaxVersionLevel: f.MaxVersion})
		}
		// Older clients fail on a feature whose lowest level is zero.
		if req.Version >= 4 {
			resp.SupportedFeatures = features
		}
	}
	k.reply(resp)
}

// checkHello looks at what a client says of itself, and of whom it expects to meet.
func (s *Server) checkHello(req *kmsg.ApiVersionsRequest) error {
	switch {
	case req.Version < 3:
		return nil
	case !softwareLabel.MatchString(req.ClientSoftwareName) || !softwareLabel.MatchString(req.ClientSoftwareVersion):
		return kerr.InvalidRequest
	case req.Version < 5:
		return nil
	case (req.ClusterID == nil) != (req.NodeID == -1):
		return kerr.InvalidRequest
	case req.ClusterID != nil && (*req.ClusterID != s.Controller.ClusterID() || req.NodeID != s.Controller.NodeID()):
		return kerr.RebootstrapRequired
	}
	return nil
}

func (a *api) advertised() kmsg.ApiVersionsResponseApiKey {
	versions := kmsg.ApiVersionsResponseApiKey{ApiKey: a.key.Int16(), MinVersion: a.min, MaxVersion: a.max}
	if a.advertiseFromZero {
		versions.MinVersion = 0
	}
	return versions
}
