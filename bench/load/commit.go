package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetCommitVersion = 9

// committer commits, as a group of its own, an offset for every partition. The
// offset is the number of its commits so far.
type committer struct {
	run      *run
	commits  *int64
	due      time.Duration
	request  kmsg.OffsetCommitRequest
	response kmsg.OffsetCommitResponse
}

func newCommitter(r *run, index int) *committer {
	c := &committer{run: r, commits: &r.topic.commits[index], request: kmsg.NewOffsetCommitRequest()}
	c.request.Version, c.response.Version = offsetCommitVersion, offsetCommitVersion
	topic := kmsg.OffsetCommitRequestTopic{Topic: r.topic.Name}
	for partition := range int32(r.shape.Partitions) {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, LeaderEpoch: -1})
	}
	c.request.Group, c.request.Topics = r.topic.clientName(index), []kmsg.OffsetCommitRequestTopic{topic}
	return c
}

func (c *committer) next() (kmsg.Request, kmsg.UnsafeReadFrom) {
	if !c.run.begin(&c.due) {
		return nil, nil
	}
	*c.commits++
	partitions := c.request.Topics[0].Partitions
	for i := range partitions {
		partitions[i].Offset = *c.commits
	}
	return &c.request, &c.response
}

func (c *committer) answered() error {
	topics := c.response.Topics
	if len(topics) != 1 || len(topics[0].Partitions) != c.run.shape.Partitions {
		return errors.New("an OffsetCommit answer does not hold the partitions committed")
	}
	for _, partition := range topics[0].Partitions {
		if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
			return fmt.Errorf("commit partition %d for group %s: %w", partition.Partition, c.request.Group, err)
		}
	}
	c.run.acknowledge(c.due)
	return nil
}

// verifyCommits fails unless every group has the offsets of its last commit.
// Before a run it also shows that the groups' coordinators have loaded.
func (c *Cluster) verifyCommits(ctx context.Context, topic *Topic) error {
	for i, commits := range topic.commits {
		group := topic.clientName(i)
		offsets, err := c.admin.FetchOffsets(ctx, group)
		if err == nil {
			err = offsets.Error()
		}
		if errors.Is(err, kerr.GroupIDNotFound) && commits == 0 {
			continue
		}
		if err != nil {
			return fmt.Errorf("fetch the offsets of group %s: %w", group, err)
		}
		for partition := range int32(topic.shape.Partitions) {
			if got, _ := offsets.Lookup(topic.Name, partition); got.At != commits {
				return fmt.Errorf("group %s committed offset %d for partition %d, but has %d", group, commits, partition, got.At)
			}
		}
	}
	return nil
}
