package kafka_test

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// rightsCase is a request, and the rights without which it is refused.
type rightsCase struct {
	variant string
	prepare func(*scene)
	request func(*scene) kmsg.Request
	needs   []need // in the order in which they are checked

	served  string // the gist of the response to a user who has them all
	changes bool   // whether serving it changes the scene
	// early says that the first response may come before the work is done, so only its effect is compared.
	early bool
}

func asking(request func(*scene) kmsg.Request, needs ...need) rightsCase {
	return rightsCase{request: request, needs: needs}
}

func changing(request func(*scene) kmsg.Request, needs ...need) rightsCase {
	return rightsCase{request: request, needs: needs, changes: true}
}

func (c rightsCase) named(variant string) rightsCase {
	c.variant = " " + variant
	return c
}

func (c rightsCase) after(prepare func(*scene)) rightsCase {
	c.prepare = prepare
	return c
}

func (c rightsCase) answered(gist string) rightsCase {
	c.served = gist
	return c
}

func (c rightsCase) answeredEarly() rightsCase {
	c.early = true
	return c
}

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

// permit is a rule about one of a scene's resources.
type permit struct {
	op     kmsg.ACLOperation
	kind   kmsg.ACLResourceType
	name   func(*scene) string
	denied bool
}

func onTopic(op kmsg.ACLOperation) permit {
	return permit{op: op, kind: kmsg.ACLResourceTypeTopic, name: func(s *scene) string { return s.topic }}
}

func onUnborn(op kmsg.ACLOperation) permit {
	return permit{op: op, kind: kmsg.ACLResourceTypeTopic, name: func(s *scene) string { return s.unborn }}
}

func onGroup(op kmsg.ACLOperation) permit {
	return permit{op: op, kind: kmsg.ACLResourceTypeGroup, name: func(s *scene) string { return s.group }}
}

func onTransaction(op kmsg.ACLOperation) permit {
	return permit{op: op, kind: kmsg.ACLResourceTypeTransactionalId, name: func(s *scene) string { return s.transaction }}
}

func onCluster(op kmsg.ACLOperation) permit {
	return permit{op: op, kind: kmsg.ACLResourceTypeCluster, name: func(*scene) string { return "kafka-cluster" }}
}

func (p permit) String() string { return fmt.Sprint(p.op, " on ", p.kind) }

// weaker returns the right that p implies, if any. It must not serve in p's place.
func (p permit) weaker() []permit {
	switch p.op {
	case opRead, opWrite, opDelete, opAlter:
		p.op = opDescribe
	case opAlterConfigs:
		p.op = opDescribeConfigs
	default:
		return nil
	}
	return []permit{p}
}

// need is a right, and the gist of the response to a user who lacks it.
type need struct {
	permit
	refusal  string
	ifWeaker string // the gist for a user who has the weaker right, if it is another
}

func (p permit) or(refusal string) need { return need{permit: p, refusal: refusal} }

func (n need) orIfWeaker(refusal string) need {
	n.ifWeaker = refusal
	return n
}

func (n need) refusalIfWeaker() string { return cmp.Or(n.ifWeaker, n.refusal) }
