// Package document is how a small object is kept in a store: JSON, with a version and a checksum of the body's bytes.
//
// Anyone who keeps such an object may call it. It does no I/O, and never returns a body that it has not checked.
package document

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/wal"
)

const version = 1

type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32c"`
	Body     json.RawMessage `json:"body"`
}

// Encode returns the object that holds body.
func Encode[Body any](body *Body) ([]byte, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: version, Checksum: layout.Checksum(0, encoded), Body: encoded})
}

// Decode is the reverse of Encode. Its error names key, and wraps wal.ErrNewerFormat or layout.ErrDamaged.
func Decode[Body any](key string, data []byte) (*Body, error) {
	var (
		stored envelope
		body   Body
	)
	err := json.Unmarshal(data, &stored)
	switch {
	case err != nil:
	case stored.Version > version:
		return nil, fmt.Errorf("%s: %w", key, wal.ErrNewerFormat)
	case stored.Checksum != layout.Checksum(0, stored.Body):
		err = errors.New("the checksum does not match")
	default:
		err = json.Unmarshal(stored.Body, &body)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", layout.ErrDamaged, key, err)
	}
	return &body, nil
}
