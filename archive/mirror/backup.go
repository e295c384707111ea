package mirror

import (
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/core/meta"
)

// Backup is the metadata at one moment, as an operator keeps it in a file.
type Backup struct {
	meta.Image
	SavedAt   time.Time
	Clustered bool // it came from etcd
}

// backupFile is the store's copy, with one more field.
type backupFile struct {
	object
	Clustered bool `json:"clustered"`
}

// Encode returns the content of the file.
func (b Backup) Encode() ([]byte, error) {
	return document.Encode(&backupFile{object: newObject(b.Image, b.SavedAt), Clustered: b.Clustered})
}

// DecodeBackup is the reverse of Encode. Its errors begin with name.
func DecodeBackup(name string, data []byte) (Backup, error) {
	file, err := document.Decode[backupFile](name, data)
	if err != nil {
		return Backup{}, err
	}
	image, err := file.image()
	if image.ClusterID == "" || file.SavedAt.IsZero() {
		err = errors.New("it is not a backup of the metadata")
	}
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", name, err)
	}
	return Backup{Image: image, SavedAt: file.SavedAt, Clustered: file.Clustered}, nil
}
