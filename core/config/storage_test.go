package config

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestEachWayToStoreLoadsAndPrintsBack(t *testing.T) {
	for text, want := range map[string]Durable{
		"mode: local\nlocal_wal_root: ./data/wal":                                      {},
		"mode: shared_fs\nlocal_wal_root: /srv/wal\ndurable:\n  root: /srv/wal-copies": {Root: "/srv/wal-copies"},
		"mode: object_store\ndurable:\n  backend: s3\n  root: s3://logs/prod\n  region: eu-west-2\n  # access_key: later": {
			Backend: BackendS3, Root: "s3://logs/prod", Region: "eu-west-2",
		},
		"mode: Object_Store\ndurable: {backend: S3, root: logs, endpoint: 'HTTP://127.0.0.1:9000/', account_key: ''}": {
			Backend: BackendS3, Root: "logs", Endpoint: "http://127.0.0.1:9000",
		},
		"mode: object_store\ndurable: {backend: gcs, root: 'gcs://logs/prod'}": {Backend: BackendGCS, Root: "gcs://logs/prod"},
		"mode: object_store\ndurable: {backend: gcs, root: 'gs://logs', project: p-1, credentials_path: /etc/key.json}": {
			Backend: BackendGCS, Root: "gs://logs", Project: "p-1", CredentialsPath: "/etc/key.json",
		},
		"mode: object_store\ndurable: {backend: azblob, root: logs/prod, endpoint: 'http://127.0.0.1:10000/dev', account_name: dev}": {
			Backend: BackendAzure, Root: "logs/prod", Endpoint: "http://127.0.0.1:10000/dev", AccountName: "dev",
		},
	} {
		cfg := mustLoad(t, "storage:\n  "+strings.ReplaceAll(text, "\n", "\n  "))
		expectEqual(t, text, cfg.Storage.Durable, want)
		expectEqual(t, "notices", cfg.Notices(), nil)
		expectEqual(t, "printed back", mustLoad(t, cfg.YAML()).Storage.Durable, want)
	}
}

func TestAzureRootAloneLoadsWithANotice(t *testing.T) {
	cfg := mustLoad(t, "storage:\n  mode: object_store\n  durable:\n    backend: azblob\n    root: logs/prod")
	expectEqual(t, "durable", cfg.Storage.Durable, Durable{Backend: BackendAzure, Root: "logs/prod"})
	expectEqual(t, "notices", cfg.Notices(), []string{noAzureAccount})
}

const production = `storage:
  mode: object_store
  local_wal_root: "/srv/penstock/wal"
  metadata_prefix: "/prod"
  local_retention:
    time_minutes: 90          # an hour and a half
    size_mb: 1024
    check_interval_minutes: 0.25
  wal:
    rotation:
      max_bytes: 268435456

  cache: {size_mb: 64}
  durable:
    backend: s3
    root: "s3://logs/prod"
    access_key: ${KEY}
    secret_key: "a/b+c"
    session_token: t==
`

func TestEveryStorageKeyTogether(t *testing.T) {
	cfg := mustLoad(t, production, "KEY=id\n")
	expectEqual(t, "storage", cfg.Storage, Storage{
		Mode: ModeObjectStore, LocalWALRoots: []string{"/srv/penstock/wal"}, RotationMaxBytes: 256 << 20, CacheBytes: 64 << 20,
		LocalRetention: LocalRetention{Age: 90 * time.Minute, Bytes: 1 << 30, Interval: 15 * time.Second},
		Durable:        Durable{Backend: BackendS3, Root: "s3://logs/prod", AccessKey: "id", SecretKey: "a/b+c", SessionToken: "t=="},
		WriteBuffer:    Default().Storage.WriteBuffer, MetadataPrefix: "/prod",
	})
	expectEqual(t, "notices", cfg.Notices(), []string{idlePrefix})

	_, err := load(t, cfg.YAML(), nil)
	expectError(t, "printed back", err, "storage.durable.secret_key: this is the mask")
}

func TestLocalRetention(t *testing.T) {
	expectEqual(t, "default", Default().Storage.LocalRetention, LocalRetention{48 * time.Hour, 20 << 30, 5 * time.Minute})
	cfg := mustLoad(t, "storage.local_retention: {time_minutes: 0, size_mb: .5}")
	expectEqual(t, "small", cfg.Storage.LocalRetention, LocalRetention{0, 512 << 10, 5 * time.Minute})
	expectEqual(t, "notices", cfg.Notices(), []string{localRetention})
}

func TestBucket(t *testing.T) {
	for root, want := range map[string][]string{
		"s3://b": {"b", ""}, "s3://b/": {"b", ""}, "GS://b/x/y/": {"b", "x/y"}, "container/x": {"container", "x"},
	} {
		bucket, prefix := Durable{Root: root}.Bucket()
		expectEqual(t, root, []string{bucket, prefix}, want)
	}
}

func TestProblemsInStorage(t *testing.T) {
	const shared, object = "storage.mode: shared_fs\nstorage.durable: ", "storage.mode: object_store\nstorage.durable: "
	const s3 = "storage.mode: object_store\nstorage.durable:\n  backend: s3\n  root: s3://b\n  "
	for _, test := range [][2]string{
		{"storage.mode: object-store", "the nearest is object_store"},
		{"storage.durable.root: /mnt", "p.yaml:1: storage.durable.root has no use while storage.mode is local"},
		{"storage.local_retention.size_mb: 20GB", "with no unit"},
		{"storage.local_retention.time_minutes: 1,5", "a point before any fraction"},
		{"storage.local_retention.time_minutes: -1", "from 0 to"},
		{"storage.local_retention.time_minutes: nan", "from 0 to"},
		{"storage.local_retention.check_interval_minutes: 0", "from 0.0001 to"},
		{"storage.cache.size_mb: 0", "from 1 to"},
		{shared, "p.yaml:1: storage.mode shared_fs needs storage.durable.root"},
		{shared + "{root: /mnt, backend: s3}", "p.yaml:2: storage.durable.backend has no use while storage.mode is shared_fs"},
		{shared + "{root: 's3://b'}", "a bucket needs storage.mode object_store"},
		{shared + "{root: 'nas:/export'}", "where the share is mounted"},
		{shared + "{root: ~/mnt}", "${HOME}"},
		{shared + "{root: penstock-data/wal/}", "p.yaml:2: storage.durable.root lies within a WAL directory"},
		{shared + "{root: /b/x/../y}\nstorage.local_wal_root: [/a, /b]", "within a WAL directory"},
		{object + "{root: 's3://b'}", "p.yaml:1: storage.mode object_store needs storage.durable.backend"},
		{object + "{backend: azure}", "must be one of s3, gcs, azblob"},
		{object + "{backend: gcs}", "needs storage.durable.root, such as gcs://bucket/prefix"},
		{object + "{backend: gcs, root: 's3://b'}", "p.yaml:2: storage.durable.root: this is a root for s3"},
		{object + "{backend: s3, root: /mnt/x}", "must look like s3://bucket/prefix"},
		{object + "{backend: s3, root: 's3://'}", "must look like"},
		{object + "{backend: s3, root: 's3:/b'}", "must look like"},
		{object + "{backend: s3, root: 'ftp://b'}", "must look like"},
		{object + "{backend: s3, root: 's3://b/x//y'}", "each part of the prefix"},
		{object + "{backend: s3, root: 's3://b/../y'}", "each part of the prefix"},
		{object + "{backend: s3, root: 's3://id:a/b@bucket'}", "credentials have keys of their own"},
		{object + "{backend: azblob, root: 'https://a.example/c'}", "goes in storage.durable.endpoint"},
		{object + "{backend: azblob, root: c, account_key: k}", "account_key needs account_name"},
		{object + "{backend: gcs, root: b, credentials_path: '{\"type\": 1}'}", "not its content"},
		{s3 + "project: p", "p.yaml:5: storage.durable.project has no use while storage.durable.backend is s3"},
		{s3 + "access_key: id\n  secret_key: ''", "p.yaml:5: storage.durable.access_key needs secret_key"},
		{s3 + "secret_key: k", "secret_key needs access_key"},
		{s3 + "session_token: t", "session_token needs access_key"},
		{s3 + "endpoint: minio:9000", "starts with https:// or http://"},
		{s3 + "endpoint: http://minio:90000", "the port must be"},
		{s3 + "endpoint: http://minio/bucket", "takes no path"},
		{s3 + "endpoint: https://id:k@minio", "credentials have keys of their own"},
		{s3 + "region: us east", "one word"},
		{s3 + "bucket: b", `unknown key "storage.durable.bucket"`},
	} {
		_, err := load(t, test[0], nil)
		expectError(t, test[0], err, test[1])
	}
}

func TestAVariableMayOverrideTheModeThatTheFileWasWrittenFor(t *testing.T) {
	cfg := mustLoad(t, "storage: {mode: shared_fs, durable: {root: /mnt}}", "PENSTOCK_STORAGE_MODE=local")
	expectEqual(t, "durable", cfg.Storage.Durable, Durable{})
	expectEqual(t, "notices", cfg.Notices(), []string{"storage.durable.root has no use while storage.mode is local."})

	_, err := load(t, "", nil, "PENSTOCK_STORAGE_DURABLE_ROOT=/mnt")
	expectError(t, "no mode", err, "PENSTOCK_STORAGE_DURABLE_ROOT: storage.durable.root has no use")
}

func TestSecretIsMaskedInPrintButCrossesGob(t *testing.T) {
	durable := Durable{SecretKey: "hunter2"}
	var shown bytes.Buffer
	for _, format := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&shown, format, durable)
	}
	slog.New(slog.NewTextHandler(&shown, nil)).Info("", "all", durable, "one", durable.SecretKey)
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "all", durable, "one", durable.SecretKey)
	if strings.Count(shown.String(), mask) != 10 || strings.Contains(shown.String(), "hunter2") {
		t.Errorf("shown: %s", &shown)
	}

	var wire bytes.Buffer
	var received Durable
	if err := gob.NewEncoder(&wire).Encode(durable); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&wire).Decode(&received); err != nil || received != durable {
		t.Errorf("received %q, %v", string(received.SecretKey), err)
	}
}
