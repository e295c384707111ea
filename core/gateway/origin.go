package gateway

import (
	"bytes"

	"github.com/valyala/fasthttp"
)

// checkOrigin keeps a web page from using the gateway through a visitor's browser. Browsers say where a request comes
// from, and pages cannot forge that.
func checkOrigin(h *fasthttp.RequestHeader) error {
	site, origin := h.Peek("Sec-Fetch-Site"), h.Peek(fasthttp.HeaderOrigin)
	_, originHost, _ := bytes.Cut(origin, []byte("://"))
	foreignSite := len(site) > 0 && string(site) != "same-origin" && string(site) != "none"
	foreignOrigin := len(origin) > 0 && (len(originHost) == 0 || !bytes.EqualFold(originHost, h.Host()))
	if foreignSite || foreignOrigin {
		return forbidden.because("a web page of another origin may not use the gateway")
	}
	return nil
}
