package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/cmd/penstock/internal/position"
)

// ErrActive is why a group cannot be reset: its members would commit over the new offsets.
var ErrActive = errors.New("it is active")

// Reset says which of a group's offsets go where.
type Reset struct {
	Group      string
	Topics     []string // none: those that the group has offsets in
	Partitions []int32  // none: all
	To         position.Place
}

// Move is the change to one offset.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from_offset"` // nil if the group has none
	To        int64  `json:"to_offset"`
	Lag       int64  `json:"new_lag"`
}

// Plan works out the moves, and changes nothing.
func (r Reset) Plan(ctx context.Context, admin *kadm.Client) ([]Move, error) {
	described, err := describeMembers(ctx, admin, []string{r.Group})
	if err != nil {
		return nil, err
	}
	if members := described[0].Members; len(members) > 0 {
		return nil, fmt.Errorf("cannot reset group %s: %w (members: %d, such as client %s at %s)", r.Group, ErrActive, len(members), members[0].ClientID, members[0].Host)
	}
	committed, err := admin.FetchOffsets(ctx, r.Group)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("group %s: %w", r.Group, err)
	}
	topics := slices.Compact(slices.Sorted(slices.Values(r.Topics)))
	if len(topics) == 0 {
		topics = slices.Sorted(maps.Keys(committed))
	}
	if len(topics) == 0 {
		return nil, fmt.Errorf("group %s has no offsets; to give it some, name a topic with --topic", r.Group)
	}
	var moves []Move
	for _, topic := range topics {
		spans, err := position.Find(ctx, admin, topic, r.To, committed)
		if err == nil {
			spans, err = position.Keep(spans, topic, r.Partitions)
		}
		if err != nil {
			return nil, err
		}
		for _, partition := range slices.Sorted(maps.Keys(spans)) {
			span := spans[partition]
			move := Move{Topic: topic, Partition: partition, To: span.At, Lag: span.End - span.At}
			if old, found := committed.Lookup(topic, partition); found && old.At >= 0 {
				move.From = &old.At
			} else if r.To.Kind == position.Shifted {
				continue // where its consumers would start is their own setting
			}
			moves = append(moves, move)
		}
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("group %s has no offset there to shift; give it one with --to-start, --to-end, --to-offset or --to-time", r.Group)
	}
	return moves, nil
}

// Apply commits the moves. The broker refuses if a member has joined since they were planned.
func (r Reset) Apply(ctx context.Context, admin *kadm.Client, moves []Move) error {
	var offsets kadm.Offsets
	for _, m := range moves {
		offsets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	err := admin.CommitAllOffsets(ctx, r.Group, offsets)
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) {
		err = ErrActive
	}
	if err != nil {
		return fmt.Errorf("cannot reset group %s: %w", r.Group, err)
	}
	return nil
}
