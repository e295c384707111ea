package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/penstock-io/penstock/core/gateway/bus"
)

// Fail gives each item the outcome err.
func Fail(items []*Item, err error) {
	for _, item := range items {
		item.Err = err
	}
}

func failed(item *Item) bool { return item.Err != nil }

// refused reports whether the bus has judged the item's batch, and so has written none of it.
func refused(item *Item) bool {
	return errors.Is(item.Err, bus.ErrRefused) || errors.Is(item.Err, bus.ErrTooLarge)
}

func refusedOf(items []*Item) []*Item {
	var suspects []*Item
	for _, item := range items {
		if refused(item) {
			suspects = append(suspects, item)
		}
	}
	return suspects
}

func send(ctx context.Context, t Transport, items []*Item) {
	t.Send(ctx, items)
	narrow(ctx, t, refusedOf(items))
	if first := slices.IndexFunc(items, failed); first >= 0 && items[0].Key != nil {
		later := items[first].Err
		if refused(items[first]) {
			later = bus.ErrSkipped
		}
		Fail(items[first+1:], later)
	}
}

// narrow sends the items of refused batches again, by halves, until each refusal is of one item alone.
func narrow(ctx context.Context, t Transport, suspects []*Item) {
	if len(suspects) == 0 {
		return
	}
	for half := range slices.Chunk(suspects, (len(suspects)+1)/2) {
		t.SendApart(ctx, half)
		if len(half) > 1 {
			narrow(ctx, t, refusedOf(half))
		}
		if half[0].Key != nil && slices.ContainsFunc(half, failed) {
			return
		}
	}
}
