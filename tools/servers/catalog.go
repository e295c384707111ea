package servers

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

var (
	//go:embed iceberg-pom.xml
	icebergPOM []byte
	//go:embed Catalog.java
	catalogSource []byte
)

// IcebergClasspath holds Iceberg's Java library with Parquet and S3. It needs
// Java and, the first time, Maven.
func IcebergClasspath(ctx context.Context) (Classpath, error) {
	if _, err := exec.LookPath("java"); err != nil {
		return nil, err
	}
	project, err := os.MkdirTemp("", "iceberg-pom")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(project) }()
	if err := os.WriteFile(filepath.Join(project, "pom.xml"), icebergPOM, 0o600); err != nil {
		return nil, err
	}
	digest := sha256.Sum256(icebergPOM)
	jars, err := installOnce(ctx, fmt.Sprintf("iceberg-%x", digest[:4]), func(dir string) *exec.Cmd {
		return exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "-DoutputDirectory="+dir, copyDependenciesGoal)
	})
	if err != nil {
		return nil, err
	}
	return Classpath{filepath.Join(jars, "*")}, nil
}

// IcebergProperties are the name=value pairs with which Iceberg's Java library
// reaches the store, which must be a directory or S3.
func (s ObjectStore) IcebergProperties() []string {
	d := s.Durable
	if d.Backend == "" {
		return []string{"io-impl=org.apache.iceberg.hadoop.HadoopFileIO"}
	}
	return []string{
		"io-impl=org.apache.iceberg.aws.s3.S3FileIO", "client.region=" + d.Region,
		"s3.endpoint=" + d.Endpoint, "s3.path-style-access=true",
		"s3.access-key-id=" + d.AccessKey, "s3.secret-access-key=" + string(d.SecretKey),
	}
}

// RESTCatalog returns the URL of Iceberg's own REST catalog server, which runs
// until the test ends. It puts tables beside the store's root, not below it.
func RESTCatalog(tb testing.TB, store ObjectStore) (url string) {
	tb.Helper()
	classpath, err := IcebergClasspath(tb.Context())
	Need(tb, err, "Iceberg's REST catalog is installed from Maven Central: put a JDK (17 or later) and mvn on the PATH")
	warehouse := "s3://" + storeBucket + "/warehouse"
	if store.Durable.Backend == "" {
		warehouse = "file://" + tb.TempDir()
	}
	forTest(tb, func(ctx context.Context, dir string) (*Process, ObjectStore, error) {
		source := filepath.Join(dir, "Catalog.java")
		if err := os.WriteFile(source, catalogSource, 0o600); err != nil {
			return nil, store, err
		}
		p, err := startHTTP(ctx, dir, "/v1/config", http.StatusOK, func(p *Process) []string {
			url = "http://" + p.Addr
			flags := append(slices.Clone(clientJVMFlags), "-Djava.io.tmpdir="+p.Dir, "-Daws.disableEc2Metadata=true")
			args := []string{p.Addr, "warehouse=" + warehouse, "uri=jdbc:sqlite:" + filepath.Join(p.Dir, "catalog.db")}
			return classpath.argv(flags, source, append(args, store.IcebergProperties()...)...)
		})
		return p, store, err
	})
	return url
}
