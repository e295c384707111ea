package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"

	"github.com/penstock-io/penstock/tools/servers"
)

const secret = "hush-7f3a9c"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// examine runs the command in dir, which is also its place for temporary files.
func examine(t *testing.T, dir, config string, flags ...string) (report Report) {
	t.Helper()
	binary, err := servers.PenstockBinary(t.Context())
	check(t, err)
	file := filepath.Join(t.TempDir(), "penstock.yaml")
	check(t, os.WriteFile(file, []byte(config+"\n"), 0o600))
	args := []string{"doctor", "--json", "--timeout=1m", "--config", file, "--kafka-addr=0", "--http-addr=0", "--admin-addr=0"}
	cmd := exec.CommandContext(t.Context(), binary, append(args, flags...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, &stderr
	output, _ := cmd.Output()
	if err := json.Unmarshal(output, &report); err != nil || cmd.ProcessState.ExitCode() != min(report.Problems, 1) {
		t.Fatalf("status %d, %v:\n%s%s", cmd.ProcessState.ExitCode(), err, output, &stderr)
	}
	if strings.Contains(string(output)+stderr.String(), secret) {
		t.Errorf("a secret is in\n%s%s", output, &stderr)
	}
	return report
}

func (r Report) has(check string, level Level, text string) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Check == check && f.Level == level && strings.Contains(f.Subject+": "+f.Found+f.Remedy, text)
	})
}

func (r Report) expect(t *testing.T, check string, level Level, text string) {
	t.Helper()
	if !r.has(check, level, text) {
		t.Errorf("no %s for %s with %q in\n%s", level, check, text, r)
	}
}

// examineValkey tries again while Valkey is too slow for its client, whose timeouts are fixed.
func examineValkey(t *testing.T, dir, config string) (report Report) {
	for range 10 {
		if report = examine(t, dir, config); !report.has("valkey", Problem, "timeout") && !report.has("valkey", Problem, "deadline") {
			break
		}
	}
	return report
}

// tree describes all that is below dir. A directory's time shows even a name that came and went.
func tree(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			found[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return found
}

func TestItChangesNothing(t *testing.T) {
	etcd, buffer, dir := servers.Etcd(t), servers.Valkey(t, servers.ValkeyOptions{Password: secret}), t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "drive"), 0o700))
	config := fmt.Sprintf(`
storage:
  mode: shared_fs
  durable.root: store
  local_wal_root: [drive, not/there/yet]
  write_buffer: {backend: valkey, endpoints: [%q], password: %s, wait_replicas: 1}
cluster.etcd_endpoints: ["http://%s"]`, "redis://"+buffer.Primary().Addr, secret, etcd.Addr)

	before := tree(t, dir)
	for range 2 { // the second would find a cluster that the first had founded
		report := examineValkey(t, dir, config)
		report.expect(t, "permissions", OK, "not/there/yet: it does not exist yet")
		report.expect(t, "store", OK, "no cluster uses it yet")
		report.expect(t, "etcd", OK, "has no cluster")
		report.expect(t, "valkey", Problem, "0 replicas and the eviction policy noeviction")
	}
	if after := tree(t, dir); !maps.Equal(before, after) {
		t.Errorf("before: %v\nafter: %v", before, after)
	}
	if keys, err := buffer.Text(t.Context(), buffer.Primary(), "INFO", "keyspace"); err != nil || strings.Contains(keys, "keys=") {
		t.Errorf("Valkey has %q, %v", keys, err)
	}
	_, err := buffer.Do(t.Context(), buffer.Primary(), "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	check(t, err)
	examineValkey(t, dir, config).expect(t, "valkey", Problem, "set it to noeviction")
}

func TestBesideABroker(t *testing.T) {
	config := fmt.Sprintf("storage: {mode: shared_fs, durable.root: %q}\n", t.TempDir())
	p, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 1, Config: config})
	check(t, err)
	t.Cleanup(func() { _ = p.Kill() }) // it may have been stopped
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer squatter.Close()

	report := examine(t, p.Dir, config, "--data-dir", p.DataDir, "--kafka-addr", p.Addr, "--http-addr", squatter.Addr().String())
	report.expect(t, "port", OK, fmt.Sprint("held by this broker, process ", p.PID()))
	report.expect(t, "port", Problem, fmt.Sprint("process ", os.Getpid()))
	examine(t, t.TempDir(), "", "--kafka-addr", p.Addr).expect(t, "port", Advice, "other directories")
	gateway := fmt.Sprintf("bus: {type: kafka, bootstrap_servers: %q}\ntopics: {orders: {}}", p.Addr)
	examine(t, t.TempDir(), gateway).expect(t, "bus", Problem, "topic orders: UNKNOWN_TOPIC")

	check(t, p.Stop())
	before := tree(t, p.Dir)
	examine(t, p.Dir, config, "--data-dir", p.DataDir).expect(t, "permissions", OK, "wal: its owner")
	if after := tree(t, p.Dir); !maps.Equal(before, after) {
		t.Errorf("before: %v\nafter: %v", before, after)
	}
}

func TestServicesThatWork(t *testing.T) {
	buffer := servers.Valkey(t, servers.ValkeyOptions{Replicas: 1})
	other, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 1})
	check(t, err)
	t.Cleanup(func() { check(t, other.Kill()) })
	config := "storage:\n" + servers.MinIO(t).YAML() + fmt.Sprintf(`
storage.write_buffer: {backend: valkey, endpoints: [%q], wait_replicas: 1}
iceberg.catalogs: [{name: lake, rest.url: "http://%s/iceberg"}]`, buffer.Endpoints()[0], other.AdminAddr)
	report := examineValkey(t, t.TempDir(), config)
	report.expect(t, "store", OK, "no cluster uses it yet")
	report.expect(t, "valkey", OK, "1 replica")
	report.expect(t, "catalog", OK, "lake")

	emulator := pstest.NewServerWithAddress("127.0.0.1:0")
	defer emulator.Close()
	_, err = emulator.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: "projects/shop/topics/orders"})
	check(t, err)
	report = examine(t, t.TempDir(), fmt.Sprintf("bus: {type: pubsub, project_id: shop, endpoint: %q}\ntopics: {orders: {}, absent: {}}", emulator.Addr))
	report.expect(t, "bus", OK, "has the topic orders")
	report.expect(t, "bus", Problem, "absent")
}

func TestServicesThatEchoTheirLogins(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			fmt.Fprint(w, `{"keys":[]}`)
			return
		}
		http.Error(w, `{"message":"`+secret+`","error":{"message":"`+secret+`"}}`, http.StatusUnauthorized)
	}))
	defer server.Close()
	dir := t.TempDir()
	certificates, err := servers.WriteCertificates(dir)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	report := examine(t, dir, fmt.Sprintf(`
data_dir: file/data
auth: {enabled: true, superusers: [{name: root, password: %[2]s}], oauth: {jwks_url: %[1]s/keys, issuer: i, audience: a}}
bus: {schema_registry_url: %[1]s, schema_registry_username: me, schema_registry_password: %[2]s}
iceberg.catalogs: [{name: lake, rest: {url: %[1]s, token: %[2]s}}]
kafka.tls: {cert_file: %[3]s, key_file: %[4]s}
admin.tls: {cert_file: %[3]s, key_file: %[3]s}`, server.URL, secret, certificates.CertFile, certificates.KeyFile))
	report.expect(t, "jwks", Problem, "0 signing keys")
	report.expect(t, "schema_registry", Problem, "status 401")
	report.expect(t, "catalog", Problem, "lake")
	report.expect(t, "tls", OK, "kafka.tls.cert_file")
	report.expect(t, "tls", Problem, "holds no PEM private key")
	report.expect(t, "permissions", Problem, "not a directory")
}

func TestAProbeThatHangsIsAbandoned(t *testing.T) {
	hang := probe{about("store", "share"), func(context.Context, Finding) []Finding {
		<-t.Context().Done()
		return nil
	}}
	Report{Findings: runAll(t.Context(), []probe{hang}, time.Millisecond)}.expect(t, "store", Problem, "share: no answer within 1ms")
}
