// Package gcs keeps objects in Google Cloud Storage, through its JSON API.
// It only translates: retries, parts and keys are package remote's.
package gcs

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/core/config"
)

const apiPath = "/storage/v1"

// Store is an objstore.Store in Google Cloud Storage.
type Store = remote.Store

// Open returns the store that d describes, without a network call. Requests are billed to d.Project, if it is set.
func Open(d config.Durable) (*Store, error) {
	transport, err := transportOf(d)
	if err != nil {
		return nil, err
	}
	// The transport signs. Left to itself the SDK would look for credentials now, and ask the metadata service.
	options := []option.ClientOption{
		option.WithoutAuthentication(), option.WithHTTPClient(&http.Client{Transport: transport}), storage.WithJSONReads(),
	}
	if d.Endpoint != "" {
		if _, err := remote.ParseEndpoint(d.Endpoint); err != nil {
			return nil, err
		}
		base := strings.TrimSuffix(strings.TrimSuffix(d.Endpoint, "/"), apiPath)
		options = append(options, option.WithEndpoint(base+apiPath+"/"))
	}
	client, err := storage.NewClient(context.Background(), options...)
	if err != nil {
		return nil, err
	}
	client.SetRetry(storage.WithPolicy(storage.RetryNever))
	service := &remote.Service{
		Schemes: []string{"gs", "gcs"},
		Bucket:  func(name string) remote.Bucket { return bucket{client.Bucket(name).UserProject(d.Project)} },
	}
	return service.Open(d.Bucket())
}

// bucket takes an object's generation for its version.
type bucket struct{ handle *storage.BucketHandle }

func versionOf(generation int64) objstore.Version {
	return objstore.Version(strconv.FormatInt(generation, 10))
}

func (b bucket) Get(ctx context.Context, name string) (io.ReadCloser, objstore.Version, error) {
	reader, err := b.handle.Object(name).NewReader(ctx)
	if err != nil {
		return nil, objstore.Absent, translate(err)
	}
	return reader, versionOf(reader.Attrs.Generation), nil
}

func (b bucket) GetRange(ctx context.Context, name string, position, length int64) (io.ReadCloser, int64, error) {
	reader, err := b.handle.Object(name).NewRangeReader(ctx, position, length)
	if err != nil {
		return nil, 0, translate(err)
	}
	return reader, reader.Remain(), nil
}

func (b bucket) Size(ctx context.Context, name string) (int64, error) {
	attrs, err := b.handle.Object(name).Attrs(ctx)
	if err != nil {
		return 0, translate(err)
	}
	return attrs.Size, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (b bucket) Put(ctx context.Context, name string, data []byte, old objstore.Version) (objstore.Version, error) {
	condition := storage.Conditions{DoesNotExist: true}
	if old != objstore.Absent {
		generation, err := strconv.ParseInt(string(old), 10, 64)
		if err != nil || generation == 0 {
			return objstore.Absent, objstore.ErrConflict
		}
		condition = storage.Conditions{GenerationMatch: generation}
	}
	writer := newWriter(ctx, b.handle.Object(name).If(condition))
	writer.ChunkSize = 0 // one request, and no buffer
	writer.CRC32C, writer.SendCRC32C = crc32.Checksum(data, castagnoli), true
	_, err := writer.Write(data)
	if err := errors.Join(writer.Close(), err); err != nil {
		return objstore.Absent, translate(err)
	}
	return versionOf(writer.Attrs().Generation), nil
}

func newWriter(ctx context.Context, object *storage.ObjectHandle) *storage.Writer {
	writer := object.NewWriter(ctx)
	writer.ContentType = "application/octet-stream"
	return writer
}

func (b bucket) List(ctx context.Context, prefix, page string, limit int) (names []string, nextPage string, err error) {
	query := &storage.Query{Prefix: prefix, Projection: storage.ProjectionNoACL}
	if err := query.SetAttrSelection([]string{"Name"}); err != nil {
		return nil, "", remote.Final(err)
	}
	var objects []*storage.ObjectAttrs
	if nextPage, err = iterator.NewPager(b.handle.Objects(ctx, query), limit, page).NextPage(&objects); err != nil {
		return nil, "", translate(err)
	}
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return names, nextPage, nil
}

func (b bucket) Delete(ctx context.Context, name string) error {
	return translate(b.handle.Object(name).Delete(ctx))
}

// translate turns the SDK's errors into those of a remote.Bucket.
func translate(err error) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		return &remote.StatusError{Status: http.StatusNotFound, Code: "notFound", Message: "the bucket does not exist"}
	case errors.Is(err, storage.ErrObjectNotExist):
		return &remote.StatusError{Status: http.StatusNotFound} // the SDK says so of any 404
	case !answered:
		return err
	case answer.Code == http.StatusPreconditionFailed:
		return objstore.ErrConflict
	}
	return &remote.StatusError{Status: answer.Code, Message: answer.Message}
}
