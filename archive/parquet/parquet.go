// Package parquet turns a partition's committed batches into a Parquet file, and the file back into batches that give
// a consumer the same records. Only the archive's packages call it. It never opens a file or starts a goroutine.
//
// A file is plain Parquet with two additions, which lie where no Parquet reader looks:
//
//	"PAR1" | (block | typed columns)... | index | FileMetaData | its size | "PAR1"
//	block = the other columns | exceptions
//
// The exceptions hold what the columns cannot, and the index lists the blocks. A block and the typed columns after
// it are one row group. Consumers are served from the blocks alone.
//
// Pages are framed here, with parquet-go's encodings and Thrift types. Its Writer and File would pass every value
// through an interface and copy it several times.
package parquet

import (
	"fmt"

	"github.com/penstock-io/penstock/archive/layout"
)

const magic = "PAR1"

// Limits in bytes of uncompressed batches. Each is passed by at most the record or batch that reaches it.
const (
	blockBytes = 8 << 20   // a cold read caches whole blocks, and needs room to read some ahead
	pageBytes  = 512 << 10 // of all columns together, so that a page is compressed while it is in the CPU's cache
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", layout.ErrDamaged, fmt.Sprintf(format, args...))
}
