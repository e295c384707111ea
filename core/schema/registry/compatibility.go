package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/core/schema"
)

// level is what a new version must be compatible with, and in which direction.
type level string

const defaultLevel level = "BACKWARD"

var levels = []level{"NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"}

func parseLevel(text string) (level, error) {
	if l := level(strings.ToUpper(text)); slices.Contains(levels, l) {
		return l, nil
	}
	return "", refuse(invalidLevel, "Invalid compatibility level %.100q. The levels are %v.", text, levels)
}

func (l level) has(word string) bool { return strings.Contains(string(l), word) }

func (c *catalog) globalLevel() level { return cmp.Or(c.level, defaultLevel) }

func (c *catalog) levelOf(subjectName string) level {
	return cmp.Or(c.subjects[subjectName].Level, c.globalLevel())
}

// rivals returns the versions that a new one is checked against.
func (c *catalog) rivals(subjectName string) []version {
	live := c.subjects[subjectName].visible(liveOnly)
	if c.levelOf(subjectName).has("TRANSITIVE") {
		return live
	}
	return live[max(len(live)-1, 0):]
}

// clashes returns why the candidate does not go with the newest of the rivals that it does not go with.
func (c *catalog) clashes(ctx context.Context, n candidate, l level, rivals []version) (reasons []string, _ error) {
	if l == "NONE" {
		return nil, nil
	}
	for _, v := range slices.Backward(rivals) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		old, err := c.compile(c.schemas[v.ID].Schema)
		if err != nil {
			return nil, err
		}
		if !l.has("FORWARD") {
			for _, reason := range schema.Compatible(n.compiled, old) {
				reasons = append(reasons, fmt.Sprintf("the new schema cannot read what version %d wrote: %s", v.Number, reason))
			}
		}
		if !l.has("BACKWARD") {
			for _, reason := range schema.Compatible(old, n.compiled) {
				reasons = append(reasons, fmt.Sprintf("version %d cannot read what the new schema writes: %s", v.Number, reason))
			}
		}
		if len(reasons) > 0 {
			break
		}
	}
	return reasons, nil
}
