package config

import "time"

// Auth says who may log in. Unless it is Enabled, everyone may do everything.
type Auth struct {
	Enabled         bool
	Superusers      []Superuser
	SessionLifetime time.Duration // until a Kafka client must log in again; zero: only its token's expiry ends a session
	OAuth           OAuth
}

// Superuser is a user to whom no ACL applies.
type Superuser struct {
	Name     string // without "User:"
	Password Secret // empty: logs in by certificate, token or stored SCRAM credentials
}

// OAuth says which JSON Web Tokens are accepted.
type OAuth struct {
	JWKSURL      string
	Issuer       string
	Audience     string
	SubjectClaim string // the claim that names the user
	CAFile       string // empty: the system's authorities vouch for JWKSURL
}

// Enabled reports whether tokens are accepted.
func (o OAuth) Enabled() bool {
	return o.JWKSURL != ""
}
