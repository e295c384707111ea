package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	variablePrefix = "PENSTOCK_"
	fileVariable   = variablePrefix + "CONFIG"
)

// commandVariables set no key: they name the file, and the login of the commands that call a broker.
var commandVariables = []string{fileVariable, variablePrefix + "USER", variablePrefix + "PASSWORD", variablePrefix + "TOKEN"}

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
