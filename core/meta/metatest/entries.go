package metatest

import (
	"maps"
	"strings"

	"github.com/penstock-io/penstock/core/meta"
)

func entriesAreSetAndRemoved(s *subject) {
	largest := strings.Repeat("v", meta.MaxEntryValueBytes)
	old := s.apply(meta.Change{Entries: map[string]string{"a": "1", "a/b//é c": "2", "gone": "3", "large": largest, "larger": largest}})
	s.apply(meta.Change{Put: Topics(1), Entries: map[string]string{"a": "4", "gone": "", "larger": "", "never there": ""}})
	want := map[string]string{"a": "4", "a/b//é c": "2", "large": largest}
	for range 2 {
		if got := maps.Collect(s.store.Snapshot().Entries.Under("")); !maps.Equal(got, want) {
			s.Errorf("the entries are %.20v, want %.20v", got, want)
		}
		s.restart()
	}
	if old.Entries.Get("a") != "1" || old.Entries.Get("gone") != "3" {
		s.Error("an old snapshot has changed")
	}
}

func entriesStayEqual(s *subject) {
	before := s.apply(meta.Change{Entries: map[string]string{"a": "1"}})
	if err := s.store.Announce(s.Context(), meta.Member{}); err != nil {
		s.Fatal(err)
	}
	if s.apply(meta.Change{Put: Topics(1), Entries: map[string]string{"a": "1", "b": ""}}).Entries != before.Entries {
		s.Error("the entries differ, though none has changed")
	}
	if s.apply(meta.Change{Entries: map[string]string{"a": "2"}}).Entries == before.Entries {
		s.Error("the entries are equal, though one has changed")
	}
}
