package config

import (
	"errors"
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestEditsChangeACopy(t *testing.T) {
	before := map[string]string{"retention.ms": "5", "segment.ms": "6"}
	got, err := EditOverrides(before, []Edit{
		{"retention.ms", Delete, ""}, {"retention.bytes", Set, " 7 "}, {"no.such.thing", Delete, ""},
		{"cleanup.policy", Append, "compact,delete"},
	})
	want := map[string]string{"segment.ms": "6", "retention.bytes": " 7 ", "cleanup.policy": "delete,compact"}
	if err != nil || !maps.Equal(got, want) || len(before) != 2 {
		t.Fatalf("got %v, %v from %v", got, err, before)
	}
	if got, err = EditOverrides(got, []Edit{{"cleanup.policy", Subtract, "delete"}}); err != nil || got["cleanup.policy"] != "compact" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDefaultsGoByEitherName(t *testing.T) {
	got, err := EditDefaults(nil, []Edit{{"log.retention.ms", Set, "5"}, {"write.caching", Set, "TRUE"}})
	if want := map[string]string{"retention.ms": "5", "write.caching": "TRUE"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []Edit{
		{"log.retention.hours", Set, "1"}, {"num.partitions", Set, "2"}, {"num.io.threads", Set, "2"}, {"", Set, "true"},
		{"log.retention.ms", Set, "soon"}, {"log.retention.ms", Append, "1"},
	} {
		if _, err := EditDefaults(nil, []Edit{bad}); !errors.Is(err, kerr.InvalidConfig) {
			t.Errorf("%v gave %v", bad, err)
		}
	}
}
