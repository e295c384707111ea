package azure

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/remote"
)

// upload stages blocks. All writers of a blob share one set of staged blocks, so a nonce keeps their ids apart.
type upload struct {
	client *blockblob.Client
	nonce  string
}

func (b bucket) Begin(_ context.Context, name string) (remote.Upload, error) {
	return upload{b.client.NewBlockBlobClient(name), rand.Text()}, nil
}

// blockID has a fixed length, as the service demands of the ids of one blob.
func (u upload) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.26s-%05d", u.nonce, number))
}

func (upload) Parallel() int { return 2 }

func (u upload) Put(ctx context.Context, number int, data []byte) error {
	_, err := u.client.StageBlock(ctx, u.blockID(number), bodyOf(data), &blockblob.StageBlockOptions{TransactionalValidation: checksum(data)})
	return translate(err)
}

func (u upload) Commit(ctx context.Context, parts int) error {
	ids := make([]string, parts)
	for i := range ids {
		ids[i] = u.blockID(i + 1)
	}
	_, err := u.client.CommitBlockList(ctx, ids, &blockblob.CommitBlockListOptions{AccessConditions: ifVersion(objstore.Absent)})
	return translate(err)
}

// Abort has no request that would be safe. Staged blocks go when the blob is committed, or after a week.
func (upload) Abort(context.Context) error { return nil }
