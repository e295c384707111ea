package meta

import "testing"

func TestTopicIDPrintsAsKafkaDoes(t *testing.T) {
	for id, want := range map[TopicID]string{
		{15: 1}:            "AAAAAAAAAAAAAAAAAAAAAQ",
		{0xfb, 0xff, 0xbf}: "-_-_AAAAAAAAAAAAAAAAAA",
	} {
		if got := id.String(); got != want {
			t.Errorf("%x prints as %s, want %s", id[:], got, want)
		}
	}
}

func TestNewTopicIDsAreDistinctAndNeverLookLikeFlags(t *testing.T) {
	seen := map[TopicID]bool{{}: true, {15: 1}: true}
	for range 2000 {
		id := NewTopicID()
		if seen[id] || id.String()[0] == '-' {
			t.Fatalf("got %s", id)
		}
		seen[id] = true
	}
}
