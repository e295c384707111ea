package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
)

var (
	alterConfigsAPI            = api{min: 0, max: 2, serve: blocking(forSettings(opAlterConfigs, caller.alterConfigs))}
	incrementalAlterConfigsAPI = api{min: 0, max: 1, serve: blocking(forSettings(opAlterConfigs, caller.incrementalAlterConfigs))}
)

type (
	alteredResource = kmsg.IncrementalAlterConfigsRequestResource
	configEdit      = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

type resourceKey struct {
	kind kmsg.ConfigResourceType
	name string
}

// alterConfigs is the incremental API, starting from nothing and only setting.
func (c caller) alterConfigs(allow settingsGuard, req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	resources := make([]alteredResource, len(req.Resources))
	for i, r := range req.Resources {
		resources[i] = alteredResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		for _, setting := range r.Configs {
			resources[i].Configs = append(resources[i].Configs, configEdit{Name: setting.Name, Value: setting.Value})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, outcome := range c.alterAll(allow, resources, cluster.Alteration{Replace: true, DryRun: req.ValidateOnly}) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(outcome))
	}
	return resp
}

func (c caller) incrementalAlterConfigs(allow settingsGuard, req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	return &kmsg.IncrementalAlterConfigsResponse{Resources: c.alterAll(allow, req.Resources, cluster.Alteration{DryRun: req.ValidateOnly})}
}

func (s *Server) alterAll(allow settingsGuard, resources []alteredResource, how cluster.Alteration) (outcomes []kmsg.IncrementalAlterConfigsResponseResource) {
	keyOf := func(r alteredResource) resourceKey { return resourceKey{r.ResourceType, r.ResourceName} }
	repeated := repeats(resources, keyOf)
	for _, r := range resources {
		err := errRepeated
		if !repeated[keyOf(r)] {
			err = s.alter(allow, r, how)
		}
		outcomes = append(outcomes, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return outcomes
}

func (s *Server) alter(allow settingsGuard, r alteredResource, how cluster.Alteration) (err error) {
	if how.Edits, err = readEdits(r.Configs); err != nil {
		return err
	}
	if err := allow(r.ResourceType, r.ResourceName); err != nil {
		return err
	}
	switch r.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		return s.Controller.AlterTopic(r.ResourceName, how)
	case kmsg.ConfigResourceTypeBroker:
		scope, err := s.brokerScope(r.ResourceName)
		if err != nil {
			return err
		}
		// For a broker, Kafka calls a bad value a bad request.
		if err = s.Controller.AlterDefaults(scope, how); errors.Is(err, kerr.InvalidConfig) && !errors.Is(err, config.ErrNotAList) {
			return errcode.New(kerr.InvalidRequest, err.Error())
		}
		return err
	default:
		return errNoSettings(r.ResourceType)
	}
}

func readEdits(asked []configEdit) ([]config.Edit, error) {
	repeated := repeats(asked, func(e configEdit) string { return e.Name })
	edits := make([]config.Edit, len(asked))
	for i, e := range asked {
		edits[i] = config.Edit{Name: e.Name, Op: config.EditOp(e.Op)}
		switch op := edits[i].Op; {
		case repeated[e.Name]:
			return nil, errcode.Newf(kerr.InvalidRequest, "%s is changed more than once", e.Name)
		case op < config.Set || op > config.Subtract:
			return nil, errcode.Newf(kerr.InvalidRequest, "%s: there is no operation %d", e.Name, op)
		case e.Value != nil:
			edits[i].Value = *e.Value
		case op != config.Delete:
			return nil, errcode.Newf(kerr.InvalidRequest, "%s has a null value", e.Name)
		}
	}
	return edits, nil
}

func errNoSettings(kind kmsg.ConfigResourceType) error {
	return errcode.Newf(kerr.InvalidRequest, "resources of type %s have no settings here", kind)
}
