package gateway

import (
	"bytes"
	"net/netip"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"
)

// checkOrigin keeps a web page from using the gateway through a visitor's browser. Browsers say where a request comes
// from, and pages cannot forge that. But a page whose own name has been rebound to 127.0.0.1 is of the same origin, so a
// loopback listener also insists on a loopback name.
func (s *Server) checkOrigin(h *fasthttp.RequestHeader) error {
	host := h.Host()
	if s.loopback && string(host) != s.addr && !isLoopbackHost(host) {
		return forbidden.because("a listener on loopback answers only to localhost or a loopback address, not to the Host %q", host)
	}
	site, origin := h.Peek("Sec-Fetch-Site"), h.Peek(fasthttp.HeaderOrigin)
	_, originHost, _ := bytes.Cut(origin, []byte("://"))
	foreignSite := len(site) > 0 && string(site) != "same-origin" && string(site) != "none"
	foreignOrigin := len(origin) > 0 && (len(originHost) == 0 || !bytes.EqualFold(originHost, host))
	if foreignSite || foreignOrigin {
		return forbidden.because("a web page of another origin may not use the gateway")
	}
	return nil
}

// isLoopbackHost also passes a missing Host, which no browser omits.
func isLoopbackHost(host []byte) bool {
	if name, _, _ := bytes.Cut(host, []byte(":")); len(host) == 0 || bytes.EqualFold(name, []byte("localhost")) {
		return true
	}
	name := (&url.URL{Host: string(host)}).Hostname()
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.IsLoopback()
	}
	return strings.HasSuffix(name, ".localhost")
}
