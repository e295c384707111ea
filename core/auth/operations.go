package auth

import "github.com/twmb/franz-go/pkg/kmsg"

// operations is a set, with a bit for each of Kafka's codes.
type operations uint32

func setOf(ops ...kmsg.ACLOperation) (set operations) {
	for _, op := range ops {
		set |= 1 << uint8(op)
	}
	return set
}

func (set operations) has(op kmsg.ACLOperation) bool { return set&setOf(op) != 0 }

// The last of Kafka's operations, for which kmsg has no name.
const operationTwoPhaseCommit kmsg.ACLOperation = 15

var (
	readDelete = setOf(kmsg.ACLOperationRead, kmsg.ACLOperationDelete)
	configs    = setOf(kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
	lifecycle  = setOf(kmsg.ACLOperationCreate, kmsg.ACLOperationAlter)
	write      = setOf(kmsg.ACLOperationWrite)
	describe   = setOf(kmsg.ACLOperationDescribe)

	// operationsOn has what Kafka reports for each kind of resource.
	operationsOn = map[kmsg.ACLResourceType]operations{
		kmsg.ACLResourceTypeTopic:           describe | configs | readDelete | lifecycle | write,
		kmsg.ACLResourceTypeGroup:           describe | configs | readDelete,
		kmsg.ACLResourceTypeCluster:         describe | configs | lifecycle | setOf(kmsg.ACLOperationClusterAction, kmsg.ACLOperationIdempotentWrite),
		kmsg.ACLResourceTypeTransactionalId: describe | write | setOf(operationTwoPhaseCommit),
	}
)

// verdict is what some ACLs say, taken together.
type verdict struct{ allowed, denied operations }

// verdictOf spells out what one ACL implies. Only permissions imply others; denials do not.
func verdictOf(acl ACL) verdict {
	set := setOf(acl.Operation)
	if acl.Operation == kmsg.ACLOperationAll {
		set = ^operations(0)
	}
	if acl.Permission == kmsg.ACLPermissionTypeDeny {
		return verdict{denied: set}
	}
	switch acl.Operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		set |= describe
	case kmsg.ACLOperationAlterConfigs:
		set |= configs
	}
	return verdict{allowed: set}
}

func (v verdict) and(other verdict) verdict {
	return verdict{v.allowed | other.allowed, v.denied | other.denied}
}

func (v verdict) permitted() operations { return v.allowed &^ v.denied }
