// Package s3 keeps objects in Amazon S3, or in a service like it that has conditional writes and CRC32C checksums.
// It only translates: retries, parts and keys are package remote's.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/core/config"
)

const (
	amazonEndpoint = "https://s3.amazonaws.com"
	checksumHeader = "X-Amz-Checksum-Crc32c"
)

// Store is an objstore.Store in S3.
type Store = remote.Store

// Open returns the store that d describes, without a network call.
// With no region there or in the environment, the first request asks the bucket for its own.
func Open(d config.Durable) (*Store, error) {
	endpoint, err := remote.ParseEndpoint(cmp.Or(d.Endpoint, amazonEndpoint))
	if err != nil {
		return nil, err
	}
	if strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("an S3 endpoint cannot have a path: the bucket belongs in the root")
	}
	region := cmp.Or(d.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentialsOf(d, region),
		Secure:     endpoint.Scheme == "https",
		Region:     region,
		Transport:  remote.NewTransport(),
		MaxRetries: 1, // it counts the first try
	})
	if err != nil {
		return nil, err
	}
	name, prefix := d.Bucket()
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, err
	}
	service := &remote.Service{
		Schemes: []string{"s3", "s3a", "s3n"},
		Secrets: []string{string(d.SecretKey), string(d.SessionToken)},
		Bucket: func(name string) remote.Bucket {
			return &bucket{client: client, name: name, amazon: s3utils.IsAmazonEndpoint(*endpoint)}
		},
	}
	return service.Open(name, prefix)
}

type bucket struct {
	client *minio.Core
	name   string
	amazon bool
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, objstore.Version, error) {
	body, info, _, err := b.client.GetObject(ctx, b.name, name, minio.GetObjectOptions{})
	return body, objstore.Version(info.ETag), translate(err)
}

func (b *bucket) GetRange(ctx context.Context, name string, position, length int64) (io.ReadCloser, int64, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(position, position+length-1); err != nil {
		return nil, 0, remote.Final(err)
	}
	body, info, _, err := b.client.GetObject(ctx, b.name, name, options)
	return body, info.Size, translate(err)
}

func (b *bucket) Size(ctx context.Context, name string) (int64, error) {
	info, err := b.client.StatObject(ctx, b.name, name, minio.StatObjectOptions{})
	return info.Size, translate(err)
}

func (b *bucket) Put(ctx context.Context, name string, data []byte, old objstore.Version) (objstore.Version, error) {
	// The checksum is signed, and stands in for a SHA-256 of the body that would cost many times the CPU.
	options := minio.PutObjectOptions{DisableContentSha256: true, UserMetadata: map[string]string{checksumHeader: checksum(data)}}
	if old == objstore.Absent {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(string(old))
		// Some releases of MinIO ignore If-Match for a missing object, which would let a deleted one come back.
		// Looking first leaves only a delete between the two requests.
		if !b.amazon {
			if _, err := b.Size(ctx, name); err != nil {
				return objstore.Absent, err
			}
		}
	}
	info, err := b.client.PutObject(ctx, b.name, name, bytes.NewReader(data), int64(len(data)), "", "", options)
	return objstore.Version(info.ETag), translate(err)
}

// List names a page by the last name of the one before.
func (b *bucket) List(ctx context.Context, prefix, page string, limit int) (names []string, nextPage string, err error) {
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, StartAfter: page, MaxKeys: limit, FetchOwner: new(false)}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, "", translate(object.Err)
		}
		if names = append(names, object.Key); len(names) == limit {
			return names, object.Key, nil
		}
	}
	return names, "", ctx.Err() // the iterator ends silently when ctx does
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	return translate(b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{}))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, castagnoli)))
}

// translate turns minio-go's errors into those of a remote.Bucket.
func translate(err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return err
	}
	refusal := &remote.StatusError{Status: answer.StatusCode, Code: answer.Code, Message: answer.Message}
	switch answer.Code {
	case minio.NoSuchKey:
		if answer.XMLName.Local != "" {
			return objstore.ErrNotFound
		}
		return &remote.StatusError{Status: http.StatusNotFound} // the code is minio-go's guess at a bare 404
	case minio.PreconditionFailed:
		return objstore.ErrConflict
	case "ConditionalRequestConflict", "OperationAborted":
		// A rival's request is under way and may yet fail, so the object is not known to differ.
		refusal.Passing = true
	case "RequestTimeout", "BadDigest", "XAmzContentChecksumMismatch", "IncompleteBody", "InternalError", "SlowDown":
		// The last two may come in the body of a commit's 200.
		refusal.Passing = true
	}
	return refusal
}
