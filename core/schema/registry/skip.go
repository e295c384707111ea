package registry

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/penstock-io/penstock/core/meta"
)

// SkipIDs returns entries in which the next count schema ids are never given out. After a restore, records may still
// name the ids of schemas that the backup lacks, and must not be read by other schemas.
func SkipIDs(entries meta.Entries, count int64) (meta.Entries, error) {
	last, err := strconv.ParseInt(cmp.Or(entries.Get(lastIDEntry), "0"), 10, 32)
	if err != nil || last+count >= math.MaxInt32 {
		return entries, fmt.Errorf("there is no room for %d schema ids after %q", count, entries.Get(lastIDEntry))
	}
	return entries.With(lastIDEntry, strconv.FormatInt(last+count, 10)), nil
}
