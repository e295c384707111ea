package broker_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/wal/vfs"
)

// neverResident denies that any page is in memory, as Linux does for a file's last
// page where blocks are smaller than pages.
type (
	neverResident        struct{ vfs.FS }
	neverResidentFile    struct{ vfs.File }
	neverResidentMapping struct{ vfs.Mapping }
)

func (fs neverResident) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := fs.FS.Open(path, mode)
	return neverResidentFile{file}, err
}

func (f neverResidentFile) Map(length int64) (vfs.Mapping, error) {
	mapping, err := f.File.Map(length)
	return neverResidentMapping{mapping}, err
}

func (neverResidentMapping) Resident(int64, int64) bool { return false }

func TestAFetchGetsItsRecordsEvenIfTheyNeverCountAsResident(t *testing.T) {
	b := startOn(t, neverResident{vfs.OS}, 1, 1)
	c := dial(t, b)
	c.do(produce(1, 1000, 0), &kmsg.ProduceResponse{Version: produceVersion})
	// What was just written is not asked about for a second or two.
	for ; metric(t, b, "penstock_cold_reads_total") == 0; time.Sleep(100 * time.Millisecond) {
		resp := kmsg.FetchResponse{Version: fetchVersion}
		c.do(fetch(0, 0, 0), &resp)
		if got := len(resp.Topics[0].Partitions[0].RecordBatches); got < 1000 {
			t.Fatalf("fetched %d bytes", got)
		}
	}
}
