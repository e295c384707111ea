package archive

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/wal"
)

const documentVersion = 1

// document is how a small object is stored: JSON, with a version and a checksum of the body's bytes.
type document struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32c"`
	Body     json.RawMessage `json:"body"`
}

func encodeDocument[Body any](body *Body) ([]byte, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document{Version: documentVersion, Checksum: layout.Checksum(0, encoded), Body: encoded})
}

func decodeDocument[Body any](key string, data []byte) (*Body, error) {
	var (
		stored document
		body   Body
	)
	err := json.Unmarshal(data, &stored)
	switch {
	case err != nil:
	case stored.Version > documentVersion:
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
