package config_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func issue(t *testing.T, authority servers.Certificates, name string, changes ...func(*x509.Certificate)) servers.Certificates {
	t.Helper()
	files, err := authority.Issue(t.TempDir(), pkix.Name{CommonName: name}, changes...)
	must(t, err)
	return files
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func overwrite(t *testing.T, path, from string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(textOf(t, from)), 0o600))
}

// connect returns the client's view of a connection once the server is done with it, and the server's error.
func connect(t *testing.T, server, client *tls.Config) (tls.ConnectionState, error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer near.Close()
	far, err := listener.Accept()
	must(t, err)
	served := make(chan error)
	go func() {
		conn := tls.Server(far, server)
		err := conn.Handshake()
		_ = conn.Close()
		served <- err
	}()
	client.ServerName = "localhost"
	conn := tls.Client(near, client)
	_, _ = io.ReadAll(conn) // which also takes the session ticket
	return conn.ConnectionState(), <-served
}

func expectServer(t *testing.T, server *tls.Config, authority servers.Certificates, want string) {
	t.Helper()
	client, err := authority.ClientConfig()
	must(t, err)
	state, err := connect(t, server, client)
	must(t, err)
	if got := state.PeerCertificates[0].Subject.CommonName; got != want {
		t.Fatalf("the server is %s, want %s", got, want)
	}
}

func TestCertificateAndKeyAreRenewedOneAfterTheOther(t *testing.T) {
	authority := writeCertificates(t, t.TempDir())
	files, renewed := issue(t, authority, "old"), issue(t, authority, "new")
	var log bytes.Buffer
	server, err := config.TLSServer{CertFile: files.CertFile, KeyFile: files.KeyFile}.Load(tls.NoClientCert, slog.New(slog.NewTextHandler(&log, nil)))
	must(t, err)
	expect := func(name string, warnings, reloads int) {
		t.Helper()
		for range 2 {
			expectServer(t, server, authority, name)
		}
		if strings.Count(log.String(), "level=WARN") != warnings || strings.Count(log.String(), "level=INFO") != reloads {
			t.Fatalf("want %d warnings and %d reloads:\n%s", warnings, reloads, &log)
		}
	}
	expect("old", 0, 0)
	overwrite(t, files.CertFile, renewed.CertFile)
	expect("old", 1, 0)
	overwrite(t, files.KeyFile, renewed.KeyFile)
	expect("new", 1, 1)
	must(t, os.Remove(files.KeyFile))
	expect("new", 2, 1)
	overwrite(t, files.KeyFile, renewed.KeyFile)
	expect("new", 2, 2)
}

func TestSwappedLinkIsFollowed(t *testing.T) {
	authority, mount := writeCertificates(t, t.TempDir()), t.TempDir()
	data, next := filepath.Join(mount, "..data"), filepath.Join(mount, "..next")
	swapTo := func(name string) { // as Kubernetes updates a secret
		must(t, errors.Join(os.Symlink(filepath.Dir(issue(t, authority, name).CertFile), next), os.Rename(next, data)))
	}
	swapTo("old")
	files := config.TLSServer{CertFile: filepath.Join(data, "cert.pem"), KeyFile: filepath.Join(data, "key.pem")}
	server, err := files.Load(tls.NoClientCert, slog.New(slog.DiscardHandler))
	must(t, err)
	expectServer(t, server, authority, "old")
	swapTo("new")
	expectServer(t, server, authority, "new")
}

func TestClientOfARemovedAuthorityCannotResume(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		first, second := writeCertificates(t, t.TempDir()), writeCertificates(t, t.TempDir())
		own, trusted := issue(t, first, "broker"), fileWith(t, textOf(t, first.CAFile))
		files := config.TLSServer{CertFile: own.CertFile, KeyFile: own.KeyFile, ClientCAFile: trusted}
		server, err := files.Load(tls.RequireAndVerifyClientCert, slog.New(slog.DiscardHandler))
		must(t, err)
		clientOf := func(authority servers.Certificates) *tls.Config {
			identity := issue(t, authority, "alice")
			identity.CAFile = first.CAFile
			client, err := identity.MutualConfig()
			must(t, err)
			client.MaxVersion, client.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
			return client
		}
		old := clientOf(first)
		for _, resumes := range []bool{false, true} {
			if state, err := connect(t, server, old); err != nil || state.DidResume != resumes {
				t.Fatalf("resumed: %v, %v; want %v", state.DidResume, err, resumes)
			}
		}
		must(t, os.Remove(own.KeyFile)) // a broken certificate must not hold up the authorities
		overwrite(t, trusted, second.CAFile)
		if _, err := connect(t, server, old); err == nil {
			t.Error("the client of the removed authority was let in")
		}
		_, err = connect(t, server, clientOf(second))
		must(t, err)
	}
}

func TestPEMHoweverItIsSaved(t *testing.T) {
	authority, other := writeCertificates(t, t.TempDir()), writeCertificates(t, t.TempDir())
	own := issue(t, authority, "broker")
	client, err := own.MutualConfig()
	must(t, err)
	for name, save := range map[string]func(string) string{
		"CRLF and BOM":     func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no final newline": strings.TrimSpace,
		"with a preamble":  func(text string) string { return "Bag Attributes\n    friendlyName: broker\n" + text },
	} {
		both := fileWith(t, save(textOf(t, own.KeyFile))+save(textOf(t, own.CertFile)))
		bundle := fileWith(t, save(textOf(t, other.CAFile))+save(textOf(t, authority.CAFile)))
		files := config.TLSServer{CertFile: both, KeyFile: both, ClientCAFile: bundle}
		server, err := files.Load(tls.RequireAndVerifyClientCert, slog.New(slog.DiscardHandler))
		if err == nil {
			_, err = connect(t, server, client)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUnusableFilesAreNamedWithTheirLine(t *testing.T) {
	authority := writeCertificates(t, t.TempDir())
	good := issue(t, authority, "broker")
	cert, key := good.CertFile, good.KeyFile
	serverOnly := issue(t, authority, "broker", func(c *x509.Certificate) { c.ExtKeyUsage = c.ExtKeyUsage[:1] })
	expired := issue(t, authority, "broker", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	pkcs8 := fileWith(t, strings.ReplaceAll(textOf(t, key), "PRIVATE", "ENCRYPTED PRIVATE"))
	legacy := fileWith(t, strings.Replace(textOf(t, key), "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1))
	short := fileWith(t, textOf(t, cert)+textOf(t, cert)[:100])
	section := func(prefix, cert, key, more string) string {
		return fmt.Sprintf("%scert_file: %s\n%[1]skey_file: %[3]s\n%s", prefix, cert, key, more)
	}
	const cluster = "cluster.etcd_endpoints: http://localhost\nstorage: {mode: shared_fs, durable: {root: /mnt}}\n"
	for text, want := range map[string]string{
		section("tls.", "absent.pem", key, ""):                 ":1: tls.cert_file: open absent.pem: no such file",
		section("tls.", "/", key, ""):                          ":1: tls.cert_file: / is not a regular file",
		section("tls.", key, cert, ""):                         ":1: tls.cert_file: " + key + " holds no PEM certificate",
		section("tls.", short, key, ""):                        ":1: tls.cert_file: " + short + " is cut short",
		section("tls.", cert, key, "tls.client_ca_file: "+key): ":3: tls.client_ca_file: " + key + " holds no PEM certificate",
		section("admin.tls.", cert, cert, ""):                  ":2: admin.tls.key_file: " + cert + " holds no PEM private key",
		section("kafka.tls.", cert, pkcs8, ""):                 ":2: kafka.tls.key_file: " + pkcs8 + " is encrypted",
		section("kafka.tls.", cert, legacy, ""):                ":2: kafka.tls.key_file: " + legacy + " is encrypted",
		section("kafka.tls.", cert, authority.KeyFile, ""):     "does not go with the first certificate in " + cert,
		section("tls.", expired.CertFile, expired.KeyFile, ""): "The certificate of tls.cert_file is valid only from",
		section("cluster.peer_tls.", serverOnly.CertFile, serverOnly.KeyFile, cluster+"cluster.peer_tls.ca_file: "+cert): "serverAuth and clientAuth",

		"kafka.listeners:\n- {name: a, listen_addr: 1, tls: {cert_file: " + cert + ", key_file: k}}": ":2: kafka.listeners[0].tls.key_file: open k:",
	} {
		cfg, err := config.Load(config.Sources{File: fileWith(t, text), Certificates: true})
		if got := fmt.Sprint(err, cfg.Notices()); !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}
