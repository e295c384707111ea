package upgrade

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// A fixture is a compressed tar file of these, with no owners or times.
var fixtureParts = []string{"data", "store", configFile, contentsFile, backupFile}

const (
	configFile   = "written-with.yaml"
	contentsFile = "contents.json"
	backupFile   = "metadata.backup"

	maxFixtureBytes = 256 << 10
)

// contents is what a fixture holds. Later builds must go on reading these fields.
type contents struct {
	ClusterID string           `json:"cluster_id"`
	Topics    map[string]topic `json:"topics"`
	Offsets   map[int32]int64  `json:"offsets"` // of group, in plainTopic
	Schema    string           `json:"schema"`
	SchemaID  int              `json:"schema_id"`
}

type topic struct {
	ID       string            `json:"id"`
	Settings map[string]string `json:"settings"`
	Ends     []int64           `json:"ends"` // by partition
	Records  []record          `json:"records"`
}

type record struct {
	Partition   int32             `json:"partition"`
	Offset      int64             `json:"offset"`
	TimestampMs int64             `json:"timestamp"`
	Key         []byte            `json:"key"`
	Value       []byte            `json:"value"`
	Headers     map[string]string `json:"headers"`
	// Uncommitted says that its transaction was aborted, or was left open.
	Uncommitted bool `json:"uncommitted,omitempty"`
	// ProducerID is kept only to compare new ids with, since a Parquet archive does not give it back.
	ProducerID int64 `json:"producer_id"`
}

func pack(t *testing.T, dir, fixture string) {
	var packed bytes.Buffer
	compressor := must(zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBetterCompression)))(t)
	files, tree := tar.NewWriter(compressor), os.DirFS(dir)
	for _, part := range fixtureParts {
		check(t, fs.WalkDir(tree, part, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.IsDir() {
				return files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o700})
			}
			data := must(fs.ReadFile(tree, name))(t)
			if bytes.Contains(data, []byte(dir)) {
				t.Errorf("%s names the directory in which it was written", name)
			}
			check(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}))
			_, err = files.Write(data)
			return err
		}))
	}
	check(t, errors.Join(files.Close(), compressor.Close()))
	if t.Failed() || packed.Len() > maxFixtureBytes {
		t.Fatalf("the fixture, of %d bytes, is not fit to keep", packed.Len())
	}
	check(t, os.WriteFile(fixture, packed.Bytes(), 0o600))
}

func unpack(t *testing.T, fixture, dir string) {
	decompressor := must(zstd.NewReader(bytes.NewReader(must(os.ReadFile(fixture))(t))))(t)
	defer decompressor.Close()
	for files := tar.NewReader(decompressor); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		check(t, err)
		path := filepath.Join(dir, must(filepath.Localize(header.Name))(t))
		if header.Typeflag == tar.TypeDir {
			check(t, os.Mkdir(path, 0o700))
			continue
		}
		// Journals and open segments are mostly zeros, which need not be written.
		data := must(io.ReadAll(files))(t)
		check(t, os.WriteFile(path, bytes.TrimRight(data, "\x00"), 0o600))
		check(t, os.Truncate(path, header.Size))
	}
}

func sortRecords(records []record) []record {
	slices.SortStableFunc(records, func(a, b record) int { return int(a.Partition - b.Partition) })
	return records
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
