package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// nodeStampPrefix starts the name of an empty file that says whose WAL directory it is. A name cannot be torn.
const nodeStampPrefix = "node-"

// checkNodeStamps refuses the WAL directories of another member. Under a new node id a broker would take all its logs
// for stale ones, and discard them. A directory that cannot be read is left for openDrives to report.
func checkNodeStamps(roots []string, nodeID int32) error {
	own := nodeStampPrefix + strconv.Itoa(int(nodeID))
	for _, root := range roots {
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			if other, stamped := strings.CutPrefix(entry.Name(), nodeStampPrefix); stamped && entry.Name() != own {
				return fmt.Errorf("the WAL directory %s belongs to node %s, and this broker's node_id is %d", root, other, nodeID)
			}
		}
	}
	return nil
}

// stampNode marks a WAL directory that this member has opened.
func stampNode(root string, nodeID int32) error {
	stamp, err := os.OpenFile(filepath.Join(root, nodeStampPrefix+strconv.Itoa(int(nodeID))), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(stamp.Sync(), stamp.Close())
}
