package machine

import (
	"os"
	"strconv"
	"strings"
)

// NetworkBytes counts the bytes that the machine has received or those that it
// has sent, whichever are more. Loopback traffic is both.
func NetworkBytes() (int64, error) {
	const receivedColumn, sentColumn = 0, 8
	text, err := os.ReadFile("/proc/net/dev")
	if err != nil {
		return 0, err
	}
	var totals [2]int64
	for line := range strings.Lines(string(text)) {
		_, counters, _ := strings.Cut(line, ":")
		columns := strings.Fields(counters)
		if len(columns) <= sentColumn { // a heading
			continue
		}
		for i, column := range []int{receivedColumn, sentColumn} {
			bytes, err := strconv.ParseInt(columns[column], 10, 64)
			if err != nil {
				return 0, err
			}
			totals[i] += bytes
		}
	}
	return max(totals[0], totals[1]), nil
}
