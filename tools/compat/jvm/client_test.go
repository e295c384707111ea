package jvm

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

func TestJavaClientTransactions(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.createTopic("ledger", 2, nil)
	printed, err := runJava(t, compile(t, "Transactions"), "Transactions", b.Addr)
	check(t, err)
	check(t, matchLines(printed, `
		offset after the abort: 10
		read_committed while one is open: [0:kept, 1:kept]
		the old producer: ProducerFencedException
		offset at the end: 40
		read_committed: [0:kept, 0:last, 1:kept, 1:last]
		read_uncommitted: [0:kept, 0:aborted, 0:fenced, 0:last, 1:kept, 1:aborted, 1:fenced, 1:last]`))
}

func TestLiveGroupMovesToTheConsumerProtocol(t *testing.T) {
	t.Parallel()
	g := newGroup(startBroker(t), compile(t, "Member"), "moving", 6)

	g.join("old-1", "classic")
	g.join("old-2", "classic")
	g.awaitFlow("classic")

	g.join("new-1", "consumer")
	g.awaitFlow("consumer")

	g.leave("old-1")
	g.join("new-2", "consumer")
	g.awaitFlow("consumer")

	g.leave("old-2")
	g.awaitFlow("consumer")

	g.awaitCommitted(g.name, g.name, g.awaitSettled(g.name))
	g.leave("new-1")
	g.leave("new-2")
	var consumed []string
	for _, file := range g.files {
		consumed = append(consumed, readLines(t, file)...)
	}
	slices.Sort(consumed)
	check(t, same("the records consumed", consumed, g.produced))
}

// group is a consumer group of Java clients, on a topic of the same name.
type group struct {
	*broker
	classpath  servers.Classpath // with Member
	name       string
	partitions int
	live       map[string]*servers.Process // by client id
	files      map[string]string           // what each member, live or not, has consumed
	produced   []string                    // ascending
}

func newGroup(b *broker, classpath servers.Classpath, name string, partitions int) *group {
	b.t.Helper()
	b.createTopic(name, int32(partitions), nil)
	return &group{
		broker: b, classpath: classpath, name: name, partitions: partitions,
		live: map[string]*servers.Process{}, files: map[string]string{},
	}
}

func (g *group) join(clientID, protocol string) {
	g.t.Helper()
	g.files[clientID] = filepath.Join(g.t.TempDir(), "consumed")
	g.live[clientID] = startJava(g.t, g.classpath, "Member", g.Addr, g.name, g.name, protocol, clientID, g.files[clientID])
}

func (g *group) leave(clientID string) {
	g.t.Helper()
	check(g.t, g.live[clientID].Stop())
	delete(g.live, clientID)
}

// feed produces one record to each partition.
func (g *group) feed() {
	g.t.Helper()
	for range g.partitions {
		g.produced = append(g.produced, fmt.Sprintf("%08d", len(g.produced)))
	}
	g.produce(spread(g.name, g.partitions, g.produced[len(g.produced)-g.partitions:]...)...)
}

// awaitFlow keeps records coming until every live member has consumed some
// new ones, and the group is stable and of the given type.
func (g *group) awaitFlow(groupType string) {
	g.t.Helper()
	before := map[string]int{}
	for clientID := range g.live {
		before[clientID] = len(readLines(g.t, g.files[clientID]))
	}
	await(g.t, func(ctx context.Context) error {
		g.feed()
		var idle error
		for clientID, member := range g.live {
			check(g.t, member.Running())
			if len(readLines(g.t, g.files[clientID])) == before[clientID] {
				idle = fmt.Errorf("%s consumes nothing", clientID)
			}
		}
		groups, err := g.admin.ListGroups(ctx)
		state := []string{groups[g.name].GroupType, groups[g.name].State}
		return errors.Join(idle, err, same("the group's type and state", state, []string{groupType, "Stable"}))
	})
}
