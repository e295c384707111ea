package gcs

import (
	"context"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"

	"github.com/penstock-io/penstock/archive/objstore/remote"
)

// triesPerChunk take about as long as package remote's retries.
const triesPerChunk = 9

// upload is a resumable upload. The SDK repeats its chunks, so an error that comes out is final,
// and it sends the CRC32C of the whole with the last one.
type upload struct{ writer *storage.Writer }

func (b bucket) Begin(ctx context.Context, name string) (remote.Upload, error) {
	writer := newWriter(ctx, b.handle.Object(name).If(storage.Conditions{DoesNotExist: true}).Retryer(
		storage.WithPolicy(storage.RetryAlways),
		storage.WithMaxAttempts(triesPerChunk),
		storage.WithBackoff(gax.Backoff{Initial: remote.FirstPause, Max: remote.MaxPause}),
		storage.WithErrorFunc(func(err error) bool { return err != nil && remote.MayPass(translate(err)) }),
	))
	writer.ChunkSize = remote.PartBytes
	return upload{writer}, nil
}

func (upload) Parallel() int { return 1 }

func (u upload) Put(_ context.Context, _ int, data []byte) error {
	_, err := u.writer.Write(data)
	return remote.Final(translate(err))
}

func (u upload) Commit(context.Context, int) error { return remote.Final(translate(u.writer.Close())) }

// Abort has nothing to do: the end of Begin's context stops the writer, and the service forgets the session in a week.
func (upload) Abort(context.Context) error { return nil }
