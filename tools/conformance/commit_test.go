package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// annotated gives a commit a leader epoch and metadata.
func annotated(leaderEpoch int32, metadata string, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitRequest {
	p := &req.Topics[0].Partitions[0]
	p.LeaderEpoch, p.Metadata = leaderEpoch, &metadata
	return req
}

func TestOffsetCommitWorksAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(1), c.newGroup()
		c.atEachVersion(kmsg.OffsetCommit, 0, func(c *client, version int16) {
			want := committed{100 - int64(version), 3, fmt.Sprint("v", version)} // offsets may go back
			req := annotated(want.leaderEpoch, want.metadata, commitRequest(outsider(group), topic, 0, want.offset))
			c.wantOK("OffsetCommit", c.commit(at(version, req)))
			if version < 6 {
				want.leaderEpoch = noEpoch
			}
			equal(c, "committed", c.fetchCommitted(offsetFetchRequest(group, topic, 0)), want)
		})
	})
}

func TestOffsetFetchGivesMinusOneAndEmptyMetadataForNoCommitAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group, unknownGroup := c.createTopic(3), c.newGroup(), c.newGroup()
		c.wantOK("OffsetCommit", c.commit(annotated(3, "note", commitRequest(outsider(group), topic, 0, 7))))
		c.wantOK("OffsetCommit", c.commit(commitRequest(outsider(group), topic, 1, 0)))
		c.atEachVersion(kmsg.OffsetFetch, 0, func(c *client, version int16) {
			ask := func(group string, partition int32) committed {
				return c.fetchCommitted(at(version, offsetFetchRequest(group, topic, partition)))
			}
			want := committed{7, 3, "note"}
			if version < 5 {
				want.leaderEpoch = noEpoch
			}
			equal(c, "a commit", ask(group, 0), want)
			equal(c, "a commit with null metadata", ask(group, 1), committed{0, noEpoch, ""})
			equal(c, "no commit", ask(group, 2), notCommitted)
			equal(c, "an unknown partition", ask(group, 9), notCommitted)
			equal(c, "an unknown group", ask(unknownGroup, 0), notCommitted)
		})
	})
}

func TestOffsetFetchWithNullTopicsListsEveryCommitOfEachGroup(t *testing.T) {
	onEachBroker(t, func(c *client) {
		first, second := c.createTopic(2), c.createTopic(1)
		req, want := &kmsg.OffsetFetchRequest{Version: 8}, map[string]int64{}
		for i := range int64(4) {
			group := c.newGroup()
			req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: group})
			for topic, partition := range map[topic]int32{first: 1, second: 0} {
				c.wantOK("OffsetCommit", c.commit(commitRequest(outsider(group), topic, partition, i)))
				want[fmt.Sprint(group, topic.name, partition)] = i
			}
		}
		got := map[string]int64{}
		for _, group := range do[*kmsg.OffsetFetchResponse](c, req).Groups {
			for _, topic := range group.Topics {
				for _, p := range topic.Partitions {
					got[fmt.Sprint(group.Group, topic.Topic, p.Partition)] = p.Offset
				}
			}
		}
		equal(c, "offsets", got, want)
	})
}

func TestInvalidCommitIsRefusedAndStoresNothing(t *testing.T) {
	const maxMetadataBytes = 4096
	onEachBroker(t, func(c *client) {
		topic, tool := c.createTopic(1), outsider(c.newGroup())
		c.wantOK("OffsetCommit", c.commit(annotated(0, strings.Repeat("m", maxMetadataBytes), commitRequest(tool, topic, 0, 1))))
		for req, wanted := range map[*kmsg.OffsetCommitRequest]*kerr.Error{
			annotated(0, strings.Repeat("m", maxMetadataBytes+1), commitRequest(tool, topic, 0, 2)): kerr.OffsetMetadataTooLarge,
			commitRequest(tool, missingTopic(), 0, 2):                                               kerr.UnknownTopicOrPartition,
			commitRequest(tool, topic, 1, 2):                                                        kerr.UnknownTopicOrPartition,
		} {
			c.wantCode("OffsetCommit", c.commit(req), wanted)
		}
		equal(c, "committed", []int64{c.committedOffset(tool.group, topic, 0), c.committedOffset(tool.group, topic, 1)}, []int64{1, -1})
	})
}

// Consumers commit as they give up their partitions, before they rejoin.
func TestCommitIsAcceptedWhileJoiningAndRefusedWhileAwaitingSync(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(1), c.newGroup()
		m, newcomer := c.newMember(group, "a"), c.newMember(group, "b")
		stabilise(m)
		old := m.identity
		newcomer.startJoin()
		m.awaitHeartbeat(kerr.RebalanceInProgress)
		c.wantOK("commit while joining", c.commit(commitRequest(m.identity, topic, 0, 1)))

		m.join()
		newcomer.finishJoin()
		c.wantCode("commit while awaiting sync", c.commit(commitRequest(m.identity, topic, 0, 2)), kerr.RebalanceInProgress)
		c.wantCode("commit in the old generation", c.commit(commitRequest(old, topic, 0, 3)), kerr.IllegalGeneration)
		equal(c, "committed", c.committedOffset(group, topic, 0), 1)

		m.sync(m, newcomer)
		c.wantOK("commit once stable", c.commit(commitRequest(m.identity, topic, 0, 4)))
		equal(c, "committed", c.committedOffset(group, topic, 0), 4)
	})
}

func TestCommitWithNoGenerationWorksOnlyOnAnEmptyGroup(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(1), c.newGroup()
		c.wantOK("before any member", c.commit(commitRequest(outsider(group), topic, 0, 1)))
		m := c.newMember(group, "a")
		stabilise(m)
		c.wantCode("beside a member", c.commit(commitRequest(outsider(group), topic, 0, 2)), kerr.UnknownMemberID)

		c.wantOK("LeaveGroup", c.leave(m.identity))
		c.wantCode("by the member that left", c.commit(commitRequest(m.identity, topic, 0, 3)), kerr.UnknownMemberID)
		equal(c, "committed", c.committedOffset(group, topic, 0), 1)
		c.wantOK("once empty again", c.commit(commitRequest(outsider(group), topic, 0, 4)))
		equal(c, "committed", c.committedOffset(group, topic, 0), 4)
	})
}

func TestPipelinedCommitsTakeEffectInOrder(t *testing.T) {
	const commits = 20
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(1), c.newGroup()
		var requests []kmsg.Request
		for offset := range int64(commits) {
			requests = append(requests, commitRequest(outsider(group), topic, 0, offset))
		}
		c.pipeline(requests...)
		for range commits {
			receive[*kmsg.OffsetCommitResponse](c)
		}
		equal(c, "committed", c.committedOffset(group, topic, 0), commits-1)
	})
}
