package codec

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"github.com/penstock-io/penstock/core/schema/model"
)

func TestUniqueKeysKeepsTheLastValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for count := range 200 {
		var items []model.Value
		want, got := map[string]int64{}, map[string]int64{}
		for i := range int64(count) {
			key := strconv.Itoa(random.IntN(2 * count))
			items = append(items, model.Value{Bytes: []byte(key)}, model.Value{Int: i})
			want[key] = i
		}
		items = UniqueKeys(items, new(model.Arena))
		for i := 0; i < len(items); i += 2 {
			got[string(items[i].Bytes)] = items[i+1].Int
		}
		if len(items) != 2*len(want) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%d items are %v, want %v", len(items), got, want)
		}
	}
}
