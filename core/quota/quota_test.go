package quota

import (
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

func TestRulesFollowOnlyTheQuotas(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := embedded.Open(t.TempDir(), 1)
	must(err)
	defer store.Close()
	var log strings.Builder
	q := New(store, slog.New(slog.NewTextHandler(&log, nil)))
	storeEntry := func(name, value string) { // as another broker would
		_, err := store.Update(t.Context(), func(*meta.Snapshot) (meta.Change, error) {
			return meta.Change{Entries: map[string]string{name: value}}, nil
		})
		must(err)
		q.Follow()
	}
	expect := func(want Rules) {
		t.Helper()
		if got := q.Rules(); !reflect.DeepEqual(got, want) {
			t.Fatalf("the rules are %v, want %v", got, want)
		}
	}

	alice, bob := Entity{User: Part{Name: "alice"}}, Entity{User: Part{Name: "bob"}}
	must(q.Alter(t.Context(), map[Entity]Edit{alice: {Produced: 1, Time: 2}, bob: {Consumed: 3}}))
	storeEntry(entryPrefix+"unreadable", "{}")
	must(q.Alter(t.Context(), map[Entity]Edit{alice: {Produced: 0, Consumed: 4}}))
	expect(Rules{alice: {Consumed: 4, Time: 2}, bob: {Consumed: 3}})

	before := q.rules.Load()
	if storeEntry("another/package", "text"); q.rules.Load() != before {
		t.Error("an entry that is no quota replaced the rules")
	}

	must(q.Alter(t.Context(), map[Entity]Edit{bob: {Consumed: 0}}))
	expect(Rules{alice: {Consumed: 4, Time: 2}})
	if count := strings.Count(log.String(), "cannot be read"); count != 1 {
		t.Errorf("the unreadable entry was logged %d times, want once", count)
	}
}
