package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
)

// reachHTTP finds one of the HTTP listeners. It uses TLS if the address, a flag or the broker's configuration says so.
func (l *login) reachHTTP(sources config.Sources, port config.Port) (addr string, secured *tls.Config, err error) {
	scheme, addr, found := strings.Cut(sources.Flags[string(port)], "://")
	switch {
	case !found:
		scheme = ""
	case scheme == "http" || scheme == "https":
		sources.Flags[string(port)] = strings.TrimSuffix(addr, "/")
	default:
		return "", nil, fmt.Errorf("--%s takes HOST:PORT, after http:// or https:// if you like", port)
	}
	listener, err := config.Reach(sources, port)
	if err = cmp.Or(err, l.readVariables()); err != nil {
		return "", nil, err
	}
	secured, err = l.tlsConfig(scheme == "https" || scheme == "" && listener.TLS)
	switch {
	case err != nil:
		return "", nil, err
	case secured != nil && scheme == "http":
		return "", nil, errors.New("the --tls flags do not go with an http:// address")
	case secured == nil && scheme == "" && l.hasSecret() && !guard.IsLoopbackHost([]byte(listener.Addr)):
		return "", nil, fmt.Errorf("the login would cross the network as plain text; give --%s as https://%s, or as http://%[2]s if you mean that",
			port, listener.Addr)
	}
	return listener.Addr, secured, nil
}
