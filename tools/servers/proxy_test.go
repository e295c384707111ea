package servers

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestAProxyForwardsOnlyWhenAskedAndKeepsTheHost(t *testing.T) {
	var (
		forwarded atomic.Int32
		host      atomic.Pointer[string]
	)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		forwarded.Add(1)
		host.Store(&r.Host)
	}))
	defer server.Close()
	proxy, err := StartProxy(server.URL + "/account")
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()

	loseAnswer := func(_ *http.Request, forward func() int) Outcome { forward(); return Drop }
	for name, c := range map[string]struct {
		hook      Hook
		status    int // 0: no answer
		forwarded int32
	}{
		"deliver":     {nil, http.StatusOK, 1},
		"refuse":      {Always(Refuse), http.StatusServiceUnavailable, 0},
		"drop":        {Always(Drop), 0, 0},
		"lose answer": {loseAnswer, 0, 1},
	} {
		proxy.Intercept(c.hook)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, proxy.URL, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := expect(request, c.status); (err == nil) != (c.status != 0) {
			t.Errorf("%s: the error is %v", name, err)
		}
		if got := forwarded.Swap(0); got != c.forwarded || got > 0 && *host.Load() != request.Host {
			t.Errorf("%s: %d requests were forwarded, want %d for the host %s", name, got, c.forwarded, request.Host)
		}
	}
}
