package servers

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-io/penstock/core/config"
)

const (
	minioPackage   = "minio-server=2025.01.20.14.49.07"
	minioAccessKey = "penstock"
	minioSecretKey = "minio-secret-for-tests"
	minioRegion    = "us-east-1"
)

// MinIO returns a bucket on an S3 server that runs until the test ends.
func MinIO(tb testing.TB) ObjectStore {
	tb.Helper()
	_, err := Conda(tb.Context(), minioPackage)
	Need(tb, err, "MinIO is installed from conda-forge: put micromamba on the PATH")
	return forTest(tb, StartMinIO)
}

// StartMinIO runs an S3 server with its files in dir. ctx bounds the start, not the server's life.
func StartMinIO(ctx context.Context, dir string) (*Process, ObjectStore, error) {
	bin, err := Conda(ctx, minioPackage)
	if err != nil {
		return nil, ObjectStore{}, err
	}
	// MinIO takes each directory of its drive for a bucket.
	if err := os.MkdirAll(filepath.Join(dir, "data", storeBucket), 0o750); err != nil {
		return nil, ObjectStore{}, err
	}
	p, err := startHTTP(ctx, dir, "/minio/health/cluster", http.StatusOK, func(p *Process) []string {
		return []string{
			"env", "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
			"MINIO_ROOT_USER=" + minioAccessKey, "MINIO_ROOT_PASSWORD=" + minioSecretKey, "MINIO_SITE_REGION=" + minioRegion,
			filepath.Join(bin, "minio"), "server", "--quiet", "--address", p.Addr, "--certs-dir", filepath.Join(p.Dir, "certs"), p.DataDir,
		}
	})
	if err != nil {
		return nil, ObjectStore{}, err
	}
	return p, ObjectStore{config.Durable{
		Backend:   config.BackendS3,
		Root:      "s3://" + storeBucket + "/" + storePrefix,
		Region:    minioRegion,
		Endpoint:  "http://" + p.Addr,
		AccessKey: minioAccessKey,
		SecretKey: minioSecretKey,
	}}, nil
}
