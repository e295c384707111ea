package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	bufferPrefix       = "storage.write_buffer."
	bufferBackendKey   = bufferPrefix + "backend"
	bufferEndpointsKey = bufferPrefix + "endpoints"

	bufferBackend = "valkey"
	valkeyPort    = "6379"

	idleAck = bufferPrefix + "on_wait_timeout has nothing to do while wait_replicas is 0."
)

// login is a user and password that were written into a URL.
type login struct {
	username string
	password Secret
}

// keys returns the keys under storage.write_buffer, bound to w's fields. A login in the endpoints goes to inURL.
func (w *WriteBuffer) keys(inURL *login) []key {
	backend := textValue(new(string), oneOf(bufferBackend))
	backend.show = func() string { return strconv.Quote(bufferBackend) }
	return slices.Concat([]key{
		{path: bufferBackendKey, value: backend},
		{path: bufferEndpointsKey, value: endpointsValue(&w.Endpoints, inURL)},
		{path: bufferPrefix + "wait_replicas", value: numberValue(&w.WaitReplicas, 0, 100)},
		{path: bufferPrefix + "wait_timeout_ms", value: millisecondsValue(&w.WaitTimeout, 1, 600_000)}, // to Valkey, 0 is for ever
		{path: bufferPrefix + "on_wait_timeout", value: eitherValue(&w.AckOnWaitTimeout, "fail", "ack")},
		{path: bufferPrefix + "max_cached_closed_segments", value: numberValue(&w.MaxCachedClosedSegments, 0, 1_000_000)},
		{path: bufferPrefix + "max_bytes", value: numberValue(&w.MaxBytes, 64<<10, 1<<50)},
	}, clientKeys(bufferPrefix, &w.Username, &w.Password, &w.TLS))
}

func endpointsValue(field *[]Endpoint, inURL *login) value {
	setList := func(urls []string) error {
		*field, *inURL = nil, login{}
		for i, text := range urls {
			endpoint, written, err := parseEndpoint(text)
			if err == nil {
				err = endpoint.checkBeside(*field)
			}
			if *inURL = cmp.Or(*inURL, written); err == nil && cmp.Or(written, *inURL) != *inURL {
				err = errors.New("has another user or password than an earlier one; all nodes take the same login")
			}
			if err != nil {
				return inEntry(i, len(urls), err)
			}
			*field = append(*field, endpoint)
		}
		return nil
	}
	return urlsValue(setList, func() (urls []string) {
		for _, endpoint := range *field {
			urls = append(urls, endpoint.String())
		}
		return urls
	})
}

var valkeySchemeHasTLS = map[string]bool{"redis": false, "rediss": true, "valkey": false, "valkeys": true}

// parseEndpoint reads scheme://[[user][:password]@]host[:port][/database]. It does not leave that to net/url, which
// quotes its input in errors, and takes a password with a slash in it for a host and a path.
func parseEndpoint(text string) (Endpoint, login, error) {
	scheme, rest := splitScheme(text)
	hasTLS, known := valkeySchemeHasTLS[scheme]
	if !known {
		return Endpoint{}, login{}, errors.New("must be a URL such as redis://127.0.0.1:6379, or rediss:// for TLS")
	}
	at := strings.LastIndexByte(rest, '@')
	written, err := parseLogin(rest[:max(at, 0)])
	if err != nil {
		return Endpoint{}, login{}, err
	}
	if rest = rest[at+1:]; strings.ContainsAny(rest, "?#") {
		return Endpoint{}, login{}, errors.New("takes no query; options have keys of their own")
	}
	server, database, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	addr, err := parseServerAddr(server, valkeyPort)
	if err != nil {
		return Endpoint{}, login{}, err
	}
	number, err := parseWhole(cmp.Or(database, "0"), 0, math.MaxInt32)
	if err != nil {
		return Endpoint{}, login{}, fmt.Errorf("the database, after the slash, %w", err)
	}
	return Endpoint{Addr: addr, TLS: hasTLS, DB: int(number)}, written, nil
}

func parseLogin(text string) (login, error) {
	username, password, _ := strings.Cut(text, ":")
	username, usernameErr := url.PathUnescape(username)
	password, passwordErr := url.PathUnescape(password)
	if usernameErr != nil || passwordErr != nil {
		return login{}, errors.New("a % in a URL's user or password is written %25; or use the username and password keys")
	}
	_, err := parseLine(username + password)
	return login{username, Secret(password)}, err
}

// checkBeside holds e against the endpoints before it, with which it forms a Valkey Cluster.
func (e Endpoint) checkBeside(earlier []Endpoint) error {
	switch {
	case len(earlier) == 0:
		return nil
	case e.TLS != earlier[0].TLS:
		return errMixedTLS
	case e.DB != 0 || earlier[0].DB != 0:
		return errors.New("several endpoints mean Valkey Cluster, which is used with database 0 only")
	case slices.Contains(earlier, e):
		return errSameServer
	}
	return nil
}

// checkBuffer holds the keys under storage.write_buffer against each other.
func (l *loader) checkBuffer() {
	w := &l.cfg.Storage.WriteBuffer
	keys := w.keys(new(login))
	backendAt, hasBackend := l.origins[bufferBackendKey]
	switch {
	case !w.Enabled() && hasBackend:
		l.fail(backendAt, "%s needs endpoints beside it, which is missing or empty", bufferBackendKey)
		return
	case !w.Enabled():
		defaults := Default().Storage.WriteBuffer
		l.refuseChanged(keys, defaults.keys(new(login)), bufferEndpointsKey)
		return
	case !hasBackend:
		l.fail(l.origins[bufferEndpointsKey], "%s needs backend: %s beside it", bufferEndpointsKey, bufferBackend)
	}
	takeFromURL(l, &w.Username, "username", l.cfg.bufferLogin.username)
	takeFromURL(l, &w.Password, "password", l.cfg.bufferLogin.password)
	l.cfg.bufferLogin = login{}
	l.checkClient(keys, bufferPrefix, w.Endpoints[0].TLS, "rediss://")
	if w.Password != "" && !w.Endpoints[0].TLS && !isLoopback(hostOf(w.Endpoints[0].Addr)) {
		l.notice("Valkey's password crosses the network unencrypted; use rediss://.")
	}
	if w.AckOnWaitTimeout && w.WaitReplicas == 0 {
		l.notice(idleAck)
	}
}

// takeFromURL settles a key that the endpoints may set too. As for any key, a variable beats the file.
func takeFromURL[T ~string](l *loader, field *T, name string, inURL T) {
	path, urlAt := bufferPrefix+name, l.origins[bufferEndpointsKey]
	switch keyAt := l.origins[path]; {
	case inURL == "" || inURL == *field:
	case *field == "" || urlAt.layer > keyAt.layer:
		*field, l.origins[path] = inURL, urlAt
	case urlAt.layer == keyAt.layer:
		l.fail(keyAt, "%s differs from the %s in the endpoints at %s; give it once", path, name, urlAt.place)
	}
}
