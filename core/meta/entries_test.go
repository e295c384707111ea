package meta

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEntriesBehaveAsASortedMap(t *testing.T) {
	random, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	var entries Entries
	for range 2000 {
		name, value := fmt.Sprint(random.IntN(300)), strings.Repeat("v", random.IntN(3))
		before, was := entries, want[name]
		entries, want[name] = entries.With(name, value), value
		if entries.Get(name) != value || before.Get(name) != was || (entries == before) != (value == was) {
			t.Fatalf("%s went from %q to %q, want from %q to %q", name, before.Get(name), entries.Get(name), was, value)
		}
		prefix := name[:random.IntN(len(name)+1)]
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(n string) bool { return want[n] == "" || !strings.HasPrefix(n, prefix) })
		var got []string
		for name := range entries.Under(prefix) {
			got = append(got, name)
		}
		if !slices.Equal(got, names) {
			t.Fatalf("under %q: %v, want %v", prefix, got, names)
		}
	}
	if !reflect.DeepEqual(entries, NewEntries(want)) {
		t.Error("the same content has two shapes")
	}
}

func TestAnEditCopiesLittle(t *testing.T) {
	var entries Entries
	for i := range 20_000 {
		entries = entries.With(fmt.Sprintf("%08d", i), "v")
	}
	if copies := testing.AllocsPerRun(1, func() { entries = entries.With("00010000", entries.Get("00010000")+"v") }); copies > 200 {
		t.Errorf("one edit made %v allocations", copies)
	}
}
