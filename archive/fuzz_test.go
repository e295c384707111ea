package archive

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
	"github.com/penstock-io/penstock/wal"
)

// What FuzzStored takes its input for.
const (
	asManifest = iota
	asManifestBody
	asSnapshot
	asFlatFooter
	inputKinds
)

// FuzzStored reads what a store holds of a partition: its manifest, with any checksum or with the right one, the
// snapshot of producers in that, and a segment's footer.
func FuzzStored(f *testing.F) {
	snapshot, footer := storedParts(f)
	m := &manifest{Epoch: 3, ArchivedOffset: 100, Garbage: []string{"old"}, State: snapshot, StateOffset: 160}
	m.add([]file{stored(layout.Parquet, "a", 0, 100), stored(layout.Flat, "b", 90, 150), stored(layout.Flat, "c", 150, 160)})
	m.Intent = &intent{Table: tableName{"lake", "t"}, Files: []intendedFile{{Key: "d", BaseOffset: 100, EndOffset: 150}}}
	encoded, err := document.Encode(m)
	if err != nil {
		f.Fatal(err)
	}
	_, body, _ := bytes.Cut(encoded[:len(encoded)-1], []byte(`"body":`))
	f.Add(uint8(asManifest), encoded)
	f.Add(uint8(asManifestBody), body)
	f.Add(uint8(asSnapshot), snapshot)
	f.Add(uint8(asFlatFooter), footer)
	f.Fuzz(func(t *testing.T, kind uint8, input []byte) {
		fuzztest.Within(t, 4096*len(input), func() {
			switch kind % inputKinds {
			case asManifest:
				checkManifest(t, input)
			case asManifestBody:
				checkManifest(t, enveloped(input))
			case asSnapshot:
				checkSnapshot(t, input, snapshot)
			case asFlatFooter:
				checkFlatFooter(t, input)
			}
		})
	})
}

func enveloped(body []byte) []byte {
	return fmt.Appendf(nil, `{"version":1,"crc32c":%d,"body":%s}`, layout.Checksum(0, body), body)
}

// storedParts writes a segment with an idempotent producer, an aborted transaction and an open one.
func storedParts(f *testing.F) (snapshot, footer []byte) {
	write := func(p batch.Producer) batch.Batch { return batch.Append(nil, p, batch.None, make([]batch.Record, 1)) }
	batches := []batch.Batch{
		write(batch.Producer{ID: 1}), write(batch.Producer{ID: 1, BaseSequence: 1}), write(batch.Producer{ID: 2, Transactional: true}),
		batch.AppendMarker(nil, batch.Marker{ProducerID: 2}, 0), write(batch.Producer{ID: 3, Transactional: true}),
	}
	state, object := partition.New(), new(bytes.Buffer)
	written, err := flat.Write(object, 0, func(add func(batch.Batch, int64) error) (err error) {
		for i, b := range batches {
			b.SetBaseOffset(int64(i))
			b.SetLeaderEpoch(int32(i / 2))
			state.Apply(b, 1000)
			err = errors.Join(err, add(b, int64(i/2)*1000))
		}
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	return state.Snapshot(nil), object.Bytes()[written.Size-written.FooterSize:]
}

func checkManifest(t *testing.T, data []byte) {
	m, err := decodeManifest("key", data)
	if err != nil {
		if !errors.Is(err, layout.ErrDamaged) && !errors.Is(err, wal.ErrNewerFormat) {
			t.Fatalf("damage gives %v", err)
		}
		return
	}
	written, writeErr := document.Encode(m)
	again, err := decodeManifest("key", written)
	if writeErr != nil || err != nil {
		t.Fatalf("%+v cannot be written (%v) or read back (%v)", m, writeErr, err)
	}
	if rewritten, _ := document.Encode(again); !bytes.Equal(rewritten, written) {
		t.Fatalf("%s is read back as %s", written, rewritten)
	}
	if m.Intent != nil {
		m.Intent.bounds()
	}
	for _, f := range m.history().Files {
		if f.BaseOffset >= f.EndOffset {
			continue
		}
		if found := m.filesFrom(f.EndOffset - 1); len(found) == 0 || found[0].EndOffset != f.EndOffset {
			t.Fatalf("the last offset of %+v is looked for in %+v", f, found)
		}
	}
}

// checkSnapshot restores data over the state that good holds.
func checkSnapshot(t *testing.T, data, good []byte) {
	state := partition.New()
	if err := state.Restore(good); err != nil {
		t.Fatal(err)
	}
	if err := state.Restore(data); err != nil {
		known := errors.Is(err, partition.ErrCorruptSnapshot) || errors.Is(err, partition.ErrNewerSnapshot)
		if !known || !bytes.Equal(state.Snapshot(nil), good) {
			t.Fatalf("the refusal is of no known kind, or changed the state: %v", err)
		}
		return
	}
	written, again := state.Snapshot(nil), partition.New()
	if err := again.Restore(written); err != nil || len(written) > len(data) || !bytes.Equal(again.Snapshot(nil), written) {
		t.Fatalf("%x is read back as %x: %v", written, again.Snapshot(nil), err)
	}
	all := state.AppendAborted(nil, 0, math.MaxInt64)
	for _, from := range all {
		want := slices.DeleteFunc(slices.Clone(all), func(a partition.Aborted) bool { return a.LastOffset < from.LastOffset })
		if got := state.AppendAborted(nil, from.LastOffset, math.MaxInt64); !slices.Equal(got, want) {
			t.Fatalf("the aborted transactions from the offset %d on are %v, want %v", from.LastOffset, got, want)
		}
	}
}

func checkFlatFooter(t *testing.T, data []byte) {
	footer, err := flat.ParseFooter(data)
	if err != nil {
		if !errors.Is(err, layout.ErrDamaged) && !strings.Contains(err.Error(), "version") {
			t.Fatalf("damage gives %v", err)
		}
		return
	}
	const blockBytes, markBytes, trailerBytes = 24, 16, 24
	blocks := footer.Blocks()
	if len(blocks)*blockBytes+len(footer.Marks())*markBytes+trailerBytes != len(data) {
		t.Fatalf("%d bytes give %+v", len(data), footer)
	}
	for i := 1; i < len(blocks); i++ {
		if before := blocks[i-1]; blocks[i].BaseOffset != before.EndOffset || blocks[i].Position != before.Position+before.Size {
			t.Fatalf("%+v follows %+v", blocks[i], before)
		}
	}
}

func TestAManifestThatContradictsItselfIsDamaged(t *testing.T) {
	for _, body := range []string{`{"intent":{}}`, `{"files":[{"base":5,"end":9},{"base":0,"end":5}]}`} {
		if _, err := decodeManifest("key", enveloped([]byte(body))); !errors.Is(err, layout.ErrDamaged) {
			t.Errorf("%s gives %v", body, err)
		}
	}
}
