package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

const (
	kafkaPrefix  = "kafka."
	listenersKey = kafkaPrefix + "listeners"
)

// parseListenerName settles the letter case, since brokers match their listeners by name.
var parseListenerName = inLowerCase(matching(`^[\w-]{1,64}$`, "1 to 64 ASCII letters, digits, _ and -"))

// keys returns the keys of an entry of kafka.listeners, bound to k's fields.
func (k *Listener) keys(prefix string) []key {
	return slices.Concat([]key{
		{path: prefix + "name", value: optionalValue(&k.Name, parseListenerName)},
		{path: prefix + "listen_addr", value: optionalValue(&k.ListenAddr, parseListenAddr)},
		{path: prefix + "advertised_addr", value: optionalValue(&k.AdvertisedAddr, parseAdvertisedAddr)},
	}, k.TLS.keys(prefix+"tls."), []key{
		{path: prefix + "logins", value: loginsValue(&k.Logins)},
	})
}

func loginsValue(field *[]Login) value {
	parse := oneOf(string(LoginPlain), string(LoginScram256), string(LoginScram512), string(LoginOAuth),
		string(LoginCertificate), string(LoginAnonymous))
	setList := func(names []string) error {
		*field = nil
		for i, text := range names {
			name, err := parse(text)
			if err == nil && slices.Contains(*field, Login(name)) {
				err = errors.New("is in the list already")
			}
			if err != nil {
				return inEntry(i, len(names), err)
			}
			*field = append(*field, Login(name))
		}
		return nil
	}
	return value{
		set:     func(text string) error { return setList(splitList(text)) },
		setList: setList,
		show:    unlessItShows("[]", func() string { return quotedList(*field) }),
	}
}

// listenerPrefix returns where the keys of an entry of KafkaListeners are.
func listenerPrefix(index int) string {
	if index == 0 {
		return kafkaPrefix
	}
	return itemPath(listenersKey, index-1) + "."
}

// socket is a listener of any protocol. Its keys are prefix+"listen_addr" and those under prefix+"tls".
type socket struct {
	prefix, addr string
	tls          TLSServer
}

func (s socket) key() string { return s.prefix + "listen_addr" }

// listeners returns those that the process opens for clients, the two that speak HTTP first.
func (l *loader) listeners() []socket {
	sockets := l.httpListeners()
	for i, k := range l.cfg.listenersAsWritten() {
		if l.cfg.Bus.Type == BusLocal && k.ListenAddr != "" {
			sockets = append(sockets, socket{listenerPrefix(i), k.ListenAddr, k.TLS})
		}
	}
	return sockets
}

func (l *loader) httpListeners() []socket {
	admin := socket{"admin.", l.cfg.Admin.ListenAddr, l.cfg.Admin.TLS}
	if l.cfg.HTTPAddr == "" {
		return []socket{admin}
	}
	return []socket{{"", l.cfg.HTTPAddr, l.cfg.HTTPTLS}, admin}
}

// checkListeners is for what all listeners have in common.
func (l *loader) checkListeners() {
	cfg, sockets := l.cfg, l.listeners()
	var open []string
	for _, s := range sockets {
		l.checkTLSServer(s.tls, s.prefix+"tls.")
		if !cfg.Auth.Enabled && s.tls.ClientCAFile == "" && !isLoopback(hostOf(s.addr)) {
			open = append(open, s.key())
		}
	}
	if len(open) > 0 {
		l.notice(openTo(strings.Join(open, " or ")))
	}
	for _, s := range l.httpListeners() {
		if cfg.Auth.Enabled && !isPrivate(s.addr, s.tls) {
			l.notice(fmt.Sprintf("Passwords and tokens sent to %s cross the network unencrypted; set %stls.", s.key(), s.prefix))
		}
	}
	if cfg.HTTPAddr == "" && cfg.HTTPTLS != (TLSServer{}) {
		l.notice("tls has nothing to do, since " + httpKey + " is empty. The Kafka listener's is kafka.tls.")
	}
	if cfg.Bus.Type == BusLocal && cfg.Cluster.Enabled() {
		sockets = append(sockets, socket{prefix: clusterPrefix, addr: cfg.PeerListenAddr()})
	}
	l.checkPorts(sockets)
}

func openTo(keys string) string {
	return authEnabledKey + " is false, so anyone who can reach " + keys + " has every right there."
}

func (l *loader) checkPorts(sockets []socket) {
	for i, s := range sockets {
		first := slices.IndexFunc(sockets[:i], func(other socket) bool { return clash(s.addr, other.addr) })
		if first < 0 {
			continue
		}
		blamed, other := s.key(), sockets[first].key()
		if !l.isSet(blamed) {
			blamed, other = other, blamed
		}
		l.fail(l.origins[blamed], "%s has the same port as %s; each listener needs its own", blamed, other)
	}
}

// clash reports whether two addresses surely cannot both be bound.
func clash(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a) // both have been checked
	hostB, portB, _ := net.SplitHostPort(b)
	return portA == portB && portA != "0" && (isWildcard(hostA) || isWildcard(hostB) || canonicalHost(hostA) == canonicalHost(hostB))
}

func canonicalHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	if host = strings.ToLower(host); host == "localhost" {
		return "127.0.0.1"
	}
	return host
}

func (l *loader) checkKafkaListeners() {
	listeners := l.cfg.listenersAsWritten()
	for i, k := range listeners {
		l.checkLogins(k, listenerPrefix(i))
		if i > 0 {
			l.checkFurtherListener(k, listeners[:i])
		}
	}
}

func (l *loader) checkFurtherListener(k Listener, earlier []Listener) {
	item := itemPath(listenersKey, len(earlier)-1)
	sameName := slices.IndexFunc(earlier, func(other Listener) bool { return other.Name == k.Name })
	switch at := l.origins[item+".name"]; {
	case k.Name == "":
		l.fail(l.origins[item], "%s needs a name", item)
	case sameName == 0:
		l.fail(at, "%s.name: %s is the listener of %s; choose another name", item, DefaultListener, kafkaListenKey)
	case sameName > 0:
		l.fail(at, "%s.name: the listener at %s has this name already", item, l.origins[itemPath(listenersKey, sameName-1)].place)
	}
	sameAddr := slices.IndexFunc(earlier, func(other Listener) bool { return strings.EqualFold(other.AdvertisedAddr, k.AdvertisedAddr) })
	switch {
	case k.ListenAddr == "":
		l.fail(l.origins[item], "%s needs listen_addr", item)
	case k.AdvertisedAddr != "" && sameAddr >= 0:
		l.fail(l.origins[item+".advertised_addr"], "%s.advertised_addr is the same as %sadvertised_addr, "+
			"so the clients of one listener would be sent to the other", item, listenerPrefix(sameAddr))
	case k.AdvertisedAddr == "" && l.cfg.Cluster.Enabled() && isWildcard(hostOf(k.ListenAddr)):
		l.fail(l.origins[item+".listen_addr"], "%s.listen_addr names every interface, so a cluster needs advertised_addr beside it: "+
			"other brokers must tell clients where this one is", item)
	}
}

// checkLogins looks at the logins that were asked for. The default ones are always possible, and safe.
func (l *loader) checkLogins(k Listener, prefix string) {
	path, auth := prefix+"logins", l.cfg.Auth
	if len(k.Logins) > 0 && !auth.Enabled {
		l.needsAuth(path, l.origins[path])
		return
	}
	for _, login := range k.Logins {
		switch {
		case login == LoginCertificate && k.TLS.ClientCAFile == "":
			l.fail(l.origins[path], "%s has %s, which needs %stls.client_ca_file", path, login, prefix)
		case login == LoginOAuth && !auth.OAuth.Enabled():
			l.fail(l.origins[path], "%s has %s, which needs %s", path, login, jwksKey)
		case (login == LoginPlain || login == LoginOAuth) && !isPrivate(k.ListenAddr, k.TLS):
			l.notice(fmt.Sprintf("%s has %s, whose secrets cross the network unencrypted; set %stls.", path, login, prefix))
		}
	}
}
