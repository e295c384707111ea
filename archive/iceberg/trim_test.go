package iceberg

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

func TestRowsStayUnlessTheyFollowRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.append(f.file(0, 0, 10), f.file(0, 10, 20), f.file(1, 0, 10))
		f.trim(false, 10, 9) // offset 9 has no row, but is read from its file
		expect(t, "pin", f.listed(pinTag), "0-10-20 1-0-10")
		before := f.load().metadataURL
		f.trim(false, 10, 9)
		expect(t, "metadata after a repeat", f.load().metadataURL, before)

		outlastQueries()
		f.trim(false, math.MaxInt64, math.MaxInt64)
		expect(t, "pin", f.listed(pinTag), "")
		expect(t, "main", f.listed(table.MainBranch), "0-0-10 0-10-20 1-0-10")
		f.audit()
	})
}

func TestDeletedRowsOutlastRunningQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.append(f.file(0, 0, 10), f.file(0, 10, 20), f.file(1, 0, 10))
		f.trim(true, 10, 9)
		expect(t, "main", f.listed(table.MainBranch), "0-10-20")
		expect(t, "records", summaryOf(f.load().CurrentSnapshot())["total-records"], "9")
		expect(t, "stored", f.stored(), "0-0-10 0-10-20 1-0-10")

		outlastQueries()
		f.trim(true, 10, 9)
		expect(t, "stored", f.stored(), "0-10-20 1-0-10")
		f.audit()
	})
}

func TestDeletedTopicsRowsGoAtOnce(t *testing.T) {
	f := newFixture(t)
	f.append(f.file(0, 0, 10))
	f.append(f.file(1, 0, 10))
	f.store.failDeletes = true
	expectError(t, f.Trim(t.Context(), f.table, map[int32]int64{0: math.MaxInt64, 1: math.MaxInt64}, true), errBroken.Error())
	f.store.failDeletes = false
	f.trim(true, math.MaxInt64, math.MaxInt64)
	expect(t, "main", f.listed(table.MainBranch), "")
	expect(t, "stored", f.stored(), "")
	f.audit()
}

func TestUsersRefsKeepTheirFiles(t *testing.T) {
	f := newFixture(t)
	mark := func(name string, kind table.RefType) {
		f.alter(table.NewSetSnapshotRefUpdate(name, f.load().CurrentSnapshot().SnapshotID, kind, 0, 0, 0))
	}
	f.append(f.file(0, 0, 10))
	f.trim(true, 10)
	f.append(f.file(0, 10, 20))
	mark("trial", table.BranchRef)
	f.append(f.file(0, 20, 30))
	f.trim(true, 30)
	f.append(f.file(0, 30, 40))
	mark("audit", table.TagRef)
	f.append(f.file(0, 40, 50))

	f.trim(true, math.MaxInt64)
	expect(t, "branch", f.listed("trial"), "0-10-20")
	expect(t, "tag", f.listed("audit"), "0-30-40")
	expect(t, "stored", f.stored(), "0-0-10 0-10-20 0-30-40")
	f.audit()

	f.alter(table.NewRemoveSnapshotRefUpdate("trial"), table.NewRemoveSnapshotRefUpdate("audit"))
	f.trim(true, math.MaxInt64)
	expect(t, "stored", f.stored(), "")
}

func TestDroppedPinIsRestored(t *testing.T) {
	f := newFixture(t)
	f.append(f.file(0, 0, 10), f.file(0, 10, 20))
	f.trim(false, 10)
	f.alter(table.NewRemoveSnapshotRefUpdate(pinTag))
	f.append(f.file(0, 20, 30))
	expect(t, "pin", f.listed(pinTag), "0-10-20 0-20-30")

	f.alter(table.NewRemoveSnapshotsUpdate([]int64{f.load().SnapshotByName(pinTag).SnapshotID}, false))
	f.append(f.file(0, 30, 40))
	expect(t, "pin", f.listed(pinTag), "0-0-10 0-10-20 0-20-30 0-30-40")
}

func TestTablesOwnSettingsWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.alter(table.NewSetPropertiesUpdate(iceberg.Properties{maxSnapshotAgeProperty: "86400000", mayDeleteProperty: "false"}))
		f.append(f.file(0, 0, 10))
		f.append(f.file(0, 10, 20))
		outlastQueries()
		f.append(f.file(0, 20, 30))
		expect(t, "snapshots with the pin", len(f.load().Snapshots()), 4)
		f.trim(true, math.MaxInt64)
		expect(t, "stored", f.stored(), "0-0-10 0-10-20 0-20-30")
	})
}

// The default reaches the third tier of manifests.
var boundedCommits = flag.Int64("commits", 530, "how many commits TestMetadataStaysBounded makes")

func TestMetadataStaysBounded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		commits := *boundedCommits
		f := newFixture(t)
		for i := range commits {
			if i < commits-maxSnapshots-10 { // small metadata keeps the test quick
				outlastQueries()
			}
			f.append(f.file(int32(i%3), i*10, i*10+10))
		}
		current := f.load()
		size, err := f.files.size(t.Context(), current.metadataURL)
		check(t, err)
		manifests, objects := len(f.manifests(current.CurrentSnapshot())), len(f.keys(tablesPrefix))
		t.Logf("%d bytes of metadata, %d manifests in main, %d objects", size, manifests, objects)
		if size > 80<<10 || manifests > mergeTiers<<mergeFanInBits || objects > 3*maxSnapshots {
			t.Error("the metadata is too large")
		}
		expect(t, "snapshots with the pin", len(current.Snapshots()), maxSnapshots+1)
		expect(t, "records", summaryOf(current.CurrentSnapshot())["total-records"], strconv.FormatInt(9*commits, 10))
		expect(t, "main", f.listed(table.MainBranch), f.stored())
		f.audit()
	})
}

// Whatever the order of commits, trims, tags, rollbacks and failed sweeps, consumers keep their files and none leaks.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { playHistory(t, seed) })
		})
	}
}

func playHistory(t *testing.T, seed uint64) {
	f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
	var needed []DataFile
	var end int64
	for step := range 120 {
		switch action := random.IntN(12); {
		case action < 6 || len(needed) == 0:
			needed = append(needed, f.file(0, end, end+10))
			end += 10
			f.append(needed...)
		case action < 8:
			needed = needed[random.IntN(len(needed)):]
			f.trim(random.IntN(3) > 0, needed[0].File.BaseOffset)
		case action == 8:
			outlastQueries()
		case action == 9:
			f.meddle(random)
		case action == 10:
			f.sweepLater(func() { f.append(append(needed, f.file(1, end, end+10))...) })
			end += 10
		}
		pinned := strings.Fields(f.listed(pinTag))
		for _, file := range needed {
			expect(t, file.Key+" is pinned", slices.Contains(pinned, strings.TrimPrefix(file.Key, "iceberg/")), true)
		}
		if step%10 == 9 {
			f.audit()
		}
	}
}

// meddle tags a random snapshot of main, or rolls back to it.
func (f *fixture) meddle(random *rand.Rand) {
	snapshots := slices.DeleteFunc(f.load().Snapshots(), func(s table.Snapshot) bool { return lineageOf(&s) == pinTag })
	id := snapshots[random.IntN(len(snapshots))].SnapshotID
	if random.IntN(2) == 0 {
		f.alter(table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, 0, 0, 0))
	} else {
		f.alter(table.NewSetSnapshotRefUpdate("audit", id, table.TagRef, 0, 0, 0))
	}
}

// sweepLater has the deletes of a commit fail, and the next call make up for them.
func (f *fixture) sweepLater(commit func()) {
	before := f.load().metadataURLs()
	f.store.failDeletes = true
	commit()
	f.store.failDeletes = false
	f.local.discard(f.t.Context(), f.load(), before...)
	f.append()
}
