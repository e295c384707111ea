package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

const (
	// ourFilePrefix tells the manifests that we wrote, and may merge, from other engines'.
	ourFilePrefix = "penstock-"
	// pinLifeMs overrides a table's own limit on the age of tags.
	pinLifeMs = 1000 * 365 * 24 * 3600 * 1000
)

// draft is one attempt at a commit.
type draft struct {
	files files
	base  *state
	nowMs int64

	requirements []table.Requirement
	updates      []table.Update
	properties   iceberg.Properties // to set with the snapshots
	snapshots    []table.Snapshot   // the new ones
	written      []string           // URLs
}

func (c *Catalogs) newDraft(base *state) *draft {
	return &draft{
		files: c.files,
		base:  base,
		// Readers reject a history that runs backwards, whichever broker's clock is wrong.
		nowMs:        max(time.Now().UnixMilli(), base.LastUpdatedMillis()),
		requirements: []table.Requirement{table.AssertTableUUID(base.TableUUID())},
		properties:   iceberg.Properties{},
	}
}

// revision is a snapshot in the making.
type revision struct {
	ref            string
	id             int64
	parent         *table.Snapshot
	manifests      []iceberg.ManifestFile
	added, removed tally
}

func (d *draft) open(ctx context.Context, ref string, parent *table.Snapshot) (*revision, error) {
	r := &revision{ref: ref, id: 1 + rand.Int64N(math.MaxInt64), parent: parent}
	if parent == nil {
		return r, nil
	}
	manifests, err := d.files.manifests(ctx, parent.ManifestList)
	r.manifests = slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return !m.HasAddedFiles() && !m.HasExistingFiles() })
	return r, err
}

func (d *draft) openMain(ctx context.Context) (*revision, error) {
	return d.open(ctx, table.MainBranch, d.base.CurrentSnapshot())
}

// openPin goes on from the tagged pin. If somebody has dropped the tag, it goes on from the latest pin that has not
// expired, or else from main, which is the best remaining guess at what consumers need.
func (d *draft) openPin(ctx context.Context) (*revision, error) {
	var latest *table.Snapshot
	for _, snapshot := range d.base.Snapshots() {
		if lineageOf(&snapshot) == pinTag && (latest == nil || snapshot.SequenceNumber > latest.SequenceNumber) {
			latest = &snapshot
		}
	}
	if latest == nil {
		latest = d.base.CurrentSnapshot()
	}
	pin, err := d.open(ctx, pinTag, latest)
	pin.manifests = slices.DeleteFunc(pin.manifests, func(m iceberg.ManifestFile) bool { return m.ManifestContent() != iceberg.ManifestContentData })
	return pin, err
}

// nextSequence is the sequence number of the next snapshot that the draft adds.
func (d *draft) nextSequence() int64 {
	return d.base.LastSequenceNumber() + int64(len(d.snapshots)) + 1
}

// seal completes the draft with the pin and, unless it is nil, a snapshot of main. With purge no history stays.
func (d *draft) seal(ctx context.Context, main, pin *revision, purge bool) error {
	for _, r := range []*revision{main, pin} {
		if r == nil {
			continue
		}
		if err := d.addSnapshot(ctx, r); err != nil {
			return err
		}
	}
	d.requireUnmoved(table.MainBranch)
	d.requireUnmoved(pinTag)
	if err := d.expire(ctx, purge); err != nil {
		return err
	}
	d.updates = append(d.updates, table.NewSetPropertiesUpdate(d.properties))
	return nil
}

func (d *draft) requireUnmoved(ref string) {
	var id *int64
	if snapshot := d.base.SnapshotByName(ref); snapshot != nil {
		id = &snapshot.SnapshotID
	}
	d.requirements = append(d.requirements, table.AssertRefSnapshotID(ref, id))
}

func (d *draft) addSnapshot(ctx context.Context, r *revision) error {
	snapshot := table.Snapshot{
		SnapshotID:     r.id,
		SequenceNumber: d.nextSequence(),
		TimestampMs:    d.nowMs,
		Summary:        r.summary(),
		SchemaID:       &d.base.CurrentSchema().ID,
	}
	if r.parent != nil {
		snapshot.ParentSnapshotID = &r.parent.SnapshotID
	}
	var list bytes.Buffer
	err := iceberg.WriteManifestList(formatVersion, &list, r.id, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, r.manifests)
	if err != nil {
		return err
	}
	if snapshot.ManifestList, err = d.write(ctx, "list", list.Bytes()); err != nil {
		return err
	}
	d.snapshots = append(d.snapshots, snapshot)
	d.updates = append(d.updates, table.NewAddSnapshotUpdate(&snapshot), d.moveRef(r))
	return nil
}

func (d *draft) moveRef(r *revision) table.Update {
	if r.ref == pinTag {
		return table.NewSetSnapshotRefUpdate(pinTag, r.id, table.TagRef, pinLifeMs, 0, 0)
	}
	old := d.base.Ref()
	return table.NewSetSnapshotRefUpdate(r.ref, r.id, table.BranchRef,
		orZero(old.MaxRefAgeMs), orZero(old.MaxSnapshotAgeMs), orZero(old.MinSnapshotsToKeep))
}

// write stores a new Avro file among the table's metadata, and returns its URL.
func (d *draft) write(ctx context.Context, kind string, data []byte) (string, error) {
	dir := d.base.Properties().Get(table.WriteMetadataPathKey, strings.TrimSuffix(d.base.Location(), "/")+"/metadata")
	url := fmt.Sprintf("%s/%s%s-%s.avro", strings.TrimSuffix(dir, "/"), ourFilePrefix, kind, uuid.New())
	d.written = append(d.written, url)
	return url, d.files.write(ctx, url, data)
}

func orZero[Number int | int64](n *Number) Number {
	if n == nil {
		return 0
	}
	return *n
}

func idOf(snapshot *table.Snapshot) int64 {
	if snapshot == nil {
		return 0
	}
	return snapshot.SnapshotID
}
