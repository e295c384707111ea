package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
)

const (
	dialTimeout  = 5 * time.Second
	loginTimeout = 20 * time.Second

	loginAdvice = "Log in with --user and " + passwordVariable + ", with " + tokenVariable + ", or with --tls-cert and --tls-key"
)

// kafkaLogin is how a command finds a Kafka listener, of Penstock or of any other broker, and logs in to it.
type kafkaLogin struct {
	login
	addr, file, mechanism string
	useTLS                bool
}

func (k *kafkaLogin) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&k.addr, string(config.KafkaPort), "", "`HOST:PORT` of a broker, or several with commas (default: "+config.Default().Kafka.ListenAddr+")")
	cmd.Flags().StringVar(&k.file, "config", "", "the broker's configuration `FILE`, to read that address from")
	cmd.Flags().BoolVar(&k.useTLS, "tls", false, "use TLS, and trust the system's authorities")
	k.login.addFlags(cmd)
	cmd.Flags().StringVar(&k.mechanism, "sasl-mechanism", "", "send the password by `NAME`: SCRAM-SHA-512 (default), SCRAM-SHA-256 or PLAIN")
}

// options are those of a client for addrs or, if that is empty, for the broker that the flags and variables name.
func (k *kafkaLogin) options(cmd *cobra.Command, addrs string) ([]kgo.Opt, error) {
	if err := k.readVariables(); err != nil {
		return nil, err
	}
	var seeds []string
	configured, local := false, true
	for addr := range strings.SplitSeq(cmp.Or(addrs, k.addr), ",") {
		sources := config.Sources{File: k.file, Environ: os.Environ()}
		if addr = strings.TrimSpace(addr); addr != "" {
			sources.Flags = map[string]string{string(config.KafkaPort): addr}
		} else if addrs != "" || cmd.Flags().Changed(string(config.KafkaPort)) {
			return nil, errors.New("a broker's address is empty") // an unset shell variable must not select the default
		}
		broker, err := config.Reach(sources, config.KafkaPort)
		if err != nil {
			return nil, err
		}
		seeds, configured, local = append(seeds, broker.Addr), broker.TLS, local && guard.IsLoopbackHost([]byte(broker.Addr))
	}
	declined := cmd.Flags().Changed("tls") && !k.useTLS
	secured, err := k.tlsConfig(k.useTLS || configured && !declined)
	if err != nil {
		return nil, err
	}
	mechanisms, exposed, err := k.mechanisms()
	switch {
	case err != nil:
		return nil, err
	case secured != nil && declined:
		return nil, errors.New("the other --tls flags do not go with --tls=false")
	case secured == nil && exposed && !local && !declined:
		return nil, errors.New("the login would cross the network as plain text; give --tls, or --tls=false if you mean that")
	}
	options := []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.ClientID("penstock"), kgo.DialTimeout(dialTimeout), kgo.SASL(mechanisms...), kgo.DisableClientMetrics()}
	if secured != nil {
		options = append(options, kgo.DialTLSConfig(secured))
	}
	return options, nil
}

// mechanisms returns those to offer, best first, and whether they send the secret itself.
func (k *kafkaLogin) mechanisms() (offered []sasl.Mechanism, exposed bool, err error) {
	switch {
	case k.user == "" && k.mechanism != "":
		return nil, false, errors.New("--sasl-mechanism needs --user and " + passwordVariable)
	case k.token != "":
		return []sasl.Mechanism{oauth.Auth{Token: k.token}.AsMechanism()}, true, nil
	case k.user == "":
		return nil, false, nil
	}
	hashed := scram.Auth{User: k.user, Pass: k.password}
	switch config.Login(strings.ToUpper(k.mechanism)) {
	case "":
		return []sasl.Mechanism{hashed.AsSha512Mechanism(), hashed.AsSha256Mechanism()}, false, nil
	case config.LoginScram512:
		return []sasl.Mechanism{hashed.AsSha512Mechanism()}, false, nil
	case config.LoginScram256:
		return []sasl.Mechanism{hashed.AsSha256Mechanism()}, false, nil
	case config.LoginPlain:
		return []sasl.Mechanism{plain.Auth{User: k.user, Pass: k.password}.AsMechanism()}, true, nil
	}
	return nil, false, fmt.Errorf("--sasl-mechanism is %q; it takes SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN", k.mechanism)
}

// dialKafka returns a client that has reached a broker and logged in. Left alone, a client would keep trying.
func dialKafka(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		seeds, _ := client.OptValue(kgo.SeedBrokers).([]string)
		client.Close()
		return nil, advised{fmt.Errorf("cannot use the broker at %s: %w", strings.Join(seeds, ", "), err), dialAdvice(err)}
	}
	return client, nil
}

func dialAdvice(err error) string {
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		hungUp    *kgo.ErrFirstReadEOF
		network   *net.OpError
	)
	switch {
	case errors.As(err, &untrusted):
		return "Give --tls-ca the authority that signed the broker's certificate, and use a host name that the certificate has"
	case errors.As(err, &notTLS):
		return "That listener does not use TLS: leave out the --tls flags"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "Check the name and the secret. A user who has only a SCRAM-SHA-256 password needs --sasl-mechanism"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "That listener does not take this login: try another --sasl-mechanism, or none of --user, " + passwordVariable + " and " + tokenVariable
	case errors.As(err, &network) && network.Op == "remote error":
		return "The broker refused the TLS connection: check --tls-cert and --tls-key"
	case errors.As(err, &hungUp), errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return "If that listener uses TLS, give --tls or --tls-ca; if not, leave them out. It may also need a login.\n" + loginAdvice
	}
	return "Start the broker, or say where its Kafka listener is with --" + string(config.KafkaPort) + " or --config"
}
