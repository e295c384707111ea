package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Version 0 lists only client metrics subscriptions, of which there are none.
var listConfigResourcesAPI = api{min: 0, max: 1, serve: caughtUp(forAll(onCluster(opDescribeConfigs), caller.listConfigResources,
	func(_ *kmsg.ListConfigResourcesRequest, code int16) *kmsg.ListConfigResourcesResponse {
		return &kmsg.ListConfigResourcesResponse{ErrorCode: code}
	}))}

func (c caller) listConfigResources(req *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	kinds := distinct(req.ResourceTypes)
	if len(kinds) == 0 && req.Version > 0 {
		kinds = []int8{int8(kmsg.ConfigResourceTypeBroker), int8(kmsg.ConfigResourceTypeTopic)}
	}
	for _, kind := range kinds {
		var names []string
		switch kmsg.ConfigResourceType(kind) {
		case kmsg.ConfigResourceTypeTopic:
			names = c.Controller.Directory().Names()
		case kmsg.ConfigResourceTypeBroker:
			c.eachBroker(c.Controller.Directory(), func(node int32, _ endpoint) { names = append(names, strconv.Itoa(int(node))) })
		case kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig:
		default:
			return &kmsg.ListConfigResourcesResponse{ErrorCode: kerr.UnsupportedVersion.Code}
		}
		resp.ConfigResources = slices.Grow(resp.ConfigResources, len(names))
		for _, name := range names {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: kind})
		}
	}
	return resp
}
