package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/config"
)

// ProbeRegistry returns how many subjects an outside registry shows to this login.
func ProbeRegistry(ctx context.Context, url string, auth config.BasicAuth) (int, error) {
	registry, err := newOutside(url, auth)
	if err != nil {
		return 0, err
	}
	subjects, err := registry.client.Subjects(ctx)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok { // its body may echo the login
		err = fmt.Errorf("it answered with status %d", refusal.StatusCode)
	}
	return len(subjects), err
}
