package jvm

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/compat/secured"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestToolsAdministerUsersRulesAndQuotas(t *testing.T) {
	t.Parallel()
	b := secured.Start(t, 0)
	classpath, err := servers.KafkaClasspath(t.Context())
	check(t, err)
	configs := tool{t: t, classpath: classpath, mainClass: "org.apache.kafka.tools.ConfigCommand", addr: b.Addr}
	acls := tool{t: t, classpath: classpath, mainClass: "org.apache.kafka.tools.AclCommand", addr: b.Addr}
	asRoot := "--command-config " + propertiesFile(t, b.Root) + " "
	_, err = kadm.NewClient(b.Root.Client(t)).CreateTopic(step(t), 1, 1, nil, "orders")
	check(t, err)

	dave := b.Root
	dave.User, dave.Secret = "dave", "daves-secret"
	davesWrite := func(want error) {
		t.Helper()
		got := dave.Client(t, kgo.DefaultProduceTopic("orders"), kgo.DisableIdempotentWrite(), kgo.UnknownTopicRetries(0)).
			ProduceSync(step(t), kgo.StringRecord("one")).FirstErr()
		if !errors.Is(got, want) {
			t.Errorf("dave's write ended with %v, want %v", got, want)
		}
	}

	user := asRoot + "--entity-type users --entity-name dave "
	configs.prints(user+"--alter --add-config SCRAM-SHA-512=[iterations=8192,password=daves-secret]", "Completed updating config for user dave.")
	configs.prints(user+"--alter --add-config producer_byte_rate=1048576,request_percentage=50", "Completed updating config for user dave.")
	configs.prints(user+"--describe", `
		Quota configs for user-principal 'dave' are *=* *=*
		SCRAM credential configs for user-principal 'dave' are SCRAM-SHA-512=iterations=8192`)
	quotas, err := kadm.NewClient(b.Root.Client(t)).DescribeClientQuotas(step(t), false, nil)
	check(t, err)
	check(t, same("the quotas", quotas[0].Values, []kadm.ClientQuotaValue{{Key: "producer_byte_rate", Value: 1048576}, {Key: "request_percentage", Value: 50}}))
	davesWrite(kerr.TopicAuthorizationFailed)

	const rule = "--allow-principal User:dave --operation Write --topic orders"
	acls.mentions(asRoot+"--add "+rule, "Adding ACLs for resource")
	acls.prints(asRoot+"--list --topic orders", "Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=orders, patternType=LITERAL)`:\n"+
		"(principal=User:dave, host=*, operation=WRITE, permissionType=ALLOW)")
	davesWrite(nil)
	acls.refuses("--command-config "+propertiesFile(t, dave)+" --list", "ClusterAuthorizationException")

	acls.prints(asRoot+"--remove --force "+rule, "")
	davesWrite(kerr.TopicAuthorizationFailed)
}
