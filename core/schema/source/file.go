package source

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

// ReadFile reads a schema's source as an override file is read. If format is empty, the extension gives it. The
// references are a Protobuf file's imports, with only their names.
func ReadFile(path string, format model.Format) (registry.Schema, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if format = cmp.Or(format, formatsByExtension[extension]); format == "" || extension == descriptorSet {
		return registry.Schema{}, fmt.Errorf("%s: a schema's source is an .avsc, .proto or .json file", path)
	}
	s, err := readText(filepath.Dir(path), filepath.Base(path), format)
	if err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}
