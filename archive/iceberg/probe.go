package iceberg

import (
	"context"

	"github.com/penstock-io/penstock/core/config"
)

// Probe logs in to an outside catalog and reads its configuration, as the first use of a table does.
func Probe(ctx context.Context, settings config.Catalog) error {
	_, err := newRESTCatalog(settings, nil).connect(ctx)
	return err
}
