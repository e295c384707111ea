package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/wal"
)

var describeLogDirsAPI = api{min: 1, max: 5, serve: blocking(forAll(onCluster(opDescribe), caller.describeLogDirs,
	func(_ *kmsg.DescribeLogDirsRequest, code int16) *kmsg.DescribeLogDirsResponse {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: code}
	}))}

func (c caller) describeLogDirs(req *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	asked := make(map[topicPartition]bool)
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[topicPartition{t.Topic, index}] = true
		}
	}
	wanted := func(p topicPartition) bool { return req.Topics == nil || asked[p] }

	resp := kmsg.NewPtrDescribeLogDirsResponse()
	for _, drive := range c.Controller.Drives() {
		dir := kmsg.NewDescribeLogDirsResponseDir()
		if dir.Dir = drive.Path; drive.Err != nil {
			dir.ErrorCode = kerr.KafkaStorageError.Code
		} else {
			dir.TotalBytes, dir.UsableBytes = drive.TotalBytes, drive.UsableBytes
			dir.Topics = logSizes(c.Controller.Directory(), drive, wanted)
		}
		resp.Dirs = append(resp.Dirs, dir)
	}
	return resp
}

func logSizes(topics *cluster.Directory, drive cluster.DriveReport, wanted func(topicPartition) bool) (sizes []kmsg.DescribeLogDirsResponseDirTopic) {
	for _, name := range topics.Names() {
		topic, described := topics.ByName[name], kmsg.DescribeLogDirsResponseDirTopic{Topic: name}
		for i, p := range topic.Partitions {
			index := int32(i)
			if !wanted(topicPartition{name, index}) || !drive.Logs[wal.ID{Topic: topic.ID, Partition: index}] {
				continue
			}
			if size, err := p.Size(); err == nil {
				described.Partitions = append(described.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: index, Size: size})
			}
		}
		if len(described.Partitions) > 0 {
			sizes = append(sizes, described)
		}
	}
	return sizes
}
