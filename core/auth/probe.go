package auth

import (
	"context"
	"log/slog"

	"github.com/penstock-io/penstock/core/config"
)

// ProbeKeys fetches the issuer's keys as a login would, and returns how many of them could sign a token.
func ProbeKeys(ctx context.Context, cfg config.OAuth) (int, error) {
	source, err := newKeySource(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	keys, err := source.fetch()
	return len(keys), err
}
