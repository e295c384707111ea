package kafka

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/shard"
)

// Each API states the right that it needs beside its versions, as in Kafka. A right is checked
// before the resource is looked up, so a refusal does not say whether that exists.

const (
	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opClusterAction   = kmsg.ACLOperationClusterAction
	opIdempotentWrite = kmsg.ACLOperationIdempotentWrite
)

// right is an operation on a kind of resource.
type right struct {
	op      kmsg.ACLOperation
	kind    kmsg.ACLResourceType
	refusal error
	// instead is an operation on the cluster that serves as well, or zero.
	instead kmsg.ACLOperation
}

func onTopic(op kmsg.ACLOperation) right {
	return right{op: op, kind: kmsg.ACLResourceTypeTopic, refusal: kerr.TopicAuthorizationFailed}
}

func onGroup(op kmsg.ACLOperation) right {
	return right{op: op, kind: kmsg.ACLResourceTypeGroup, refusal: kerr.GroupAuthorizationFailed}
}

func onTransaction(op kmsg.ACLOperation) right {
	return right{op: op, kind: kmsg.ACLResourceTypeTransactionalId, refusal: kerr.TransactionalIDAuthorizationFailed}
}

func onCluster(op kmsg.ACLOperation) right {
	return right{op: op, kind: kmsg.ACLResourceTypeCluster, refusal: kerr.ClusterAuthorizationFailed}
}

func (r right) orOnCluster(op kmsg.ACLOperation) right {
	r.instead = op
	return r
}

// need returns the error to answer with, unless the caller has r for the named resource. For a
// right on the cluster, the name does not matter.
func (c caller) need(r right, name string) error {
	if r.kind == kmsg.ACLResourceTypeCluster {
		name = auth.ClusterName
	}
	if c.May(r.op, r.kind, name) || (r.instead != kmsg.ACLOperationUnknown && c.MayCluster(r.instead)) {
		return nil
	}
	return r.refusal
}

// hidden reports whether the caller must not learn of a topic.
func (c caller) hidden(topic string) bool {
	return c.need(onTopic(opDescribe), topic) != nil
}

// guard is need for one caller and one right.
type guard func(name string) error

// allowedPartition is partition, for a topic that allow lets through.
func (s *Server) allowedPartition(allow guard, topic string, index int32) (*shard.Partition, error) {
	if err := allow(topic); err != nil {
		return nil, err
	}
	return s.partition(topic, index)
}

// forEach gives handle a guard for the resources that it answers for, one by one.
func forEach[Req kmsg.Request, Resp kmsg.Response](r right, handle func(caller, guard, Req) Resp) func(caller, Req) Resp {
	return func(c caller, req Req) Resp {
		return handle(c, func(name string) error { return c.need(r, name) }, req)
	}
}

// forAll refuses the whole request to a caller who lacks r, which is a right on the cluster.
func forAll[Req kmsg.Request, Resp kmsg.Response](r right, handle func(caller, Req) Resp, refuse refusal[Req, Resp]) func(caller, Req) Resp {
	return func(c caller, req Req) Resp {
		if c.need(r, auth.ClusterName) != nil {
			return refuse(req, kerr.ClusterAuthorizationFailed.Code)
		}
		return handle(c, req)
	}
}

// forSettings is forEach for resources of several types. A broker's settings are the cluster's.
func forSettings[Req kmsg.Request, Resp kmsg.Response](op kmsg.ACLOperation, handle func(caller, settingsGuard, Req) Resp) func(caller, Req) Resp {
	return func(c caller, req Req) Resp {
		return handle(c, func(kind kmsg.ConfigResourceType, name string) error {
			switch kind {
			case kmsg.ConfigResourceTypeTopic:
				return c.need(onTopic(op), name)
			case kmsg.ConfigResourceTypeGroupConfig:
				return c.need(onGroup(op), name)
			default:
				return c.need(onCluster(op), name)
			}
		}, req)
	}
}

type settingsGuard func(kind kmsg.ConfigResourceType, name string) error

// groupClient is the caller as a group's coordinator sees it, which checks the rights to topics.
func (c caller) groupClient() group.Client {
	client := c.client
	if c.Authority.Enabled() {
		client.Rights = c.Subject
	}
	return client
}

// operationsNotAsked stands in a response for a bit set of operations that was not asked for.
const operationsNotAsked = math.MinInt32

// operationsIf returns what the caller may do to a resource, as Kafka's bit set.
func (c caller) operationsIf(asked bool, kind kmsg.ACLResourceType, name string) int32 {
	switch {
	case !asked:
		return operationsNotAsked
	case kind == kmsg.ACLResourceTypeCluster && !c.MayCluster(opDescribe):
		return 0
	}
	return c.Operations(kind, name)
}
