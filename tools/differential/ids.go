package differential

import (
	"fmt"
	"reflect"

	"github.com/penstock-io/penstock/tools/wire"
)

type topicID = [16]byte

// idMap pairs the ids of one kind that a broker has generated with stand-ins,
// which are numbered by first appearance. Two brokers that behave alike thus
// get the same stand-ins. An id that the sequence made up stands for itself.
type idMap[ID comparable] struct {
	actualOf, standInOf map[ID]ID
	numbered            func(int) ID
	generated           int
}

func newIDMap[ID comparable](none ID, numbered func(int) ID) *idMap[ID] {
	return &idMap[ID]{actualOf: map[ID]ID{none: none}, standInOf: map[ID]ID{none: none}, numbered: numbered}
}

func (m *idMap[ID]) translate(id ID, to direction) ID {
	if to == toBroker {
		if _, known := m.actualOf[id]; !known {
			m.actualOf[id], m.standInOf[id] = id, id
		}
		return m.actualOf[id]
	}
	if _, known := m.standInOf[id]; !known {
		m.generated++
		standIn := m.numbered(m.generated)
		m.actualOf[standIn], m.standInOf[id] = id, standIn
	}
	return m.standInOf[id]
}

type direction bool

const (
	toBroker   direction = true
	fromBroker direction = false
)

// Ids that no broker has generated.
const (
	madeUpProducerID int64 = 1 << 40
	madeUpSessionID  int32 = -7
	madeUpMemberID         = "stranger"
)

var madeUpTopicID = topicID{0: 0xff, 15: 0xff}

const (
	memberStandIn  = "member-" // and a number
	clusterStandIn = "cluster-1"
)

// ids is everything that one broker has generated for one sequence.
type ids struct {
	topics    *idMap[topicID]
	producers *idMap[int64]
	sessions  *idMap[int32]
	members   *idMap[string]
	clusters  *idMap[string]
}

func newIDs(clusterID string) ids {
	m := ids{
		topics:    newIDMap(topicID{}, func(n int) topicID { return topicID{0: 0xee, 14: byte(n >> 8), 15: byte(n)} }),
		producers: newIDMap(-1, func(n int) int64 { return 1_000_000 + int64(n) }),
		sessions:  newIDMap(0, func(n int) int32 { return int32(n) }),
		members:   newIDMap("", func(n int) string { return fmt.Sprint(memberStandIn, n) }),
		clusters:  newIDMap("", func(n int) string { return fmt.Sprint("cluster-", n) }),
	}
	m.clusters.translate(clusterID, fromBroker)
	return m
}

// translate replaces every id in m, those inside record batches too.
func (m ids) translate(msg message, to direction) {
	eachField(reflect.ValueOf(msg), func(name string, field reflect.Value) {
		switch name {
		case "TopicID":
			translateField(field, m.topics, to)
		case "ProducerID", "ProducerIDFilters":
			translateField(field, m.producers, to)
		case "SessionID":
			translateField(field, m.sessions, to)
		case "MemberID", "LeaderID":
			translateField(field, m.members, to)
		case "ClusterID":
			translateField(field, m.clusters, to)
		case "Records", "RecordBatches":
			for _, b := range wire.Batches(field.Bytes()) {
				setProducerID(b, m.producers.translate(b.ProducerID(), to))
			}
		}
	})
}

// translateField leaves alone a field that has an id's name but not its type.
func translateField[ID comparable](field reflect.Value, m *idMap[ID], to direction) {
	switch id := field.Addr().Interface().(type) {
	case *ID:
		*id = m.translate(*id, to)
	case **ID:
		if *id != nil {
			*id = new(m.translate(**id, to))
		}
	case *[]ID:
		for i := range *id {
			(*id)[i] = m.translate((*id)[i], to)
		}
	}
}
