package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bufbuild/protocompile/parser/fastscan"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

const (
	maxFileBytes  = 16 << 20
	descriptorSet = ".desc"
)

var formatsByExtension = map[string]model.Format{
	descriptorSet: model.Protobuf, ".proto": model.Protobuf, ".avsc": model.Avro, ".json": model.JSON,
}

// readOverrides returns the schemas in dir by their files' names, so a topic's name never becomes part of a path. It
// passes over hidden files, which editors and mounted volumes leave about.
func readOverrides(dir string) (map[string]model.Definition, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	definitions, fileNames := map[string]model.Definition{}, map[string]string{}
	for _, file := range files {
		extension := filepath.Ext(file.Name())
		name := strings.TrimSuffix(file.Name(), extension)
		if extension = strings.ToLower(extension); formatsByExtension[extension] == "" || file.IsDir() || strings.HasPrefix(file.Name(), ".") {
			continue
		}
		if other, taken := fileNames[name]; taken {
			return nil, fmt.Errorf("%s and %s in %s are both for %q; keep one", other, file.Name(), dir, name)
		}
		definition, err := readOverride(dir, file.Name(), extension)
		if err == nil {
			_, err = schema.Compile(definition)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, file.Name()), err)
		}
		definitions[name], fileNames[name] = definition, file.Name()
	}
	return definitions, nil
}

func readOverride(dir, fileName, extension string) (model.Definition, error) {
	if extension == descriptorSet {
		data, err := readFile(dir, fileName)
		return model.Definition{Format: model.Protobuf, Text: string(data), DescriptorSet: true}, err
	}
	root, err := readText(dir, fileName, formatsByExtension[extension])
	if err != nil {
		return model.Definition{}, err
	}
	return root.Definition(func(imported registry.Reference) (registry.Schema, error) {
		return readText(dir, imported.Name, model.Protobuf)
	})
}

// lineEnds covers a lone CR, after which a Protobuf comment would swallow the rest of the file.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText also takes what Windows editors write: a byte-order mark, UTF-16 and CRLF.
func readText(dir, fileName string, format model.Format) (registry.Schema, error) {
	data, err := readFile(dir, fileName)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	s := registry.Schema{Format: format, Text: lineEnds.Replace(string(data))}
	switch {
	case err != nil:
		return s, err
	case strings.TrimSpace(s.Text) == "":
		return s, errors.New("the file is empty")
	case format != model.Protobuf:
		return s, nil
	}
	scanned, _ := fastscan.Scan(fileName, strings.NewReader(s.Text)) // the compiler has more to say about bad syntax
	for _, imported := range scanned.Imports {
		if !strings.HasPrefix(imported.Path, "google/") || exists(dir, imported.Path) { // else it is built in
			s.References = append(s.References, registry.Reference{Name: imported.Path})
		}
	}
	return s, nil
}

func exists(dir, fileName string) bool {
	_, err := fs.Stat(os.DirFS(dir), fileName)
	return err == nil
}

func readFile(dir, fileName string) ([]byte, error) {
	if !fs.ValidPath(fileName) {
		return nil, errors.New("the path must be a plain one inside the directory")
	}
	path := filepath.Join(dir, fileName)
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return nil, fmt.Errorf("it must be a regular file of at most %d MiB", maxFileBytes>>20)
	}
	return os.ReadFile(path)
}
