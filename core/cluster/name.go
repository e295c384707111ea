package cluster

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
)

const maxTopicNameBytes = 249

// CheckTopicName applies Kafka's rules for the name of a topic.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r)
		return !legal
	}
	switch {
	case name == "" || name == "." || name == "..":
		return errcode.Newf(kerr.InvalidTopicException, "%q cannot be a topic name", name)
	case len(name) > maxTopicNameBytes:
		return errcode.Newf(kerr.InvalidTopicException, "a topic name has at most %d characters", maxTopicNameBytes)
	case strings.ContainsFunc(name, illegal):
		return errcode.Newf(kerr.InvalidTopicException, "topic name %q has a character other than ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// takenNames holds names by a form in which dots and underscores are the same.
// Kafka forbids two that share one, because metric names cannot tell them apart.
type takenNames map[string]string

func (t takenNames) add(name string) { t[strings.ReplaceAll(name, ".", "_")] = name }

func (t takenNames) check(name string) error {
	if other, taken := t[strings.ReplaceAll(name, ".", "_")]; taken {
		return errcode.Newf(kerr.InvalidTopicException, "topic %s collides with %s: '.' and '_' count as the same", name, other)
	}
	return nil
}
