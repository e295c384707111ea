package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	modeKey       = "storage.mode"
	durablePrefix = "storage.durable."
	backendKey    = durablePrefix + "backend"
	rootKey       = durablePrefix + "root"
	endpointKey   = durablePrefix + "endpoint"

	retentionPrefix = "storage.local_retention."

	localRetention = "In local mode, storage.local_retention prunes only PARQUET and ICEBERG topics: a FLAT topic's segments " +
		"are its only copy. Use retention.ms and retention.bytes to limit those."
	noAzureAccount = "Nothing says which Azure account holds the container; serve needs " + durablePrefix + "account_name or endpoint."

	mebibyte   = 1 << 20
	maxMinutes = maxDelayMs / int64(minute)
)

// storageKeys returns the keys under storage, bound to c's fields.
func (c *Config) storageKeys() []key {
	s := &c.Storage
	return slices.Concat([]key{
		{path: modeKey, value: textValue(&s.Mode, oneOf(string(ModeLocal), string(ModeSharedFS), string(ModeObjectStore)))},
		{path: "storage.local_wal_root", value: walRootsValue(c)},
		{path: "storage.wal.rotation.max_bytes", value: numberValue(&s.RotationMaxBytes, 1024, math.MaxInt64)},
		{path: metadataPrefixKey, value: textValue(&s.MetadataPrefix, parseMetadataPrefix)},
		{path: retentionPrefix + "time_minutes", value: amountValue(&s.LocalRetention.Age, time.Minute, 0, maxMinutes)},
		{path: retentionPrefix + "size_mb", value: amountValue(&s.LocalRetention.Bytes, mebibyte, 0, 1<<42)},
		{path: retentionPrefix + "check_interval_minutes", value: amountValue(&s.LocalRetention.Interval, time.Minute, 0.0001, maxMinutes)},
		{path: "storage.cache.size_mb", value: amountValue(&s.CacheBytes, mebibyte, 1, 1<<24)},
	}, s.Durable.keys(), shownIf(s.WriteBuffer.Enabled(), s.WriteBuffer.keys(&c.bufferLogin)))
}

func (d *Durable) keys() []key {
	backends := oneOf(string(BackendS3), string(BackendGCS), string(BackendAzure))
	return []key{
		{path: backendKey, value: optionalValue(&d.Backend, backends)},
		{path: rootKey, value: optionalValue(&d.Root, parseLine)},
		{path: endpointKey, value: optionalValue(&d.Endpoint, parseBaseURL)},
		{path: durablePrefix + "region", value: optionalValue(&d.Region, parseWord), backend: BackendS3},
		{path: durablePrefix + "access_key", value: secretValue(&d.AccessKey, parseLine), backend: BackendS3},
		{path: durablePrefix + "secret_key", value: secretValue(&d.SecretKey, parseLine), backend: BackendS3},
		{path: durablePrefix + "session_token", value: secretValue(&d.SessionToken, parseWord), backend: BackendS3},
		{path: durablePrefix + "project", value: optionalValue(&d.Project, parseWord), backend: BackendGCS},
		{path: durablePrefix + "credentials_path", value: credentialsPathValue(&d.CredentialsPath), backend: BackendGCS},
		{path: durablePrefix + "account_name", value: optionalValue(&d.AccountName, parseWord), backend: BackendAzure},
		{path: durablePrefix + "account_key", value: secretValue(&d.AccountKey, parseWord), backend: BackendAzure},
	}
}

// credentialsPathValue refuses the credentials themselves, which an error about a missing file would then show.
func credentialsPathValue(field *string) value {
	return optionalValue(field, func(text string) (string, error) {
		if strings.ContainsAny(text, "{\n") || strings.Contains(text, "-----BEGIN") {
			return "", errors.New("must be the path of a file, not its content")
		}
		return parsePath(text)
	})
}

// checkStorage holds the keys under storage against each other.
func (l *loader) checkStorage() {
	s := &l.cfg.Storage
	if s.Mode == ModeObjectStore && s.Durable.Backend == "" {
		l.fail(l.origins[modeKey], "%s object_store needs %s: s3, gcs or azblob", modeKey, backendKey)
		return
	}
	for _, k := range s.Durable.keys() {
		switch {
		case s.Mode == ModeLocal, s.Mode == ModeSharedFS && k.path != rootKey:
			l.drop(k, modeKey, string(s.Mode))
		case k.backend != "" && k.backend != s.Durable.Backend:
			l.drop(k, backendKey, string(s.Durable.Backend))
		}
	}
	switch {
	case s.Mode == ModeLocal:
		if l.setsAnyOf(retentionPrefix) {
			l.notice(localRetention)
		}
	case s.Durable.Root == "":
		l.fail(l.origins[modeKey], "%s %s needs %s, such as %s", modeKey, s.Mode, rootKey, rootExamples[s.Durable.Backend])
	case s.Mode == ModeSharedFS:
		l.checkSharedRoot()
	default:
		l.checkObjectStore()
	}
}

// drop clears k, which the value of the key at chooser leaves with no use. An operator who sets a bucket must not get
// local storage, so that is an error, unless a variable has overridden the choice for which the file was written.
func (l *loader) drop(k key, chooser, choice string) {
	if !k.isSet() {
		return
	}
	k.clear()
	text := fmt.Sprintf("%s has no use while %s is %s", k.path, chooser, choice)
	if at := l.origins[k.path]; l.origins[chooser].layer > at.layer {
		l.notice(text + ".")
	} else {
		l.fail(at, "%s; remove it, or change %s", text, chooser)
	}
}

// exportPattern matches the name of an NFS export, which would pass for a relative path on the local disk.
var exportPattern = regexp.MustCompile(`^[\w.-]+:/`)

func (l *loader) checkSharedRoot() {
	at, root := l.origins[rootKey], l.cfg.Storage.Durable.Root
	if scheme, _ := splitScheme(root); scheme != "" {
		l.fail(at, "%s must be a directory in shared_fs mode, not a URL; a bucket needs %s object_store", rootKey, modeKey)
		return
	}
	if exportPattern.MatchString(root) {
		l.fail(at, "%s must be the directory where the share is mounted, not host:/path", rootKey)
		return
	}
	if _, err := parsePath(root); err != nil {
		l.fail(at, "%s: %v", rootKey, err)
		return
	}
	for _, wal := range l.cfg.WALRoots() {
		switch {
		case isWithin(root, wal):
			l.fail(at, "%s lies within a WAL directory, so it would hold no second copy; see storage.local_wal_root", rootKey)
		case isWithin(wal, root):
			l.notice("A WAL directory lies within " + rootKey + ". The WAL belongs on a local disk; see storage.local_wal_root.")
		}
	}
}

// isWithin reports whether path is dir or lies below it, going by their names.
func isWithin(path, dir string) bool {
	path, pathErr := filepath.Abs(path)
	dir, dirErr := filepath.Abs(dir)
	below, err := filepath.Rel(dir, path)
	return errors.Join(pathErr, dirErr, err) == nil && filepath.IsLocal(below)
}

func (l *loader) checkObjectStore() {
	d := l.cfg.Storage.Durable
	if err := d.checkBucket(); err != nil {
		l.fail(l.origins[rootKey], "%s: %v", rootKey, err)
	}
	if _, rest := splitScheme(d.Endpoint); d.Backend == BackendS3 && strings.Contains(rest, "/") {
		l.fail(l.origins[endpointKey], "%s takes no path for s3; the bucket goes in %s", endpointKey, rootKey)
	}
	if d.Backend == BackendAzure && d.AccountName == "" && d.Endpoint == "" {
		l.notice(noAzureAccount)
	}
	keys := d.keys()
	l.needs(keys, durablePrefix, "access_key", "secret_key")
	l.needs(keys, durablePrefix, "secret_key", "access_key")
	l.needs(keys, durablePrefix, "session_token", "access_key")
	l.needs(keys, durablePrefix, "account_key", "account_name")
}

var (
	rootExamples = map[Backend]string{
		"": "/mnt/penstock", BackendS3: "s3://bucket/prefix", BackendGCS: "gcs://bucket/prefix", BackendAzure: "container/prefix",
	}
	schemeBackends = map[string]Backend{"s3": BackendS3, "gcs": BackendGCS, "gs": BackendGCS, "azblob": BackendAzure}

	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	// A prefix goes into the URLs of table files, which engines do not agree on how to escape.
	prefixPartPattern = regexp.MustCompile(`^[\w.=-]+$`)
)

func (d Durable) checkBucket() error {
	scheme, path := splitScheme(d.Root)
	bucket, prefix := d.Bucket()
	badPart := func(part string) bool { return !prefixPartPattern.MatchString(part) || part == "." || part == ".." }
	switch other, known := schemeBackends[scheme]; {
	case known && other != d.Backend:
		return fmt.Errorf("this is a root for %s, but %s is %s", other, backendKey, d.Backend)
	case scheme == "http" || scheme == "https":
		return fmt.Errorf("must look like %s; the service's URL goes in %s", rootExamples[d.Backend], endpointKey)
	case known && strings.ContainsAny(path, "@?"):
		return errCredentialsInURL
	case scheme != "" && !known, strings.HasPrefix(path, "/"), !bucketPattern.MatchString(bucket):
		return fmt.Errorf("must look like %s", rootExamples[d.Backend])
	case prefix != "" && slices.ContainsFunc(strings.Split(prefix, "/"), badPart):
		return errors.New("each part of the prefix must be ASCII letters, digits, _, -, = and dots, and not empty, . or .. alone")
	}
	return nil
}
