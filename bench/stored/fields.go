package stored

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/penstock-io/penstock/bench/events"
)

// leaf is one scalar of an event. No two of an event's fields have the same name, whatever they are nested in.
type leaf struct {
	name    string
	element int     // its place in the list that it is in
	number  float64 // also a Boolean, as 0 or 1
	text    uint64  // a string's hash
}

var seed = maphash.MakeSeed()

// digest is the leaf's share of its event's, which is the sum of them all.
func (l leaf) digest() uint64 { return maphash.Comparable(seed, l) }

var eventsByDigest = sync.OnceValue(func() map[uint64][]byte {
	byDigest := make(map[uint64][]byte, events.Count)
	for _, event := range events.All() {
		var document any
		if err := json.Unmarshal(event, &document); err != nil {
			panic(fmt.Sprintf("stored: an event is not JSON: %v", err))
		}
		byDigest[digestOf(document, leaf{})] = event
	}
	return byDigest
})

func digestOf(decoded any, at leaf) (sum uint64) {
	switch decoded := decoded.(type) {
	case map[string]any:
		for name, field := range decoded {
			sum += digestOf(field, leaf{name: name, element: at.element})
		}
		return sum
	case []any:
		for i, element := range decoded {
			sum += digestOf(element, leaf{name: at.name, element: i})
		}
		return sum
	default:
		return at.holding(parquet.ValueOf(decoded)).digest()
	}
}

func (l leaf) holding(v parquet.Value) leaf {
	switch v.Kind() {
	case parquet.ByteArray:
		l.text = maphash.Bytes(seed, v.ByteArray())
	case parquet.Double:
		l.number = v.Double()
	default:
		l.number = float64(v.Int64())
	}
	return l
}

// eachEvent visits, for each row, the event that has exactly the values in the columns below a struct, or nil if none has.
// It passes over Penstock's copy of the raw bytes.
func eachEvent(group parquet.RowGroup, root string, visit func(event []byte) error) error {
	digests := make([]uint64, group.NumRows())
	for _, path := range group.Schema().Columns() {
		row, at := -1, leaf{name: path[len(path)-1]}
		if path[0] != root || at.name == "__raw__" {
			continue
		}
		err := eachValue(group, strings.Join(path, "."), func(v parquet.Value) error {
			if at.element++; v.RepetitionLevel() == 0 {
				row, at.element = row+1, 0
			}
			if row < 0 || row >= len(digests) {
				return errors.New("the columns differ in length")
			}
			if !v.IsNull() {
				digests[row] += at.holding(v).digest()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, digest := range digests {
		if err := visit(eventsByDigest()[digest]); err != nil {
			return err
		}
	}
	return nil
}
