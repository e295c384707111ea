package config

import "net"

// Port is one of a broker's listeners. Its value is the flag that gives its address.
type Port string

// The listeners that commands call.
const (
	KafkaPort Port = "kafka-addr"
	HTTPPort  Port = "http-addr"
	AdminPort Port = "admin-addr"
)

// Contact is how a client reaches a listener.
type Contact struct {
	Addr string
	TLS  bool
}

// Reach returns how a client on this machine finds a listener of a broker started from sources. The variables that
// the file's other keys read need not be set, so an operator's shell needs none of the broker's secrets.
func Reach(sources Sources, port Port) (Contact, error) {
	prefix := map[Port]string{KafkaPort: kafkaPrefix, HTTPPort: "", AdminPort: "admin."}[port]
	key := prefix + "listen_addr"
	l := read(sources, key, prefix+"tls.cert_file")
	if err := l.err(); err != nil {
		return Contact{}, err
	}
	listener := map[Port]Contact{
		KafkaPort: {l.cfg.Kafka.ListenAddr, l.cfg.Kafka.TLS.Enabled()},
		HTTPPort:  {l.cfg.HTTPAddr, l.cfg.HTTPTLS.Enabled()},
		AdminPort: {l.cfg.Admin.ListenAddr, l.cfg.Admin.TLS.Enabled()},
	}[port]
	if listener.Addr == "" {
		l.fail(l.origins[key], "%s is empty, which turns that listener off", key)
		return Contact{}, l.err()
	}
	host, number, err := splitAddr(listener.Addr, 1)
	if err != nil {
		l.fail(l.origins[key], "%s has port 0; give --%s the address in the broker's log", key, port)
		return Contact{}, l.err()
	}
	if isWildcard(host) {
		host = "127.0.0.1"
	}
	listener.Addr = net.JoinHostPort(host, number)
	return listener, nil
}
