// Package guardtest serves routes to tests that are not about logins. Only tests may import it.
package guardtest

import (
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
)

// Handler serves apis to everyone, under any Host.
func Handler(t testing.TB, apis ...guard.API) http.Handler {
	t.Helper()
	gate, err := guard.NewGate(nil, config.TLSServer{}, &net.TCPAddr{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return guard.NewTable(gate, apis...)
}
