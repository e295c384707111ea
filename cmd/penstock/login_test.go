package main

import (
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestAdminCommandsLogIn(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	quiet := slog.New(slog.DiscardHandler)
	ca, err := servers.WriteCertificates(t.TempDir())
	check(err)
	ops, err := ca.Issue(t.TempDir(), pkix.Name{CommonName: "ops"})
	check(err)
	authority, err := auth.New(config.Auth{Enabled: true, Superusers: []config.Superuser{{Name: "root", Password: "hunter2"}, {Name: "CN=ops"}}}, nil, quiet)
	check(err)
	defer authority.Close()
	listen := func(clientCAFile string) string {
		server, err := admin.Listen(admin.Options{
			Addr: "127.0.0.1:0", TLS: config.TLSServer{CertFile: ca.CertFile, KeyFile: ca.KeyFile, ClientCAFile: clientCAFile}, Authority: authority, Logger: quiet,
		}, admin.ClusterAPI(&woundedCluster{status: woundedStatus()}))
		check(err)
		t.Cleanup(func() { check(server.Close()) })
		return server.Addr()
	}
	addr, mutualAddr := listen(""), listen(ca.CAFile)
	file := fmt.Sprintf("admin: {listen_addr: %q, tls: {cert_file: %q, key_file: %q}}", addr, ca.CertFile, ca.KeyFile)
	words := strings.NewReplacer("MUTUAL", mutualAddr, "ADDR", addr, "ROOTS", ca.CAFile, "CERT", ops.CertFile, "KEY", ops.KeyFile)

	const served = `"cluster_id": "abc"`
	for _, test := range []struct{ env, args, want string }{
		{"PENSTOCK_PASSWORD=hunter2", "--admin-addr ADDR --tls-ca ROOTS --user root", served},
		{"PENSTOCK_USER=root PENSTOCK_PASSWORD=hunter2 SSL_CERT_FILE=ROOTS", "--admin-addr https://ADDR", served},
		{"PENSTOCK_USER=root PENSTOCK_PASSWORD=hunter2 SSL_CERT_FILE=ROOTS", "--config penstock.yaml", served},
		{"", "--admin-addr MUTUAL --tls-ca ROOTS --tls-cert CERT --tls-key KEY", served},

		{"", "--admin-addr ADDR --tls-ca ROOTS", "a login is required\nLog in with --user"},
		{"", "--admin-addr MUTUAL --tls-ca ROOTS", "needs a client certificate"},
		{"PENSTOCK_PASSWORD=hunter22", "--admin-addr ADDR --tls-ca ROOTS --user root", "wrong user name or password"},
		{"PENSTOCK_TOKEN=hunter2", "--admin-addr ADDR --tls-ca ROOTS", "the login was refused"},
		{"", "--admin-addr https://ADDR", "no TLS connection to"},
		{"", "--admin-addr ADDR --user root", "must be in PENSTOCK_PASSWORD"},
		{"", "--admin-addr ADDR --tls-cert CERT", "go together"},
		{"", "--admin-addr http://ADDR --tls-ca ROOTS", "do not go with"},
	} {
		cmd := command(t, file, strings.Fields("cluster status --json "+words.Replace(test.args))...)
		cmd.Env = append(cmd.Env, strings.Fields(strings.ReplaceAll(test.env, "ROOTS", ca.CAFile))...)
		output, err := cmd.CombinedOutput()
		if (err == nil) != (test.want == served) || !strings.Contains(string(output), test.want) || strings.Contains(string(output), "hunter2") {
			t.Errorf("%v, %q; want %+v", err, output, test)
		}
	}
}

// Making a client dials nothing.
func TestALoginLeavesTheMachineAsPlainTextOnlyOnRequest(t *testing.T) {
	t.Setenv(tokenVariable, "secret")
	for addr, allowed := range map[string]bool{"broker.example:9644": false, "http://broker.example:9644": true, "https://broker.example:9644": true, "localhost:9644": true} {
		if _, err := newAdminClient(config.Sources{Flags: map[string]string{adminAddrFlag: addr}}, new(login)); (err == nil) != allowed {
			t.Errorf("%s: %v", addr, err)
		}
	}
}
