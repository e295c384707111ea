package registry

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/meta/etcd"
	"github.com/penstock-io/penstock/core/meta/metatest"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestSchemasOutliveARestartARestoreAndAFounding(t *testing.T) {
	dir := t.TempDir()
	store := openStore(t, dir)
	c := serve(t, store)
	c.create("s", record("A"))
	c.create("gone", record("G"))
	c.script([][2]string{{"DELETE /subjects/gone", "200"}, {"DELETE /subjects/gone?permanent=true", "200"}})
	check(t, store.Close())

	store, restored := openStore(t, dir), t.TempDir()
	image := store.Image()
	check(t, embedded.Create(restored, 1, image))
	cluster := config.Cluster{EtcdEndpoints: []string{"http://" + servers.Etcd(t).Addr}, SessionTimeout: time.Minute}
	join := func(nodeID int32) meta.Store {
		store, err := etcd.Open(t.Context(), cluster, "/p", nodeID, func() (meta.Image, error) { return image, nil }, slog.New(slog.DiscardHandler))
		check(t, err)
		t.Cleanup(func() { check(t, store.Close()) })
		return store
	}
	for _, store := range []meta.Store{store, openStore(t, restored), join(1)} {
		expect(t, serve(t, store).create("s", record("Ab")), [2]int{2, 3})
	}

	// Brokers that race give each schema one id, and each id one schema.
	const schemas = 8
	var (
		ids   [2][schemas]int
		group sync.WaitGroup
	)
	for broker := range ids {
		c := serve(t, join(int32(broker+2)))
		for i := range schemas {
			group.Go(func() {
				created, err := c.CreateSchema(t.Context(), fmt.Sprint(broker, "-", i), record(string(rune('m'+i))))
				if ids[broker][i] = created.ID; err != nil {
					t.Error(err)
				}
			})
		}
	}
	group.Wait()
	expect(t, ids[0], ids[1])
	expect(t, serve(t, join(4)).create("last", record("Z")), [2]int{1, 3 + schemas + 1})
}

func TestALaggingBrokerCatchesUpBeforeItRefuses(t *testing.T) {
	store := metatest.Lag(openStore(t, t.TempDir()))
	ahead, behind := serve(t, store.Store), serve(t, store)
	ahead.create("s", record("A"))
	behind.script([][2]string{{"GET /schemas/ids/1", "200 "}, {"GET /schemas/ids/2", "40403"}})
	ahead.create("s", record("Ab"))
	expect(t, behind.create("s", record("Abc")), [2]int{3, 3})
	ahead.create("t", record("A"))
	behind.script([][2]string{{"GET /schemas/ids/1/subjects", `["s","t"]`}})

	store.CutOff.Store(true)
	behind.script([][2]string{
		{"GET /schemas/ids/1", "200 "},
		{"POST /subjects/s/versions " + encode(record("A")), `"id":1`},
		{"POST /subjects/s/versions " + encode(record("Abcd")), "50001"},
		{"GET /schemas/ids/4", "50001"},
	})
}

func TestAMarkMindsOnlyItsSubject(t *testing.T) {
	store := openStore(t, t.TempDir())
	c := serve(t, store)
	_, mark, err := New(store).Versions("s")
	check(t, err)
	c.create("other", record("A"))
	expect(t, mark.Current(), true)
	c.create("s", record("A"))
	expect(t, mark.Current(), false)
}

func TestAFullRegistryStillDeletes(t *testing.T) {
	store := openStore(t, t.TempDir())
	c := serve(t, store)
	c.create("s", record("A"))
	var long subject
	for i := range maxVersions {
		long.Versions = append(long.Versions, version{Number: i + 1, ID: 1})
	}
	filler := edits{}
	filler.putSubject("long", long)
	for i := range maxTotalBytes>>20 - 1 {
		filler[schemaEntry(int32(100+i))] = encode(Schema{Text: strings.Repeat("x", 1<<20-100)})
	}
	_, err := metatest.Apply(t.Context(), store, meta.Change{Entries: filler})
	check(t, err)
	c.refuses("long", record("Ab"), notPermitted)

	large := func(letter string) sr.Schema {
		return sr.Schema{Type: sr.TypeJSON, Schema: `{"title":"` + strings.Repeat(letter, 400<<10) + `"}`}
	}
	c.create("a", large("a"))
	c.create("b", large("b"))
	c.refuses("c", large("c"), notPermitted)
	c.script([][2]string{{"DELETE /subjects/a", "200"}, {"DELETE /subjects/a?permanent=true", "200"}})
	c.create("c", large("c"))
}
