package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/bustest"
	"github.com/penstock-io/penstock/tools/servers"
)

const secureListener = `listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
listener.name.secure.ssl.client.auth=required
listener.name.secure.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="right";
listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.keystore.type=PEM
ssl.truststore.type=PEM
ssl.keystore.location=%s
ssl.truststore.location=%s
`

// addSecureListener restarts Kafka with a listener that needs a certificate and a login, and returns its address.
func addSecureListener(t *testing.T, files servers.Certificates) string {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		must(t, err)
		return string(text)
	}
	admin := kadm.NewClient(bustest.Connect(t, broker.Addr))
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "ann", Mechanism: mechanism, Iterations: 4096, Password: "right"}})
		must(t, errors.Join(err, altered.Error()))
	}
	addr, err := servers.ReserveAddr()
	must(t, err)
	keystore, path := filepath.Join(broker.Dir, "keystore.pem"), filepath.Join(broker.Dir, "server.properties")
	must(t, os.WriteFile(keystore, []byte(read(files.KeyFile)+read(files.CertFile)), 0o600))
	properties := strings.ReplaceAll(read(path), "listeners=", "listeners=SECURE://"+addr+",") + fmt.Sprintf(secureListener, keystore, files.CAFile)
	must(t, os.WriteFile(path, []byte(properties), 0o600))
	must(t, broker.Restart(t.Context()))
	return addr
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	files, err := servers.WriteCertificates(broker.Dir)
	must(t, err)
	addr := addSecureListener(t, files)
	login := func(mechanism string, password config.Secret) bus.Publisher {
		_, p := newPublisher(t, open(t, func(c *config.Tuning) {
			c.BootstrapServers, c.Extra.SecurityProtocol = []string{addr}, "sasl_ssl"
			c.Extra.SASLMechanism, c.Extra.SASLUsername, c.Extra.SASLPassword = mechanism, "ann", password
			c.Extra.TLS = config.TLSClient{CAFile: files.CAFile, CertFile: files.CertFile, KeyFile: files.KeyFile}
		}), nil)
		return p
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		bustest.MustPublish(t, login(mechanism, "right"), bustest.Message("k", "v"))
	}
	p := login("SCRAM-SHA-512", "wrong")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, errs := bustest.Publish(ctx, p, bustest.Message("k", "v"))
	bustest.ExpectErrors(t, errs, bus.ErrDenied)
}
