package archive

import (
	"context"
	"fmt"

	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/source"
)

// schemas returns every version of the topic's schemas. While they cannot be had its archives wait, since a file
// without its typed columns would stay so.
func (t *topic) schemas(ctx context.Context) (key, val model.Bundle, err error) {
	if t.Schemas == nil {
		return key, val, nil
	}
	if key, err = t.Schemas.Bundle(ctx, source.Topic{Target: t.name, Key: true}); err != nil {
		return key, val, fmt.Errorf("waiting for the schema of the keys: %w", err)
	}
	if val, err = t.Schemas.Bundle(ctx, source.Topic{Target: t.name}); err != nil {
		return key, val, fmt.Errorf("waiting for the schema of the values: %w", err)
	}
	return key, val, nil
}
