// Package azure keeps objects in Azure Blob Storage, as block blobs.
// It only translates: retries, parts and keys are package remote's.
package azure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"
	"github.com/minio/crc64nvme"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/core/config"
)

const publicCloud = "core.windows.net"

// Store is an objstore.Store in Azure Blob Storage.
type Store = remote.Store

// Open returns the store that d describes, without a network call.
// Of the account's name and its endpoint, either follows from the other.
func Open(d config.Durable) (*Store, error) {
	if d.Endpoint == "" && d.AccountName == "" {
		return nil, errors.New("a store in Azure needs account_name or endpoint")
	}
	endpoint, err := remote.ParseEndpoint(cmp.Or(d.Endpoint, "https://"+d.AccountName+".blob."+publicCloud))
	if err != nil {
		return nil, err
	}
	account, cloud := accountAt(endpoint)
	account = cmp.Or(d.AccountName, account)
	if account == "" {
		return nil, errors.New("a store in Azure needs account_name, since its endpoint names no account")
	}
	client, err := newClient(endpoint.String(), account, d.AccountKey)
	if err != nil {
		return nil, err
	}
	blobs := &remote.Service{
		Schemes:   []string{"abfss", "abfs"},
		Authority: "@" + account + ".dfs." + cloud,
		Secrets:   []string{string(d.AccountKey)},
		Bucket:    func(name string) remote.Bucket { return bucket{client.NewContainerClient(name)} },
	}
	return blobs.Open(d.Bucket())
}

// accountAt reads <account>.blob.<cloud>, or an emulator's <host>/<account>.
func accountAt(endpoint *url.URL) (account, cloud string) {
	if account, cloud, ok := strings.Cut(endpoint.Hostname(), ".blob."); ok {
		return strings.TrimSuffix(account, ".privatelink"), cloud
	}
	return strings.Trim(endpoint.Path, "/"), publicCloud
}

// newClient signs with the account's key, or else with the default credential, which the first request consults.
func newClient(endpoint, account string, key config.Secret) (*service.Client, error) {
	options := &service.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: &http.Client{Transport: remote.NewTransport()},
		Retry:     policy.RetryOptions{MaxRetries: -1},
	}}
	if key == "" {
		credential, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, err
		}
		return service.NewClient(endpoint, credential, options)
	}
	credential, err := service.NewSharedKeyCredential(account, string(key))
	if err != nil {
		return nil, errors.New("account_key is not in base64")
	}
	return service.NewClientWithSharedKeyCredential(endpoint, credential, options)
}

// bucket is a container. It takes a blob's ETag for its version.
type bucket struct{ client *container.Client }

func (b bucket) Get(ctx context.Context, name string) (io.ReadCloser, objstore.Version, error) {
	response, err := b.client.NewBlobClient(name).DownloadStream(ctx, nil)
	if err != nil {
		return nil, objstore.Absent, translate(err)
	}
	return response.Body, objstore.Version(valueOf(response.ETag)), nil
}

func (b bucket) GetRange(ctx context.Context, name string, position, length int64) (io.ReadCloser, int64, error) {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: position, Count: length}}
	response, err := b.client.NewBlobClient(name).DownloadStream(ctx, options)
	return response.Body, valueOf(response.ContentLength), translate(err)
}

func (b bucket) Size(ctx context.Context, name string) (int64, error) {
	response, err := b.client.NewBlobClient(name).GetProperties(ctx, nil)
	return valueOf(response.ContentLength), translate(err)
}

func (b bucket) Put(ctx context.Context, name string, data []byte, old objstore.Version) (objstore.Version, error) {
	options := &blockblob.UploadOptions{AccessConditions: ifVersion(old), TransactionalValidation: checksum(data)}
	response, err := b.client.NewBlockBlobClient(name).Upload(ctx, bodyOf(data), options)
	return objstore.Version(valueOf(response.ETag)), translate(err)
}

func (b bucket) List(ctx context.Context, prefix, page string, limit int) (names []string, nextPage string, err error) {
	options := &container.ListBlobsFlatOptions{Prefix: &prefix, MaxResults: new(int32(limit)), Include: container.ListBlobsInclude{Metadata: true}}
	if page != "" {
		options.Marker = &page
	}
	response, err := b.client.NewListBlobsFlatPager(options).NextPage(ctx)
	if err != nil {
		return nil, "", translate(err)
	}
	for _, item := range valueOf(response.Segment).BlobItems {
		// An account with a hierarchical namespace lists its directories as blobs.
		if valueOf(item.Metadata["hdi_isfolder"]) != "true" {
			names = append(names, valueOf(item.Name))
		}
	}
	return names, valueOf(response.NextMarker), nil
}

func (b bucket) Delete(ctx context.Context, name string) error {
	// A blob that a backup has taken snapshots of cannot go without them.
	_, err := b.client.NewBlobClient(name).Delete(ctx, &blob.DeleteOptions{DeleteSnapshots: new(blob.DeleteSnapshotsOptionTypeInclude)})
	return translate(err)
}

func ifVersion(version objstore.Version) *blob.AccessConditions {
	condition := &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	if version != objstore.Absent {
		condition = &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(version))}
	}
	return &blob.AccessConditions{ModifiedAccessConditions: condition}
}

func bodyOf(data []byte) io.ReadSeekCloser { return streaming.NopCloser(bytes.NewReader(data)) }

// checksum is Azure's CRC64, which is NVMe's. The SDK's own way to it copies the data and has no vector code.
func checksum(data []byte) blob.TransferValidationType {
	return blob.TransferValidationTypeCRC64(crc64nvme.Checksum(data))
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}

// translate turns the SDK's errors into those of a remote.Bucket.
func translate(err error) error {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	code := bloberror.Code(answer.ErrorCode)
	switch code {
	case bloberror.BlobNotFound:
		return objstore.ErrNotFound
	case bloberror.BlobAlreadyExists, bloberror.ConditionNotMet:
		return objstore.ErrConflict
	}
	return &remote.StatusError{Status: answer.StatusCode, Code: answer.ErrorCode, Passing: code == bloberror.CRC64Mismatch}
}
