package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// NewestVersions lists the handler table, for tests that must cover all of it.
func NewestVersions() map[kmsg.Key]int16 {
	newest := make(map[kmsg.Key]int16)
	for _, a := range newAPITable() {
		if a != nil {
			newest[a.key] = a.max
		}
	}
	return newest
}
