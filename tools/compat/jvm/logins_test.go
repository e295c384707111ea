package jvm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/tools/compat/secured"
)

func TestJavaClientLogsIn(t *testing.T) {
	t.Parallel()
	const success = "consumed what was produced"
	var args, want []string
	try := func(b *secured.Broker, login secured.Login, topic, renewals, outcome string) {
		_, err := kadm.NewClient(b.Root.Client(t)).CreateTopic(step(t), 1, 1, nil, topic)
		check(t, err)
		args, want = append(args, topic, propertiesFile(t, login), renewals), append(want, topic+": "+outcome)
	}

	b := secured.Start(t, 0)
	for _, login := range b.Logins {
		switch {
		case !login.Refused:
			try(b, login, login.Name(), "0", success)
		case login.Mechanism == "":
			try(b, login, login.Name(), "0", "SslAuthenticationException")
		default:
			try(b, login, login.Name(), "0", "SaslAuthenticationException")
		}
	}
	brief := secured.Start(t, 2*time.Second)
	try(brief, brief.Root, "renewed", "3", success)

	printed, err := runJava(t, compile(t, "Logins"), "Logins", args...)
	check(t, err)
	check(t, matchLines(printed, strings.Join(want, "\n")))
}

// propertiesFile configures Kafka's clients and tools for a login.
func propertiesFile(t *testing.T, login secured.Login) string {
	t.Helper()
	const security = "org.apache.kafka.common.security."
	lines := []string{"bootstrap.servers=" + login.Addr, "ssl.truststore.type=PEM", "ssl.truststore.location=" + login.CAFile}
	sasl := func(module, options string) {
		lines = append(lines, "security.protocol=SASL_SSL", "sasl.mechanism="+login.Mechanism,
			fmt.Sprintf("sasl.jaas.config=%s%s required %s;", security, module, options))
	}
	switch password := fmt.Sprintf("username=%q password=%q", login.User, login.Secret); login.Mechanism {
	case secured.Plain:
		sasl("plain.PlainLoginModule", password)
	case secured.Scram256, secured.Scram512:
		sasl("scram.ScramLoginModule", password)
	case secured.OAuth:
		sasl("oauthbearer.OAuthBearerLoginModule", "")
		lines = append(lines, "sasl.login.callback.handler.class="+security+"oauthbearer.OAuthBearerLoginCallbackHandler",
			"sasl.oauthbearer.token.endpoint.url=file://"+writeFile(t, login.Secret))
	default:
		keyStore := strings.Join(slices.Concat(readLines(t, login.KeyFile), readLines(t, login.CertFile)), "\n")
		lines = append(lines, "security.protocol=SSL", "ssl.keystore.type=PEM", "ssl.keystore.location="+writeFile(t, keyStore))
	}
	return writeFile(t, strings.Join(lines, "\n"))
}
