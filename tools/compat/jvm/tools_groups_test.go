package jvm

import (
	"context"
	"errors"
	"strings"
)

// Most commands take both groups at once, since each run costs a JVM.
func testConsumerGroups(b *broker, groups tool) {
	member := compile(b.t, "Member")
	both := map[string]*group{"classic": newGroup(b, member, "old", 2), "consumer": newGroup(b, member, "new", 2)}
	for protocol, g := range both {
		g.join("reader", protocol)
		for range 3 {
			g.feed()
		}
	}
	for _, g := range both {
		g.awaitCommitted(g.name, g.name, offsets{3, 3})
	}
	testLiveGroups(groups)

	for _, g := range both {
		g.leave("reader")
		await(b.t, func(ctx context.Context) error {
			listed, err := b.admin.ListGroups(ctx)
			return errors.Join(err, same("the state of "+g.name, []string{listed[g.name].State}, []string{"Empty"}))
		})
	}
	testEmptyGroups(groups)
}

func testLiveGroups(groups tool) {
	groups.prints("--list --state --type", `
		GROUP TYPE     STATE
		old   Classic  Stable
		new   Consumer Stable`)
	groups.prints("--list --type consumer", `
		GROUP TYPE
		new   Consumer`)
	groups.prints("--describe --all-groups", `
		GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
		old   old   0         3              3              0   reader-*    /127.0.0.1 reader
		old   old   1         3              3              0   reader-*    /127.0.0.1 reader
		GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
		new   new   0         3              3              0   *           /127.0.0.1 reader
		new   new   1         3              3              0   *           /127.0.0.1 reader`)
	groups.prints("--describe --all-groups --state", strings.ReplaceAll(`
		GROUP COORDINATOR (ID) ASSIGNMENT-STRATEGY STATE  #MEMBERS
		old   BROKER      (1)  range               Stable 1
		GROUP COORDINATOR (ID) ASSIGNMENT-STRATEGY STATE  #MEMBERS
		new   BROKER      (1)  uniform             Stable 1`, "BROKER", groups.addr))
	groups.prints("--describe --all-groups --members --verbose", `
		GROUP CONSUMER-ID HOST       CLIENT-ID #PARTITIONS CURRENT-EPOCH CURRENT-ASSIGNMENT TARGET-EPOCH TARGET-ASSIGNMENT
		old   reader-*    /127.0.0.1 reader    2           -             old:0,1            -            -
		GROUP CONSUMER-ID HOST       CLIENT-ID #PARTITIONS CURRENT-EPOCH CURRENT-ASSIGNMENT TARGET-EPOCH TARGET-ASSIGNMENT
		new   *           /127.0.0.1 reader    2           *             new:0,1            *            new:0,1`)
}

func testEmptyGroups(groups tool) {
	groups.prints("--reset-offsets --all-groups --all-topics --shift-by -2 --execute", `
		GROUP TOPIC PARTITION NEW-OFFSET
		old   old   0         1
		old   old   1         1
		new   new   0         1
		new   new   1         1`)
	for _, name := range []string{"old", "new"} {
		groups.prints(strings.ReplaceAll("--delete-offsets --group NAME --topic NAME:0", "NAME", name), strings.ReplaceAll(`
			Request succeeded for deleting offsets from group NAME.
			TOPIC PARTITION STATUS
			NAME  0         Successful`, "NAME", name))
	}
	groups.prints("--describe --all-groups", `
		GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
		old   old   1         1              3              2   -           -    -
		GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
		new   new   1         1              3              2   -           -    -`)
	groups.prints("--delete --group old --group new", "Deletion of requested consumer groups (* *) was successful.")
	groups.prints("--list", "")
}
