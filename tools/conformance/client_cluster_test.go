package conformance

import (
	"net"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
)

const transactionsTopic = "__transaction_state"

// cluster is one test's connections to all brokers. It speaks to the first unless told another.
type cluster struct {
	*client
	servers *servers.Cluster
	nodes   map[int32]*client
}

func startCluster(t *testing.T, opts servers.ClusterOptions) *cluster {
	t.Helper()
	servers.Need(t, servers.InstallCluster(t.Context()), "a cluster needs etcd and Valkey")
	opts.Dir, opts.Store, opts.Shards = t.TempDir(), new(servers.SharedDir(t)), 2
	started, err := servers.StartCluster(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for i, broker := range started.Brokers {
			if t.Failed() {
				t.Logf("the log of broker %d ends:\n%s", i+1, broker.LogTail())
			}
		}
		if err := started.Kill(); err != nil {
			t.Error(err)
		}
	})
	k := connectToAll(t, started)
	for _, c := range k.nodes {
		eventually(c, "brokers", func() int { return len(do[*kmsg.MetadataResponse](c, metadataRequest()).Brokers) }, opts.Brokers)
	}
	return k
}

func connectToAll(t *testing.T, started *servers.Cluster) *cluster {
	k := &cluster{servers: started, nodes: make(map[int32]*client)}
	for i, broker := range started.Brokers {
		k.nodes[int32(i+1)] = connect(t, broker)
	}
	k.client = k.nodes[1]
	return k
}

// run runs a subtest on connections of its own.
func (k *cluster) run(name string, test func(*cluster)) {
	k.Run(name, func(t *testing.T) { test(connectToAll(t, k.servers)) })
}

func (k *cluster) wantAddress(node int32, host string, port int32) {
	k.Helper()
	equal(k.client, "address", net.JoinHostPort(host, strconv.Itoa(int(port))), k.nodes[node].broker.Addr)
}

// assignedTopicRequest gives each partition the replicas of one assignment.
func assignedTopicRequest(name string, assignments ...[]int32) *kmsg.CreateTopicsRequest {
	req := createTopicRequest(name, -1)
	t := &req.Topics[0]
	t.ReplicationFactor = -1
	for i, replicas := range assignments {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	return req
}

// createOn makes a topic with a partition on each of owners, and returns once they serve.
func (k *cluster) createOn(owners ...int32) topic {
	k.Helper()
	var assignments [][]int32
	for _, owner := range owners {
		assignments = append(assignments, []int32{owner})
	}
	created := k.tryCreate(assignedTopicRequest(uniqueName(), assignments...))
	k.wantOK("CreateTopics: "+text(created.ErrorMessage), created.ErrorCode)
	t := topic{created.Topic, created.TopicID}
	for i, owner := range owners {
		k.awaitLeader(t, int32(i), owner)
	}
	return t
}

// awaitLeader returns once node serves the partition, and every broker says so.
func (k *cluster) awaitLeader(t topic, partition, node int32) {
	k.Helper()
	for _, c := range k.nodes {
		eventually(c, "leader", func() int32 {
			if partitions := c.metadata(metadataRequest(t.name)).Partitions; int(partition) < len(partitions) {
				return partitions[partition].Leader
			}
			return -1
		}, node)
	}
	owner := k.nodes[node]
	eventually(owner, "ListOffsets error at the leader", func() int16 {
		return owner.listOffsets(listOffsetsRequest(t, partition, latestOffset)).ErrorCode
	}, 0)
}

// move returns once the partition is on node, where it then stays.
func (k *cluster) move(t topic, partition, node int32) {
	k.Helper()
	k.wantOK("AlterPartitionReassignments", k.tryReassign(reassignRequest(t, partition, []int32{node})))
	eventually(k.client, "moves", func() int { return len(k.moves(t, partition)) }, 0)
	k.awaitLeader(t, partition, node)
}

// partitionOfKey is where Kafka keeps a group or a transactional id, whose name is ASCII.
func partitionOfKey(key string) int32 {
	var hash int32
	for _, letter := range key {
		hash = 31*hash + letter
	}
	return max(hash, -hash) % 50
}

// coordinate makes node the coordinator of a key in one of the internal topics.
func (k *cluster) coordinate(internal, key string, node int32) *client {
	k.Helper()
	req := findCoordinatorRequest(key)
	if internal == transactionsTopic {
		req.CoordinatorType = txnCoordinator
	}
	k.wantOK("FindCoordinator", k.settled(func() int16 { return k.findCoordinator(req).ErrorCode }))
	k.move(topic{name: internal}, partitionOfKey(key), node)
	for _, c := range k.nodes {
		found := c.findCoordinator(req)
		equal(c, "coordinator", found.NodeID, node)
		k.wantAddress(node, found.Host, found.Port)
	}
	return k.nodes[node]
}

func (c *client) findCoordinator(req *kmsg.FindCoordinatorRequest) kmsg.FindCoordinatorResponseCoordinator {
	c.Helper()
	return only(c, do[*kmsg.FindCoordinatorResponse](c, req).Coordinators)
}

func (k *cluster) newGroupOn(node int32) string {
	k.Helper()
	group := uniqueName()
	k.coordinate(offsetsTopic, group, node).awaitCoordinator(group)
	return group
}

func (k *cluster) newTransactorOn(node int32, protocol txnProtocol) *transactor {
	k.Helper()
	id := uniqueName()
	return k.coordinate(transactionsTopic, id, node).startTransactor(protocol, id, foreverMs)
}

// writeOn is write for a partition that another broker leads than the coordinator.
func (p *transactor) writeOn(leader *client, t topic, partition int32, pairs ...string) {
	p.Helper()
	if p.protocol == txnV1 {
		p.wantOK("AddPartitionsToTxn", p.addPartition(p.addPartitionsRequest(t, partition)))
	}
	p.wantOK("Produce in a transaction", leader.tryEnrolled(p.writeRequest(t, partition, pairs...)))
	p.sequences[slot{t.id, partition}] += int32(len(pairs))
}

// tryEnrolled repeats a transactional write while its coordinator cannot be asked.
func (c *client) tryEnrolled(req *kmsg.ProduceRequest) int16 {
	c.Helper()
	return c.settled(func() int16 {
		if code := c.tryProduce(req).ErrorCode; code != kerr.NotEnoughReplicas.Code {
			return code
		}
		return kerr.CoordinatorNotAvailable.Code
	})
}

// writeOffsetOn is writeOffset for a group that another broker coordinates.
func (p *transactor) writeOffsetOn(coordinator *client, who identity, t topic, partition int32, offset int64) {
	p.Helper()
	if p.protocol == txnV1 {
		p.wantOK("AddOffsetsToTxn", p.addOffsets(p.addOffsetsRequest(who.group)))
	}
	there := *p
	there.client = coordinator
	p.wantOK("TxnOffsetCommit", there.tryOffset(p.offsetRequest(who, t, partition, offset)))
}
