package s3

import (
	"bytes"
	"context"
	"net/http"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/penstock-io/penstock/archive/objstore/remote"
)

// upload is a multipart upload.
type upload struct {
	bucket *bucket
	name   string
	id     string

	mu    sync.Mutex
	parts map[int]minio.CompletePart
}

func (b *bucket) Begin(ctx context.Context, name string) (remote.Upload, error) {
	options := minio.PutObjectOptions{UserMetadata: map[string]string{"X-Amz-Checksum-Algorithm": "CRC32C"}}
	id, err := b.client.NewMultipartUpload(ctx, b.name, name, options)
	if err != nil {
		return nil, translate(err)
	}
	return &upload{bucket: b, name: name, id: id, parts: map[int]minio.CompletePart{}}, nil
}

func (*upload) Parallel() int { return 2 }

func (u *upload) Put(ctx context.Context, number int, data []byte) error {
	sum := checksum(data)
	options := minio.PutObjectPartOptions{DisableContentSha256: true, CustomHeader: http.Header{checksumHeader: {sum}}}
	part, err := u.bucket.client.PutObjectPart(ctx, u.bucket.name, u.name, u.id, number, bytes.NewReader(data), int64(len(data)), options)
	if err != nil {
		return translate(err)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parts[number] = minio.CompletePart{PartNumber: number, ETag: part.ETag, ChecksumCRC32C: sum}
	return nil
}

func (u *upload) Commit(ctx context.Context, parts int) error {
	ordered := make([]minio.CompletePart, parts)
	for i := range ordered {
		ordered[i] = u.parts[i+1]
	}
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	_, err := u.bucket.client.CompleteMultipartUpload(ctx, u.bucket.name, u.name, u.id, ordered, options)
	return translate(err)
}

func (u *upload) Abort(ctx context.Context) error {
	return translate(u.bucket.client.AbortMultipartUpload(ctx, u.bucket.name, u.name, u.id))
}
