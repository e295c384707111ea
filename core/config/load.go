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

const (
	variablePrefix = "PENSTOCK_"
	fileVariable   = variablePrefix + "CONFIG"

	// maxProblems keeps the wrong file altogether from filling the screen.
	maxProblems = 20
)

// commandVariables set no key: they name the file, and the login of the commands that call the admin listener.
var commandVariables = []string{fileVariable, variablePrefix + "USER", variablePrefix + "PASSWORD", variablePrefix + "TOKEN"}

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

// variableName turns a path or a flag's name into the variable that sets it.
func variableName(name string) string {
	return variablePrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// serviceLink matches the variables that Kubernetes makes for a Service whose name starts with penstock.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)

func (l *loader) readVariables() {
	known := map[string]key{}
	for _, k := range l.keys {
		known[variableName(k.path)] = k
		if k.flag.Name != "" {
			known[variableName(k.flag.Name)] = k
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		text := strings.TrimSpace(l.env[name])
		if !strings.HasPrefix(name, variablePrefix) || text == "" || slices.Contains(commandVariables, name) {
			continue
		}
		at := origin{variableLayer, name}
		switch k, isKnown := known[name]; {
		case isKnown && k.value.setList != nil:
			l.record(k, at, "", k.value.setList(splitList(text)))
		case isKnown:
			l.record(k, at, "", k.value.set(text))
		case !l.expanded[name] && !serviceLink.MatchString(name):
			l.unknownVariable(at, slices.Sorted(maps.Keys(known)))
		}
	}
}

// securityVariable matches the names that can only be meant to protect the broker.
var securityVariable = regexp.MustCompile(`^` + variablePrefix + `(AUTH|KAFKA_LOGINS?|KAFKA_LISTENERS|(KAFKA_|ADMIN_|CLUSTER_PEER_)?TLS)(_|$)`)

// unknownVariable only warns, since other programs share the environment, unless a slip would leave the broker open.
func (l *loader) unknownVariable(at origin, known []string) {
	if securityVariable.MatchString(at.place) && l.onlyKeys == nil {
		l.fail(at, "sets nothing; the nearest valid name is %s", nearest(at.place, known))
		return
	}
	l.notice(fmt.Sprintf("The variable %s sets nothing; the nearest valid name is %s.", at.place, nearest(at.place, known)))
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
