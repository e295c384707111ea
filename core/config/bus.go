package config

import (
	"math"
	"time"
)

// BusType says where the HTTP gateway publishes.
type BusType string

// The buses.
const (
	BusLocal  BusType = "local" // this broker, or its cluster
	BusKafka  BusType = "kafka"
	BusPubSub BusType = "pubsub"
)

// Bus configures where the HTTP gateway publishes. With any Type but BusLocal, no broker runs.
type Bus struct {
	Type   BusType
	Tuning Tuning // what every Route inherits

	SchemaRegistryURL  string // empty: the built-in registry, or Pub/Sub's own schemas
	SchemaRegistryAuth BasicAuth

	// These are for Pub/Sub. An Endpoint is an emulator's host:port, which gets neither credentials nor TLS.
	ProjectID, CredentialsFile, Endpoint string
}

// BasicAuth is a login for HTTP. The zero value is none.
type BasicAuth struct {
	Username string
	Password Secret
}

// AcksAll is the Tuning.Acks that waits for every copy.
const AcksAll int16 = -1

// Tuning says how a bus batches and acknowledges. A bus ignores the fields that it has no use for.
type Tuning struct {
	Acks       int16 // AcksAll, 0 or 1
	Linger     time.Duration
	BatchBytes int // this many waiting bytes end the linger; a single record may be larger
	// BootstrapServers is empty for the local bus. A Route that has some goes to that cluster instead.
	BootstrapServers []string
	Extra            Extra

	// Pub/Sub sends a batch as soon as it reaches any of these.
	MessageCountThreshold, ByteThreshold int
	DelayThreshold                       time.Duration
}

// Extra holds the librdkafka properties that Penstock knows.
type Extra struct {
	ClientID        string
	Compression     string // none, gzip, snappy, lz4 or zstd
	Idempotence     bool   // applies only with AcksAll
	MessageMaxBytes int

	// MessageTimeout bounds a publish, with its retries. Zero leaves that to the caller.
	MessageTimeout                 time.Duration
	RequestTimeout, ConnectTimeout time.Duration
	SocketTimeout                  time.Duration // how long an answer may take, beyond what the request asks the broker to wait
	Retries                        int
	RetryBackoff, RetryBackoffMax  time.Duration
	MetadataMaxAge                 time.Duration

	MaxBufferedMessages, MaxBufferedKiB int

	SecurityProtocol string // plaintext, ssl, sasl_plaintext or sasl_ssl
	SASLMechanism    string // PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
	SASLUsername     string
	SASLPassword     Secret
	TLS              TLSClient
}

// UsesTLS reports whether the security protocol encrypts.
func (e Extra) UsesTLS() bool { return e.SecurityProtocol == "ssl" || e.SecurityProtocol == "sasl_ssl" }

// UsesSASL reports whether the security protocol logs in.
func (e Extra) UsesSASL() bool {
	return e.SecurityProtocol == "sasl_plaintext" || e.SecurityProtocol == "sasl_ssl"
}

// Route is one entry of topics: a name under which the HTTP gateway publishes.
type Route struct {
	Name       string
	Target     string // the bus's own name for the topic
	Validation Validation
	Ordering   Ordering
	Tuning     Tuning // with the bus's filled in
	Tuned      bool   // it has some of its own
}

// Validation says what a Route asks of a body.
type Validation struct {
	Enabled        bool
	RequiredFields []string // dots name nested fields
	Message        string   // the Protobuf message of a body without a frame; empty: the schema's first
}

// Ordering says how a Route keeps publishes with one key in order.
type Ordering struct {
	Enabled bool
	Header  string // in lower case
}

// DefaultTuning returns the tuning of a bus that is given none.
func DefaultTuning() Tuning {
	return Tuning{
		Acks: AcksAll, BatchBytes: 1_000_000,
		Extra: Extra{
			ClientID: "penstock", Compression: "none", Idempotence: true, MessageMaxBytes: 1<<20 + 12,
			RequestTimeout: 30 * time.Second, SocketTimeout: 10 * time.Second, ConnectTimeout: 10 * time.Second,
			MetadataMaxAge: 5 * time.Minute,
			Retries:        math.MaxInt32, RetryBackoff: 100 * time.Millisecond, RetryBackoffMax: time.Second,
			MaxBufferedMessages: 100_000, MaxBufferedKiB: 256 << 10,
			SecurityProtocol: "plaintext",
		},
		MessageCountThreshold: 100, ByteThreshold: 1 << 20, DelayThreshold: 10 * time.Millisecond,
	}
}
