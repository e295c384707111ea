package embedded_test

import (
	"context"
	"strconv"
	"sync"
	"testing"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

func TestPeekSeesOneVersionOfABusyStore(t *testing.T) {
	dir := t.TempDir()
	store, err := embedded.Open(dir, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for round := range 20 {
		var writing sync.WaitGroup
		writing.Go(func() {
			for i := range 5 { // too few to keep Peek from ever finishing
				value := strconv.Itoa(5*round + i + 1)
				change := meta.Change{Entries: map[string]string{"count": value}}
				if _, err := store.Update(context.Background(), func(*meta.Snapshot) (meta.Change, error) { return change, nil }); err != nil {
					t.Error(err)
				}
			}
		})
		for range 10 {
			image, err := embedded.Peek(dir)
			if count, _ := strconv.ParseInt(image.Entries.Get("count"), 10, 64); err != nil || count != image.Version.Sequence {
				t.Errorf("version %d has the count %d: %v", image.Version.Sequence, count, err)
			}
		}
		writing.Wait()
	}
}
