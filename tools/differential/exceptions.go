package differential

// exception is a way in which Penstock differs from Kafka on purpose.
type exception struct {
	name string
	// erase takes this difference, and no other, out of the answers, and reports
	// whether it was there. Where it is nil, the comment says what stands in for it.
	erase func(*sequence, *exchange) bool
	// forks says that the brokers' states may differ afterwards, so that the
	// sequence must end.
	forks bool
	// lurks says that the brokers' states may part while their answers agree, so
	// erase is tried after every step.
	lurks bool
	// random says that two Penstocks may differ in this way too.
	random bool
}

// exceptions is all of them, in the order in which they are tried.
// docs/compatibility.md explains each.
var exceptions = []exception{
	{name: "named-twice", erase: eraseNamedTwice}, // first, as others pair entries by position

	{name: "migration", erase: eraseMigration, forks: true, lurks: true, random: true},
	{name: "stray-join", erase: eraseStrayJoin, forks: true, lurks: true},
	{name: "chance", erase: eraseChance, forks: true, lurks: true, random: true},
	{name: "markers-always-land", erase: eraseRefusedMarkers, forks: true, lurks: true},
	{name: "member-collision", erase: eraseMemberCollision, forks: true, lurks: true},
	{name: "empty-subscription", erase: eraseEmptySubscription, forks: true, lurks: true},
	{name: "regex-at-once", erase: eraseRegex, forks: true, lurks: true},
	{name: "unrecorded-group", erase: eraseUnrecordedGroup, forks: true, lurks: true},
	{name: "partition-twice", erase: erasePartitionTwice, forks: true, lurks: true},
	{name: "unreadable-batch", erase: eraseUnreadableBatch, forks: true, lurks: true},
	{name: "no-producer", erase: eraseNoProducer, forks: true, lurks: true},
	{name: "entity-twice", erase: eraseEntityTwice, forks: true, lurks: true},

	{name: "fewer-apis", erase: eraseFewerAPIs},
	{name: "extra-settings", erase: eraseExtraSettings},
	{name: "broker-settings", erase: eraseBrokerSettings},
	{name: "uncaught-exception", erase: eraseUncaughtException},
	{name: "fetch-surplus", erase: eraseFetchSurplus, random: true},
	{name: "fetch-split", erase: eraseFetchSplit, random: true},
	{name: "lenient-reads", erase: eraseLenientReads},
	{name: "replica-fetch", erase: eraseReplicaFetch},
	{name: "deleted-records", erase: eraseDeletedRecords, random: true},
	{name: "segment-ends", erase: eraseSegmentEnds, random: true},
	{name: "abortable-code", erase: eraseAbortableCode},
	{name: "superseded-request", erase: eraseSuperseded},

	{name: "session-per-connection", erase: eraseOrphanedSession, forks: true},
	{name: "refused-settings", erase: eraseRefusedSettings, forks: true},
	{name: "tiering-settings", erase: eraseTieringSettings, forks: true},
	{name: "marker-epoch", erase: eraseMarkerEpoch, forks: true},
	{name: "internal-topics", erase: eraseInternalTopics, forks: true},
	{name: "unusable-credential", erase: eraseUnusableCredential, forks: true},
	{name: "refused-quotas", erase: eraseRefusedQuotas, forks: true},

	{name: "kafka-hangs"},      // unsendable
	{name: "auto-create"},      // side.ask asks Kafka again
	{name: "transaction-wait"}, // side.ask waits for Kafka's markers
	{name: "no-timeouts"},      // every timeout is long
	{name: "limits"},           // no request comes near one
}

// clues is what a sequence remembers only to recognise exceptions.
type clues struct {
	logStarts         map[logKey]int64
	consumerGroups    map[string]*consumerGroup    // as watchGroup last saw them
	votes             map[string]map[string]string // for assignors: by group, then by member
	everClassic       map[string]bool              // by group
	smallSegments     bool                         // have been asked for
	tieringDefaults   bool                         // some have been asked for
	batchLimitDefault bool                         // one has been asked for
}

func newClues() clues {
	return clues{
		logStarts: make(map[logKey]int64), consumerGroups: make(map[string]*consumerGroup),
		votes: make(map[string]map[string]string), everClassic: make(map[string]bool),
	}
}

// excuse erases the exceptions from x, and returns what still differs.
func (s *sequence) excuse(x *exchange) *mismatch {
	s.watchGroup(x)
	differs := compare(x.want, x.got)
	for _, e := range exceptions {
		if applies := (e.lurks || differs != nil) && (e.random || s.Reference.Kafka); applies && e.erase != nil && e.erase(s, x) {
			s.report.countException(e.name)
			s.over, differs = s.over || e.forks, compare(x.want, x.got)
		}
	}
	if differs == nil && !s.over {
		return x.group.compare()
	}
	return differs
}
