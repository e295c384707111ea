package config

import "slices"

// Login is a way for a Kafka client to say who it is. The SASL mechanisms are spelled as they are on the wire.
type Login string

// The logins.
const (
	LoginPlain       Login = "PLAIN"
	LoginScram256    Login = "SCRAM-SHA-256"
	LoginScram512    Login = "SCRAM-SHA-512"
	LoginOAuth       Login = "OAUTHBEARER"
	LoginCertificate Login = "CERTIFICATE" // the subject of the client's certificate
	LoginAnonymous   Login = "ANONYMOUS"   // User:ANONYMOUS, to whom ACLs apply
)

// DefaultListener names the listener whose keys are directly under kafka.
const DefaultListener = "default"

// Listener is one address for Kafka clients. A client is told where the other brokers' listeners of the same name are.
type Listener struct {
	Name           string
	ListenAddr     string
	AdvertisedAddr string // empty: the address that the client reached
	TLS            TLSServer
	Logins         []Login
}

// KafkaListeners returns every Kafka listener, the default one first, with the logins in force: none if auth is off.
func (c *Config) KafkaListeners() []Listener {
	listeners := c.listenersAsWritten()
	for i := range listeners {
		listeners[i].Logins = c.Auth.loginsOn(listeners[i])
	}
	return listeners
}

func (c *Config) listenersAsWritten() []Listener {
	k := c.Kafka
	first := Listener{Name: DefaultListener, ListenAddr: k.ListenAddr, AdvertisedAddr: k.AdvertisedAddr, TLS: k.TLS, Logins: k.Logins}
	return append([]Listener{first}, k.Listeners...)
}

// loginsOn returns what a listener offers. PLAIN and OAUTHBEARER send the secret itself, so they are offered unasked
// only where nobody can listen in.
func (a Auth) loginsOn(l Listener) []Login {
	if !a.Enabled {
		return nil
	}
	if len(l.Logins) > 0 {
		return slices.Clone(l.Logins)
	}
	logins := []Login{LoginScram256, LoginScram512}
	if isPrivate(l.ListenAddr, l.TLS) {
		logins = append(logins, LoginPlain)
		if a.OAuth.Enabled() {
			logins = append(logins, LoginOAuth)
		}
	}
	if l.TLS.ClientCAFile != "" {
		logins = append(logins, LoginCertificate)
	}
	return logins
}

// isPrivate reports whether what is sent to a listener is hidden from the network.
func isPrivate(listenAddr string, t TLSServer) bool {
	return t.Enabled() || isLoopback(hostOf(listenAddr))
}
