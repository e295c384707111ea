// Package config reads and checks the broker's configuration, and holds the table of topic settings.
//
// cmd/penstock calls Load; any package may use a Config or resolve a topic's settings. It imports nothing else of
// Penstock's, changes nothing on disk, and must never put a secret, or anything read from the environment, in an error.
package config

import (
	"log/slog"
	"path/filepath"
	"slices"
	"time"
)

// Config is the broker's configuration. Start from Default or Load, not from the zero value.
type Config struct {
	DataDir  string
	NodeID   int32
	Shards   Shards
	Kafka    Kafka
	HTTPAddr string // empty: no HTTP listener
	HTTPTLS  TLSServer
	Admin    Admin
	Auth     Auth
	Limits   Limits
	// TopicDefaults holds the cluster's defaults that were set, by topic setting name and in canonical form.
	TopicDefaults map[string]string
	Storage       Storage
	Cluster       Cluster
	Catalogs      []Catalog // without the built-in one
	Log           Log

	Bus        Bus
	Topics     map[string]Route // by name; nil if the file names none
	SchemasDir string           // schema_override; empty: none

	notices     []string
	bufferLogin login // from the write buffer's URLs; Load moves it to the WriteBuffer
}

// Shards says how many shards run, and where. A zero field is taken from the machine.
type Shards struct {
	Count int
	CPUs  []int // distinct, in the order given
}

// Kafka holds the Kafka listeners, which are read through Config.KafkaListeners, and the broker-wide Kafka settings.
type Kafka struct {
	ListenAddr                       string
	AdvertisedAddr                   string // empty: the address that the client reached
	TLS                              TLSServer
	Logins                           []Login    // empty: the default ones
	Listeners                        []Listener // besides the default one, which the fields above describe
	GroupConsumerHeartbeatIntervalMs int64
	GroupConsumerSessionTimeoutMs    int64
	OffsetsRetentionMinutes          int64
	AutoCreateTopics                 bool
	GroupInitialRebalanceDelayMs     int64
	RetentionCheckIntervalMs         int64
}

// Admin configures the listener for probes, metrics, profiles and archives.
type Admin struct {
	ListenAddr string
	TLS        TLSServer
}

// LogFormat is the encoding of the broker's own log.
type LogFormat string

// The log formats.
const (
	LogText LogFormat = "text"
	LogJSON LogFormat = "json"
)

// Log configures the broker's own log.
type Log struct {
	Level  slog.Level
	Format LogFormat
}

// Default returns the configuration of a broker that is given none.
func Default() Config {
	return Config{
		DataDir: "./penstock-data",
		NodeID:  1,
		Kafka: Kafka{
			ListenAddr: "127.0.0.1:9092", AutoCreateTopics: true, RetentionCheckIntervalMs: 5000,
			GroupConsumerHeartbeatIntervalMs: 5000, GroupConsumerSessionTimeoutMs: 45_000, OffsetsRetentionMinutes: 7 * 24 * 60,
		},
		HTTPAddr:      "127.0.0.1:8080",
		Admin:         Admin{ListenAddr: "127.0.0.1:9644"},
		Auth:          Auth{OAuth: OAuth{SubjectClaim: "sub"}},
		Limits:        Limits{RequestBytes: 100 << 20},
		TopicDefaults: map[string]string{},
		Storage: Storage{
			Mode: ModeLocal, RotationMaxBytes: 512 << 20, CacheBytes: 256 << 20,
			LocalRetention: LocalRetention{Age: 48 * time.Hour, Bytes: 20 << 30, Interval: 5 * time.Minute},
			MetadataPrefix: "/penstock",
			WriteBuffer:    WriteBuffer{WaitTimeout: 100 * time.Millisecond, MaxCachedClosedSegments: 5, MaxBytes: 1 << 30},
		},
		Cluster: Cluster{SessionTimeout: 3 * time.Second},
		Log:     Log{Level: slog.LevelInfo, Format: LogText},
		Bus:     Bus{Type: BusLocal, Tuning: DefaultTuning()},
	}
}

// WALRoots returns the WAL directories, one per drive. There is always at least one.
func (c *Config) WALRoots() []string {
	if len(c.Storage.LocalWALRoots) == 0 {
		return []string{filepath.Join(c.DataDir, "wal")}
	}
	return slices.Clone(c.Storage.LocalWALRoots)
}

// ArchiveDir returns the store's root in local mode.
func (c *Config) ArchiveDir() string {
	return filepath.Join(c.DataDir, "archive")
}

// CatalogNames returns the names of the outside catalogs, for Defaults.Catalogs.
func (c *Config) CatalogNames() []string {
	var names []string
	for _, catalog := range c.Catalogs {
		names = append(names, catalog.Name)
	}
	return names
}

// RotationBytes returns the size at which a segment is sealed, unless its topic's segment.bytes is smaller.
func (c *Config) RotationBytes() int64 {
	return c.Storage.RotationMaxBytes
}

// Notices returns, for the start-up log, a line about each thing that Load accepted but that may not do what it seems to.
func (c *Config) Notices() []string {
	return slices.Clone(c.notices)
}
