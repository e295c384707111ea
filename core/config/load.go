package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Sources is what Load reads. Flags beat variables, which beat the file.
type Sources struct {
	File    string            // empty: the file that PENSTOCK_CONFIG names, if any
	Environ []string          // as from os.Environ
	Flags   map[string]string // the flags that were given, by Flag.Name

	// Certificates has Load also read the TLS files that the configuration names, and report those that are unusable.
	Certificates bool
}

// maxProblems keeps the wrong file altogether from filling the screen.
const maxProblems = 20

// Load builds a configuration. The error has one line for each problem, which starts with where the problem is.
func Load(sources Sources) (Config, error) {
	l := read(sources)
	if len(l.problems) == 0 { // or one bad value would be reported again as a missing one
		l.checkTogether()
	}
	if len(l.problems) == 0 && sources.Certificates {
		l.checkCertificates()
	}
	if err := l.err(); err != nil {
		return Config{}, err
	}
	return *l.cfg, nil
}

// read checks each key alone.
func read(sources Sources, onlyKeys ...string) *loader {
	cfg := Default()
	l := &loader{
		cfg: &cfg, keys: cfg.keys(), onlyKeys: onlyKeys,
		env: map[string]string{}, expanded: map[string]bool{}, origins: map[string]origin{},
		sections: map[string]bool{}, routes: map[string]*routeDraft{},
	}
	for _, entry := range sources.Environ {
		name, text, _ := strings.Cut(entry, "=")
		l.env[name] = text
	}
	if file := cmp.Or(sources.File, l.env[fileVariable]); file != "" {
		l.readFile(file)
	}
	l.readVariables()
	l.readFlags(sources.Flags)
	return l
}

// loader is the state of one Load.
type loader struct {
	cfg      *Config
	keys     []key
	onlyKeys []string // if not nil, the only keys whose variables must be set
	env      map[string]string
	expanded map[string]bool   // the variables that the file has read with ${NAME}
	origins  map[string]origin // where each key was last set, by path
	sections map[string]bool   // those that the file opens, even if they are empty
	routes   map[string]*routeDraft
	problems []error

	unsetInAuth []error // problems only if auth turns out to be enabled
}

// origin is a place that sets a key.
type origin struct {
	layer layer
	place string // file:line, a variable or a flag
}

type layer int8

const (
	fileLayer layer = iota
	variableLayer
	flagLayer
)

func (l *loader) fail(at origin, format string, args ...any) {
	l.problems = append(l.problems, fmt.Errorf("%s: %s", at.place, fmt.Sprintf(format, args...)))
}

func (l *loader) err() error {
	return errors.Join(l.problems[:min(len(l.problems), maxProblems)]...)
}

func (l *loader) notice(text string) {
	if text != "" && !slices.Contains(l.cfg.notices, text) {
		l.cfg.notices = append(l.cfg.notices, text)
	}
}

// plainValue matches what an error may quote. A URL with a password, or a line that ran into the next, does not.
var plainValue = regexp.MustCompile(`^[\w.,:/${}\[\]+-]{1,40}$`)

// record notes that k was set at a place, with the outcome err. written is the text to quote if that failed.
func (l *loader) record(k key, at origin, written string, err error) {
	path := cmp.Or(k.aliasOf, k.path)
	earlier, wasSet := l.origins[path]
	l.origins[path] = at
	switch {
	case wasSet && earlier.layer == at.layer:
		l.fail(at, "%s is already set at %s", path, earlier.place)
	case errors.Is(err, errUnset) && l.onlyKeys != nil && !slices.Contains(l.onlyKeys, path):
	case errors.Is(err, errUnset) && strings.HasPrefix(path, authPrefix) && path != authEnabledKey:
		l.unsetInAuth = append(l.unsetInAuth, fmt.Errorf("%s: %s: %w", at.place, k.path, err))
	case err != nil && !k.value.secret && plainValue.MatchString(written):
		l.fail(at, "%s is %q: %v", k.path, written, err)
	case err != nil:
		l.fail(at, "%s: %v", k.path, err)
	default:
		l.notice(k.notice)
	}
}

func (l *loader) readFlags(flags map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		at := origin{flagLayer, "--" + name}
		i := slices.IndexFunc(l.keys, func(k key) bool { return k.flag.Name == name && name != "" })
		if i < 0 {
			l.fail(at, "unknown flag")
			continue
		}
		l.record(l.keys[i], at, flags[name], l.keys[i].value.set(strings.TrimSpace(flags[name])))
	}
}
