package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes    = 1 << 20
	maxListSections = 100
)

// errUnset ends the sentence about a variable that the file reads.
var errUnset = errors.New("is not set")

// fileReader walks the YAML tree rather than decoding into a struct, so that every problem has its line.
type fileReader struct {
	*loader
	name string
	keys []key  // the loader's, or those of one section in a list
	item string // the path of that section, with its dot
}

func (l *loader) readFile(name string) {
	text, err := readBounded(name)
	if err != nil {
		l.problems = append(l.problems, err)
		return
	}
	f := fileReader{loader: l, name: name, keys: l.keys}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for seenDocument := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				f.syntaxError(err, text)
			}
			return
		}
		switch root := document.Content[0]; {
		case isNull(root):
		case seenDocument:
			f.fail(f.at(root), "a second YAML document starts here; remove the --- above it")
			return
		case root.Kind != yaml.MappingNode:
			f.fail(f.at(root), `expected lines of "key: value", with a space after the colon`)
			return
		default:
			seenDocument = true
			f.readSection("", root)
		}
	}
}

func readBounded(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		err = fmt.Errorf("%s: larger than %d bytes, so not a configuration file", name, maxFileBytes)
	}
	return text, errors.Join(err, file.Close())
}

func (f fileReader) at(node *yaml.Node) origin {
	return origin{fileLayer, fmt.Sprintf("%s:%d", f.name, node.Line)}
}

var syntaxErrorPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxError rewords the parser's error where that would hide the cause or show a secret.
func (f fileReader) syntaxError(err error, text []byte) {
	parts := syntaxErrorPattern.FindStringSubmatch(err.Error())
	line, reason := parts[1], parts[2]
	switch {
	case strings.Contains(reason, "unknown anchor"): // the parser quotes the name, which may be an unquoted password
		reason = "a value that starts with * needs quotes"
	case strings.Contains(reason, "cannot start any token"):
		line = cmp.Or(line, "1") // the parser gives no number for the first line
		reason = "indent with spaces, not tabs, and quote a value that starts with @, % or `"
	}
	if before, _, found := bytes.Cut(text, []byte("\u00a0")); found {
		reason += fmt.Sprintf(" (line %d has a non-breaking space, which YAML does not take for a space)", 1+bytes.Count(before, []byte("\n")))
	}
	f.fail(origin{fileLayer, strings.TrimSuffix(f.name+":"+line, ":")}, "not valid YAML: %s", reason)
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// readSection reads the entries of a mapping. prefix is empty or ends with a dot.
func (f fileReader) readSection(prefix string, section *yaml.Node) {
	afterSecret := false
	for entry := range slices.Chunk(section.Content, 2) {
		at, path, node := f.at(entry[0]), prefix+strings.TrimSpace(entry[0].Value), cmp.Or(entry[1].Alias, entry[1])
		if i := slices.IndexFunc(f.keys, func(k key) bool { return k.path == path }); i >= 0 {
			f.readKey(f.keys[i], at, node)
			afterSecret = f.keys[i].value.secret
			continue
		}
		if afterSecret && isNull(node) && section.Style == yaml.FlowStyle { // the "key" is the rest of the secret
			f.fail(at, "a secret with a comma in it needs quotes")
			continue
		}
		inside := slices.IndexFunc(f.keys, func(k key) bool { return strings.HasPrefix(k.path, path+".") })
		switch {
		case inside >= 0 && (node.Kind == yaml.MappingNode || isNull(node)):
			f.sections[path] = true
			f.readSection(path+".", node)
		case inside >= 0:
			f.fail(at, "%s is a section and takes no value of its own; set a key in it, such as %s", path, f.keys[inside].path)
		default:
			f.unknownKey(at, path)
		}
	}
}

// readKey sets k from node. A key with nothing after its colon keeps its default.
func (f fileReader) readKey(k key, at origin, node *yaml.Node) {
	switch {
	case isNull(node):
	case k.path == topicsKey && node.Kind == yaml.MappingNode:
		f.readRoutes(node)
	case k.path == topicsKey:
		f.record(k, at, "", k.value.set(""))
	case k.value.addSection != nil:
		f.readSections(k, at, node)
	case node.Kind == yaml.SequenceNode && k.value.setList != nil:
		items := make([]string, len(node.Content))
		var err error
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = f.scalar(node.Content[i])
		}
		if err == nil {
			err = k.value.setList(items)
		}
		f.record(k, at, "", err)
	default:
		text, err := f.scalar(node)
		if err != nil {
			f.record(k, at, "", err) // never quoted: this is the only way for license_key to fail
			return
		}
		f.record(k, at, node.Value, k.value.set(text))
	}
}

// readSections reads a list whose items have keys of their own.
func (f fileReader) readSections(k key, at origin, list *yaml.Node) {
	_, wasSet := f.origins[k.path]
	switch {
	case list.Kind != yaml.SequenceNode:
		f.record(k, at, "", k.value.set(""))
		return
	case len(list.Content) > maxListSections:
		f.record(k, at, "", fmt.Errorf("may have at most %d entries", maxListSections))
		return
	}
	f.record(k, at, "", nil)
	for i := 0; i < len(list.Content) && !wasSet; i++ {
		item, path := list.Content[i], itemPath(k.path, i)
		f.origins[path] = f.at(item)
		f.item = path + "."
		f.keys = k.value.addSection(f.item)
		if section := cmp.Or(item.Alias, item); section.Kind == yaml.MappingNode {
			f.readSection(f.item, section)
		} else {
			f.fail(f.at(item), "%s must be a section, with keys such as %s", path, strings.TrimPrefix(f.keys[0].path, f.item))
		}
	}
}

// reference matches ${NAME}, the escape $${, and a ${ that starts neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)

// scalar returns a node's text, trimmed and with its variables filled in. Expanding after parsing means that a
// variable's content can never change the structure of the file.
func (f fileReader) scalar(node *yaml.Node) (string, error) {
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.ScalarNode {
		return "", errors.New("must be a single value, not a list or a section")
	}
	if strings.IndexAny(node.Value, "“”‘’") == 0 {
		return "", errors.New(`starts with a typographic quote; use " instead`)
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") { // YAML has taken the first word for a tag
		return "", errors.New("a value that starts with ! needs quotes")
	}
	var err error
	text := reference.ReplaceAllStringFunc(node.Value, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			err = errors.New("a variable is written ${NAME}; write $${ for the characters themselves")
			return ""
		}
		name := match[len("${") : len(match)-len("}")]
		content, isSet := f.env[name]
		if !isSet {
			err = fmt.Errorf("the variable %s %w", name, errUnset)
		}
		f.expanded[name] = true
		return content
	})
	return strings.TrimSpace(text), err
}

// keyName matches the start of a key up to where a value may have run into it, as in {license_key:secret}.
var keyName = regexp.MustCompile(`^[^:=\s]{0,80}`)

func (f fileReader) unknownKey(at origin, path string) {
	path = keyName.FindString(path)
	var valid []string
	for _, k := range f.keys {
		name := strings.TrimPrefix(k.path, f.item)
		for end := range len(name) {
			// The dots in the name of a topic setting or an extra do not make sections worth suggesting.
			if name[end] == '.' && !strings.HasPrefix(name[:end], topicDefaultsPrefix) && !strings.Contains(name[:end], extraPrefix) {
				valid = append(valid, name[:end])
			}
		}
		valid = append(valid, name)
	}
	f.fail(at, "unknown key %q; the nearest valid name is %s%s", path, f.item, nearest(strings.TrimPrefix(path, f.item), slices.Compact(valid)))
}
