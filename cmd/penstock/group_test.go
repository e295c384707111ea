package main

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestGroupCommands(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	sh.ok("group list", "There are no groups")
	sh.fails("group describe absent", "there is no group absent")
	sh.ok("topic create a -p 1")
	sh.piping("0\n1\n2\n3\n4\n").ok("topic produce a")

	for _, protocol := range []string{"classic", "consumer"} {
		group, ctx := protocol+hostileText, t.Context()
		if protocol == "consumer" {
			ctx = context.WithValue(ctx, "opt_in_kafka_next_gen_balancer_beta", true) //nolint:revive,staticcheck // the client's own switch
		}
		member, err := kgo.NewClient(kgo.SeedBrokers(sh.kafkaAddr), kgo.WithContext(ctx), kgo.ClientID(hostileText),
			kgo.ConsumerGroup(group), kgo.ConsumeTopics("a"), kgo.DisableAutoCommit())
		sh.must(err)
		t.Cleanup(member.Close)
		sh.must(member.CommitRecords(ctx, member.PollRecords(ctx, 1).Records()...))
		sh.ok("group describe "+group, "Group "+protocol+hostileShown+"\n", "Protocol "+protocol, "\na 0 1 5 4 ", " "+hostileShown+" ")
		sh.fails("group reset "+group+" --to-end --yes", "it is active", "Stop its consumers", hostileShown)
		member.Close()

		sh.fails("group reset "+group+" --to-end", "a 0 1 5 0\n", "--yes")
		sh.ok("group reset "+group+" --shift 2 --yes", "a 0 1 3 2\n", "Moved 1 offset")
		sh.ok("group list", protocol+hostileShown+" "+protocol+" Empty 0 2\n")
	}

	sh.fails("group reset fresh --to-start --yes", "--topic")
	sh.fails("group reset fresh -t a --shift 1 --yes", "no offset there to shift")
	sh.ok("group reset fresh -t a --to-offset 99 --dry-run --json", `"from_offset": null`, `"to_offset": 5`)
	sh.ok("group reset fresh -t a --to-time 2000-01-01 --yes", "a 0 - 0 5\n")
	sh.prints("topic consume a -g fresh -n 2", "0\n1\n")
	sh.prints("topic consume a -g fresh -e", "2\n3\n4\n")
	sh.prints("topic consume a -g fresh -e", "")
	sh.completes("group describe ", "fresh")
	sh.ok("group delete fresh --yes")
	sh.fails("group describe fresh", "there is no group")
}
