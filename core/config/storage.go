package config

import (
	"strings"
	"time"
)

// Storage says where records are kept.
type Storage struct {
	Mode             StorageMode
	LocalWALRoots    []string // read it through Config.WALRoots, which knows the default
	RotationMaxBytes int64
	Durable          Durable // zero in local mode
	LocalRetention   LocalRetention
	CacheBytes       int64 // the most memory that keeps what was read from the store
	WriteBuffer      WriteBuffer
	MetadataPrefix   string // names the cluster's keys in etcd and in Valkey; it never ends with a slash
}

// StorageMode says where sealed segments and archives go.
type StorageMode string

// The storage modes.
const (
	ModeLocal       StorageMode = "local"
	ModeSharedFS    StorageMode = "shared_fs"
	ModeObjectStore StorageMode = "object_store"
)

// Backend is a kind of object store.
type Backend string

// The object stores.
const (
	BackendS3    Backend = "s3"
	BackendGCS   Backend = "gcs"
	BackendAzure Backend = "azblob"
)

// Durable locates the store. Credentials that are left empty come from the back end's usual sources.
type Durable struct {
	Backend  Backend // empty for shared_fs
	Root     string  // a directory for shared_fs; otherwise read it through Bucket
	Endpoint string  // a URL; empty: the provider's own

	Region, AccessKey       string // S3
	SecretKey, SessionToken Secret

	Project, CredentialsPath string // GCS

	AccountName string // Azure
	AccountKey  Secret
}

// Bucket splits an object store's Root into the bucket or container, and a prefix with no slash at either end.
func (d Durable) Bucket() (bucket, prefix string) {
	_, path := splitScheme(d.Root)
	bucket, prefix, _ = strings.Cut(strings.Trim(path, "/"), "/")
	return bucket, prefix
}

// splitScheme returns an empty scheme for text that has none.
func splitScheme(text string) (scheme, rest string) {
	if scheme, rest, found := strings.Cut(text, "://"); found {
		return strings.ToLower(scheme), rest
	}
	return "", text
}

// LocalRetention says when a local segment that has a copy in the store is pruned. A zero Age or Bytes means at once.
type LocalRetention struct {
	Age      time.Duration
	Bytes    int64 // for the whole broker
	Interval time.Duration
}
