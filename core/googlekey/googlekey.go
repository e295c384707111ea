// Package googlekey reads the file of Google credentials that an operator names, for the object store and the Pub/Sub bus.
// It never puts the file's content in an error.
package googlekey

import (
	"encoding/json"
	"fmt"
	"os"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
)

// Read takes a file of any type, since the operator chose it.
func Read(path string, options *credentials.DetectOptions) (*auth.Credentials, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Type credentials.CredType }
	if json.Unmarshal(text, &file) != nil || file.Type == "" {
		return nil, fmt.Errorf("%s is not a JSON file of Google credentials", path)
	}
	return credentials.NewCredentialsFromJSON(file.Type, text, options)
}
