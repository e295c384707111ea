package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

const (
	callTimeout      = 5 * time.Second
	maxResponseBytes = 16 << 20
	maxListingBytes  = 256 << 20
)

// outside is a registry with Confluent's API.
type outside struct{ client *sr.Client }

// newOutside moves credentials out of the URLs, which errors quote.
func newOutside(url string, auth config.BasicAuth) (*outside, error) {
	opts := []sr.ClientOpt{
		sr.URLs(url), sr.UserAgent("penstock"), sr.HTTPClient(&http.Client{Timeout: callTimeout, Transport: boundedTransport{}}),
	}
	if auth.Username != "" {
		opts = append(opts, sr.BasicAuth(auth.Username, string(auth.Password)))
	}
	client, err := sr.NewClient(opts...)
	return &outside{client}, err
}

// boundedTransport is there because the client reads each response whole.
type boundedTransport struct{}

func (boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// outsideSubject is a subject there, as it was when last fetched.
type outsideSubject struct {
	*outside
	subject string

	// The same live numbers can stand for other schemas once the subject has been deleted, hence the id.
	live     []int
	latestID int
	listing  listing
}

func (*outsideSubject) remote() bool { return true }

func (o *outsideSubject) fetch(ctx context.Context) (*answer, error) {
	err := o.refresh(ctx)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		// The body is left out: a proxy's error page can echo the request's headers.
		err = fmt.Errorf("the schema registry answered %s with status %d and error code %d", refusal.URL, refusal.StatusCode, refusal.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	return &answer{listing: o.listing, ages: true}, nil
}

// refresh takes two calls if nothing has changed, and one if there is no such subject.
func (o *outsideSubject) refresh(ctx context.Context) error {
	live, err := o.client.SubjectVersions(ctx, o.subject)
	// A 404 without the code is more likely a wrong URL, and says nothing about the subject.
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.ErrorCode == sr.ErrSubjectNotFound.Code || err == nil && len(live) == 0 {
		o.live, o.listing = nil, listing{}
		return nil
	}
	if err != nil {
		return err
	}
	newest, err := o.client.SchemaByVersion(ctx, o.subject, slices.Max(live))
	if err != nil || newest.ID == o.latestID && slices.Equal(live, o.live) {
		return err
	}
	versions, err := o.versions(sr.WithParams(ctx, sr.ShowDeleted), live)
	if err == nil {
		o.live, o.latestID, o.listing = live, newest.ID, listing{versions: versions}
	}
	return err
}

func (o *outsideSubject) versions(ctx context.Context, live []int) (versions []registry.Version, _ error) {
	all, err := o.client.Schemas(ctx, o.subject)
	if err != nil {
		return nil, err
	}
	opened, totalBytes := map[registry.Reference]registry.Schema{}, 0
	open := func(reference registry.Reference) (registry.Schema, error) {
		if _, ok := opened[reference]; !ok {
			got, err := o.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
			if err != nil {
				return registry.Schema{}, err
			}
			if totalBytes += len(got.Schema.Schema); totalBytes > maxListingBytes {
				return registry.Schema{}, fmt.Errorf("the subject's references exceed %d MiB", maxListingBytes>>20)
			}
			opened[reference] = convert(got.Schema)
		}
		return opened[reference], nil
	}
	for _, v := range all {
		deleted := !slices.Contains(live, v.Version)
		definition, err := convert(v.Schema).Definition(open)
		// Confluent lets what a deleted version refers to be deleted for good.
		if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && deleted && sr.IsNotFoundError(refusal.ErrorCode) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("version %d: %w", v.Version, err)
		}
		versions = append(versions, registry.Version{Version: model.Version{ID: int32(v.ID), Definition: definition}, Deleted: deleted})
	}
	return versions, nil
}

func convert(s sr.Schema) registry.Schema {
	converted := registry.Schema{Format: model.Format(s.Type.String()), Text: s.Schema}
	for _, reference := range s.References {
		converted.References = append(converted.References, registry.Reference(reference))
	}
	return converted
}
