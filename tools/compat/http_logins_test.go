package compat

import (
	"context"
	"os/exec"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestPythonClientsLogInToTheRegistryAndTheCatalog(t *testing.T) {
	if *againstKafka {
		t.Skip("Kafka has no registry and no tables")
	}
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const password = "correct horse&"
	installed, err := pythonWith("python/requirements.txt", "python/requirements-engines.txt", "python/requirements-schemas.txt")
	check(err)
	ca, err := servers.WriteCertificates(t.TempDir())
	check(err)
	server, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Security: servers.Security{TLS: &ca, RootPassword: password}})
	check(err)
	defer func() { check(server.Stop()) }()
	trust, err := ca.ClientConfig()
	check(err)
	ctx, cancel := context.WithTimeout(t.Context(), scenarioTimeout)
	defer cancel()

	client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: servers.Superuser, Pass: password}.AsSha256Mechanism()))
	check(err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, 1, 1, map[string]*string{
		"bufstream.archive.kind": new("ICEBERG"), "bufstream.archive.iceberg.catalog": new("local"), "bufstream.archive.iceberg.table": new("shop.orders"),
	}, "orders")
	check(err)
	check(client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("1")}).FirstErr())
	_, err = admin.NewClient(server.AdminAddr, admin.Access{TLS: trust, User: servers.Superuser, Password: password}).FlushArchive(ctx, "orders")
	check(err)

	cmd := exec.CommandContext(ctx, installed.program, "python/http_logins.py", server.HTTPAddr, server.AdminAddr, ca.CAFile, servers.Superuser, password)
	// The variables would outrank the authority that the script names.
	cmd.Env = append(append(cmd.Environ(), installed.env...), "REQUESTS_CA_BUNDLE=", "CURL_CA_BUNDLE=")
	_, err = output(cmd)
	check(err)
}
