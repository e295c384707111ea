package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// This file has what the clients of Valkey and of etcd share: a list of servers, a login and TLS.

const maxServers = 100

var (
	errMixedTLS   = errors.New("differs from the first on TLS; either all endpoints use it or none does")
	errSameServer = errors.New("names the same server as an earlier one")
)

func clientKeys(prefix string, username *string, password *Secret, t *TLSClient) []key {
	return []key{
		{path: prefix + "username", value: optionalValue(username, parseLine)},
		{path: prefix + "password", value: secretValue(password, parseLine)},
		{path: prefix + "tls.ca_file", value: credentialsPathValue(&t.CAFile)},
		{path: prefix + "tls.cert_file", value: credentialsPathValue(&t.CertFile)},
		{path: prefix + "tls.key_file", value: credentialsPathValue(&t.KeyFile)},
		{path: prefix + "tls.server_name", value: optionalValue(&t.ServerName, parseHost)},
	}
}

// urlsValue is a list of servers, which may also be one value with commas, as ${NAME} gives.
func urlsValue(setList func(urls []string) error, list func() []string) value {
	bounded := func(urls []string) error {
		if len(urls) > maxServers {
			return fmt.Errorf("may have at most %d entries", maxServers)
		}
		return setList(urls)
	}
	return value{
		set:     func(text string) error { return bounded(splitList(text)) },
		setList: bounded,
		show:    func() string { return quotedList(list()) },
		secret:  true, // what was written may hold a password; what is shown does not
	}
}

func quotedList[T ~string](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(string(item))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// inEntry says which entry of a list is wrong, since a URL may hold a password and is never quoted.
func inEntry(index, count int, err error) error {
	if count == 1 {
		return err
	}
	return fmt.Errorf("entry %d: %w", index+1, err)
}

// parseServerAddr reads the host and the optional port of a URL.
func parseServerAddr(text, defaultPort string) (string, error) {
	if !strings.Contains(text, ":") || strings.HasSuffix(text, "]") {
		text += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(text)
	if _, hostErr := parseHost(host); err != nil || hostErr != nil || host == "" {
		return "", errors.New("must name one server after the scheme, such as 127.0.0.1:" + defaultPort + " or [::1]:" + defaultPort)
	}
	host, port, err = splitAddr(net.JoinHostPort(strings.ToLower(host), port), 1)
	return net.JoinHostPort(host, port), err
}

func parseHost(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil && !hostPattern.MatchString(text) {
		return "", errors.New("must be a host's name or address, with no scheme or port")
	}
	return text, nil
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// checkClient holds the clientKeys among keys against each other. An operator who names a certificate must not get
// plain text, so that is an error.
func (l *loader) checkClient(keys []key, prefix string, usesTLS bool, tlsScheme string) {
	l.needs(keys, prefix, "username", "password")
	l.needs(keys, prefix+"tls.", "cert_file", "key_file")
	l.needs(keys, prefix+"tls.", "key_file", "cert_file")
	for _, k := range keys {
		if !usesTLS && strings.HasPrefix(k.path, prefix+"tls.") && k.isSet() {
			l.fail(l.origins[k.path], "%s has no use unless the endpoints start with %s", k.path, tlsScheme)
		}
	}
}

// refuseChanged is for a section that is off, because it has no endpoints: each key must be at its default.
func (l *loader) refuseChanged(keys, defaults []key, endpointsKey string) {
	for i, k := range keys {
		if k.value.show() != defaults[i].value.show() {
			l.fail(l.origins[k.path], "%s needs %s, which is missing or empty", k.path, endpointsKey)
		}
	}
}

// shownIf leaves the keys of a section that is off out of Config.YAML.
func shownIf(enabled bool, keys []key) []key {
	if !enabled {
		for i := range keys {
			keys[i].value.show = nil
		}
	}
	return keys
}
