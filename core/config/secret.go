package config

import (
	"fmt"
	"io"
)

// Secret is a credential. It prints, logs and marshals as a mask; string(s) and gob give the text itself.
type Secret string

const mask = "********"

// String returns the mask, or nothing for a secret that is not set.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return mask
}

// Format masks the secret under every verb, where String alone would leave %#v and a wrong verb to show it.
func (s Secret) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, s.String()) // a fmt.State only buffers
}

// MarshalText masks the secret in JSON, YAML and slog.
func (s Secret) MarshalText() ([]byte, error) {
	return []byte(s.String()), nil
}
