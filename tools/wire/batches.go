package wire

import "github.com/penstock-io/penstock/core/batch"

// Batches returns the whole batches at the start of records, sharing its memory. It leaves out a partial one at the
// end, which a broker may send when a size limit cuts it.
func Batches(records []byte) (batches []batch.Batch) {
	for len(records) >= batch.HeaderSize {
		size := batch.Batch(records).Size()
		if size < batch.HeaderSize || size > len(records) {
			break
		}
		batches, records = append(batches, records[:size]), records[size:]
	}
	return batches
}
