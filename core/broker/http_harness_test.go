package broker_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
)

// site is a broker with logins and both HTTP listeners. Its topics orders and secrets each have a schema and a table.
type site struct {
	*broker.Broker
	t     *testing.T
	root  *kadm.Client
	users map[string]bool
}

const stringSchema, longSchema = `{"schema":"\"string\""}`, `{"schema":"\"long\""}`

func startSite(t *testing.T) *site {
	t.Helper()
	b := startGuarded(t, func(cfg *config.Config) { cfg.HTTPAddr = "127.0.0.1:0" })
	client, err := kgo.NewClient(kgo.SeedBrokers(b.KafkaAddr()), kgo.SASL(scram.Auth{User: "root", Pass: password}.AsSha256Mechanism()))
	must(t, err)
	t.Cleanup(client.Close)
	s := &site{b, t, kadm.NewClient(client), map[string]bool{}}
	for _, each := range [][3]string{{"orders", "shop.orders", stringSchema}, {"secrets", "vault.secrets", longSchema}} {
		_, err := s.root.CreateTopic(t.Context(), 1, 1, map[string]*string{
			"bufstream.archive.kind": new("ICEBERG"), "bufstream.archive.iceberg.catalog": new("local"), "bufstream.archive.iceberg.table": new(each[1]),
		}, each[0])
		must(t, err)
		s.expect("root", "POST /v1/publish/"+each[0]+" v", 200)
		s.expect("root", "POST /archive/flush/"+each[0], 200)
		s.expect("root", "POST /subjects/"+each[0]+"-value/versions "+each[2], 200)
	}
	return s
}

// groupPrefix makes a grant's topic the id of a group. No topic has such a name.
const groupPrefix = "group/"

// grant is an ACL's operation on a topic, or with no topic on the cluster.
type grant struct {
	op    kmsg.ACLOperation
	topic string
}

// user returns name, once there is such a user with those ACLs.
func (s *site) user(name string, allowed []grant, denied ...grant) string {
	s.t.Helper()
	if s.users[name] {
		return name
	}
	s.users[name] = true
	altered, err := s.root.AlterUserSCRAMs(s.t.Context(), nil, []kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	must(s.t, err)
	must(s.t, altered.Error())
	for _, g := range allowed {
		s.createACL(kadm.NewACLs().Allow("User:"+name).AllowHosts("127.0.0.1"), g)
	}
	for _, g := range denied {
		s.createACL(kadm.NewACLs().Deny("User:"+name).DenyHosts("*"), g)
	}
	return name
}

func (s *site) createACL(acl *kadm.ACLBuilder, g grant) {
	s.t.Helper()
	switch id, isGroup := strings.CutPrefix(g.topic, groupPrefix); {
	case isGroup:
		acl.Groups(id)
	case g.topic == "":
		acl.Clusters()
	default:
		acl.Topics(g.topic)
	}
	created, err := s.root.CreateACLs(s.t.Context(), acl.Operations(g.op).ResourcePatternType(kadm.ACLPatternLiteral))
	must(s.t, err)
	must(s.t, created[0].Err)
}

// httpAnswer is a response with its body read.
type httpAnswer struct {
	status int
	header http.Header
	body   string
}

// send takes a request as "METHOD path body". prepare may add a login.
func send(t *testing.T, client *http.Client, base, line string, prepare func(*http.Request)) (httpAnswer, error) {
	t.Helper()
	parts := strings.SplitN(line, " ", 3)
	req, err := http.NewRequestWithContext(t.Context(), parts[0], base+parts[1], strings.NewReader(strings.Join(parts[2:], "")))
	must(t, err)
	req.Header.Set("Content-Type", "application/json")
	if strings.HasSuffix(parts[1], "/oauth/tokens") {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	prepare(req)
	resp, err := client.Do(req)
	if err != nil {
		return httpAnswer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return httpAnswer{resp.StatusCode, resp.Header, string(body)}, err
}

// as logs in as a user, unless that is auth.Anonymous.
func as(user string) func(*http.Request) {
	return func(req *http.Request) {
		if user != auth.Anonymous {
			req.SetBasicAuth(user, password)
		}
	}
}

func (s *site) ask(addr, line string, login func(*http.Request)) httpAnswer {
	s.t.Helper()
	answer, err := send(s.t, http.DefaultClient, "http://"+addr, line, login)
	must(s.t, err)
	return answer
}

// expect asks the listener that has the route, and returns the answer's body, which must have each of parts in it.
func (s *site) expect(user, line string, status int, parts ...string) string {
	s.t.Helper()
	addr := s.HTTPAddr()
	if strings.Contains(line, " /archive/") || strings.Contains(line, " /iceberg/") {
		addr = s.AdminAddr()
	}
	answer := s.ask(addr, line, as(user))
	for _, part := range append(parts, "") {
		if answer.status != status || !strings.Contains(answer.body, part) {
			s.t.Fatalf("%s as %s: got %d %.300s, want %d %s", line, user, answer.status, answer.body, status, part)
		}
	}
	return answer.body
}
