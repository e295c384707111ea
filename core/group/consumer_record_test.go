package group

import (
	"fmt"
	"testing"
)

// Kafka 4.4's GroupCoordinatorRecordSerde reads these bytes as the same values, and writes them back unchanged.
func TestConsumerRecordsAreInKafkasFormats(t *testing.T) {
	w := newWorld(t)
	first, second := partition{Topic: orders.ID}, partition{Topic: orders.ID, Index: 1}
	modern := profile{instanceID: new("i"), client: Client{ID: "c", Host: "h"}, topics: []string{"t"}, regex: "r", assignor: "range", rebalanceTimeoutMs: 9}
	classic := profile{rackID: new("k"), client: Client{ID: "c", Host: "h"}, rebalanceTimeoutMs: 9, sessionTimeoutMs: 8, protocols: []protocol{{"p", []byte{5}}}}
	revoking := progress{epoch: 2, previousEpoch: 1, state: memberRevoking, assigned: holdings{first: 1}, revoking: holdings{second: 2}}
	b := consumerRecords{&w.c.staged, w.now, testGroup}
	b.epoch(3, 7)
	b.targetEpoch(3)
	b.profile("a", &modern)
	b.profile("b", &classic)
	b.target("a", []partition{first})
	b.progress("a", &revoking)
	wantEqual(t, w.c.writeStaged(), nil)

	var got []string
	for _, r := range w.records() {
		got = append(got, fmt.Sprintf("%x %x", r.Key, r.Value))
	}
	wantEqual(t, got, []string{
		"0003000167 0000000000030100080000000000000007",
		"0006000167 00000000000300",
		"0005000167000161 0000026900026302680202740272000000090672616e676501000100",
		"0005000167000162 000000026b026302680101000000090001000c010000000802027002050000",
		"0007000167000161 0000020100000000000000000000000000000002000000000000",
		"0008000167000161 000000000002000000010102010000000000000000000000000000000200000000010005020000000102010000000000000000000000000000000200000001010005020000000200",
	})
	members := w.c.consumerGroups[testGroup].members
	wantEqual(t, []profile{members["a"].profile, members["b"].profile}, []profile{modern, classic})
	wantEqual(t, members["a"].progress, revoking)
}
