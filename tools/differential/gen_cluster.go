package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// The kinds of coordinator.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

func (s *sequence) apiVersions() kmsg.Request {
	req := &kmsg.ApiVersionsRequest{
		Version:               s.version(kmsg.ApiVersions),
		ClientSoftwareName:    mostly(s, "differential", "", "a b", "-a"),
		ClientSoftwareVersion: mostly(s, "1.0", "", "1.0+x"),
		NodeID:                mostly(s, -1, nodeID),
	}
	if s.oneIn(2) {
		req.ClusterID, req.NodeID = new(mostly(s, clusterStandIn, "other")), mostly(s, nodeID, -1, 7)
	}
	return req
}

func (s *sequence) describeCluster() kmsg.Request {
	const brokers, controllers = 1, 2
	return &kmsg.DescribeClusterRequest{
		Version: s.version(kmsg.DescribeCluster), EndpointType: mostly[int8](s, brokers, controllers, 0, 9),
		IncludeClusterAuthorizedOperations: s.oneIn(2), IncludeFencedBrokers: s.oneIn(2),
	}
}

func (s *sequence) findCoordinator() kmsg.Request {
	keys := []string{s.prefix + "g", s.prefix + "x", ""}
	return &kmsg.FindCoordinatorRequest{
		Version:         s.version(kmsg.FindCoordinator),
		CoordinatorType: mostly(s, pick[int8](s, groupCoordinator, transactionCoordinator), -1, 2, 9),
		CoordinatorKey:  pick(s, keys...), CoordinatorKeys: some(s, 3, keys...),
	}
}

func (s *sequence) describeLogDirs() kmsg.Request {
	req := &kmsg.DescribeLogDirsRequest{Version: s.version(kmsg.DescribeLogDirs)}
	if s.oneIn(4) {
		return req
	}
	req.Topics = []kmsg.DescribeLogDirsRequestTopic{}
	for _, t := range s.someTargets(3) {
		req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: t.name, Partitions: t.indexes})
	}
	return req
}

func (s *sequence) alterReassignments() kmsg.Request {
	req := &kmsg.AlterPartitionAssignmentsRequest{
		Version: s.version(kmsg.AlterPartitionAssignments), TimeoutMillis: patienceMs, AllowReplicationFactorChange: s.oneIn(2),
	}
	for _, t := range s.someTargets(3) {
		asked := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: t.name}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{
				Partition: index, Replicas: pick(s, s.replicas(), s.replicas(), nil, []int32{}),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) listReassignments() kmsg.Request {
	req := &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patienceMs}
	if s.oneIn(4) {
		return req
	}
	for _, t := range s.someTargets(3) {
		req.Topics = append(req.Topics, kmsg.ListPartitionReassignmentsRequestTopic{Topic: t.name, Partitions: t.indexes})
	}
	return req
}
