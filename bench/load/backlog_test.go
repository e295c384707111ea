package load

import (
	"strings"
	"testing"
)

func TestACopyMustHaveEachRecordOnceAndIntact(t *testing.T) {
	backlog := &Backlog{Topic: NewTopic("t", Shape{Activity: External, Partitions: 2}), endOffset: 2}
	backlog.AddWritten(4, 0)
	copied := backlog.NewCopy()
	expect := func(err error, want string) {
		t.Helper()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	add := func(partition int32, offset int64) error {
		return copied.Add(partition, offset, backlogValue(partition, offset))
	}
	expect(add(1, 1), "")
	expect(add(0, 1), "")
	expect(add(1, 0), "")
	expect(add(1, 0), "repeated")
	expect(add(0, 2), "never written")
	expect(add(2, 0), "never written")
	expect(copied.Add(0, 0, backlogValue(1, 0)), "never written")
	expect(copied.Complete(), "lost")
	expect(add(0, 0), "")
	expect(copied.Complete(), "")
}
