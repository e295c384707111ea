package config

import (
	"strconv"
	"time"
)

// WriteBuffer locates the Valkey that keeps a second copy of what the store does not have yet.
type WriteBuffer struct {
	Endpoints []Endpoint // several mean Valkey Cluster; they agree on TLS and DB
	Username  string
	Password  Secret
	TLS       TLSClient // for endpoints that ask for TLS

	WaitReplicas     int
	WaitTimeout      time.Duration
	AckOnWaitTimeout bool

	MaxCachedClosedSegments int   // times the rotation size, a budget for each topic
	MaxBytes                int64 // for the whole broker
}

// Endpoint is one address of Valkey.
type Endpoint struct {
	Addr string // host:port
	TLS  bool
	DB   int
}

// Enabled reports whether there is a write buffer.
func (w WriteBuffer) Enabled() bool {
	return len(w.Endpoints) > 0
}

// String returns the endpoint as a URL, which holds no login.
func (e Endpoint) String() string {
	scheme, database := "redis://", ""
	if e.TLS {
		scheme = "rediss://"
	}
	if e.DB != 0 {
		database = "/" + strconv.Itoa(e.DB)
	}
	return scheme + e.Addr + database
}
