package gateway

import (
	"fmt"
	"testing"

	"github.com/penstock-io/penstock/core/auth"
)

func TestPagesOfOtherOriginsAreRefused(t *testing.T) {
	r := newRig(t, nil)
	for headers, status := range map[string]int{
		"Host: localhost:8080": 200,
		"Host: [::1]:8080":     200,
		"Host: 127.0.0.1:1\r\nOrigin: http://127.0.0.1:1\r\nSec-Fetch-Site: same-origin": 200,

		"Host: 127.0.0.1:1\r\nOrigin: http://127.0.0.1:2":                                  403,
		"Host: localhost\r\nOrigin: https://page.example":                                  403,
		"Host: localhost\r\nOrigin: null":                                                  403,
		"Host: localhost\r\nSec-Fetch-Site: cross-site":                                    403,
		"Host: localhost\r\nSec-Fetch-Site: same-site":                                     403,
		"Host: localhost.page.example":                                                     403,
		"Host: page.example\r\nOrigin: http://page.example\r\nSec-Fetch-Site: same-origin": 403,
	} {
		for _, path := range []string{"/v1/publish/plain", "/subjects/s/versions"} {
			t.Log(path, headers)
			r.send(fmt.Sprintf("POST %s HTTP/1.1\r\n%s\r\nContent-Length: 1\r\n\r\nv", path, headers)).expect(status)
		}
	}
	r.send("GET /healthz HTTP/1.1\r\nHost: prober.example\r\n\r\n").expect(200)
	r.send("PUT /config/a%2Fb HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\nv").expect(200, "PUT /config/a%2Fb v")
}

func TestOffLoopbackNeedsAuthToServeMoreThanNames(t *testing.T) {
	for _, c := range []struct {
		authority          *auth.Authority
		registry, anyTopic int
	}{{nil, 403, 404}, {withRoot(t), 200, 200}} {
		r := newRig(t, nil, func(o *Options) { o.Addr, o.Authority, o.AnyTopic = "0.0.0.0", c.authority, true })
		for path, want := range map[string]int{"/v1/publish/plain": 200, "/metrics": 200, "/subjects": c.registry, "/v1/publish/other": c.anyTopic} {
			r.send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: gateway.example\r\nContent-Length: 1\r\n%s\r\n\r\nv", path, asRoot)).expect(want)
		}
	}
}
