package kafka_test

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/kafka"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/wire"
)

var againstKafka = flag.Bool("kafka", false, "test the rights of Apache Kafka instead of Penstock")

const (
	testedUser   = "alice"
	testPassword = "open-sesame"
	patienceMs   = 60_000
)

// guardedBroker is a broker that checks rights, with a connection of its superuser's and one of testedUser's.
type guardedBroker struct {
	root, user *wire.Conn
	newest     map[kmsg.Key]int16
	scenes     int
}

func startGuardedBroker(t *testing.T) *guardedBroker {
	process, err := startGuardedProcess(t)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := process.Stop(); err != nil {
			t.Error(err)
		}
	})
	s := &scene{T: t, guardedBroker: &guardedBroker{newest: kafka.NewestVersions()}}
	s.root = s.logIn(process.Addr, servers.Superuser)
	s.asRoot(s.setPassword(testedUser))
	s.user = s.logIn(process.Addr, testedUser)
	return s.guardedBroker
}

func startGuardedProcess(t *testing.T) (*servers.Process, error) {
	if !*againstKafka {
		return servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Security: servers.Security{RootPassword: testPassword}})
	}
	return servers.StartKafka(t.Context(), servers.KafkaOptions{
		Dir:      t.TempDir(),
		JVMFlags: []string{"-XX:TieredStopAtLevel=1"},
		Properties: map[string]string{
			"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                          "User:ANONYMOUS;User:" + servers.Superuser, // the first is the broker, to its controller
			"listener.security.protocol.map":       "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
			"inter.broker.listener.name":           "PLAINTEXT",
			"sasl.enabled.mechanisms":              "PLAIN",
			"sasl.mechanism.inter.broker.protocol": "PLAIN",
			"listener.name.plaintext.plain.sasl.jaas.config": fmt.Sprintf(
				"org.apache.kafka.common.security.plain.PlainLoginModule required username=%[1]q password=%[2]q user_%[1]s=%[2]q user_%[3]s=%[2]q;",
				servers.Superuser, testPassword, testedUser),

			"offsets.topic.num.partitions":          "1",
			"transaction.state.log.num.partitions":  "1",
			"group.consumer.assignment.interval.ms": "0",
		},
	})
}

func (s *scene) logIn(addr, name string) *wire.Conn {
	conn, err := wire.Dial(addr)
	s.must(err)
	s.Cleanup(func() { s.must(conn.Close()) })
	for _, req := range []kmsg.Request{
		&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"},
		&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + name + "\x00" + testPassword)},
	} {
		if failed := errorsIn(s.do(conn, req)); len(failed) > 0 {
			s.Fatalf("logging in as %s: %v", name, failed)
		}
	}
	return conn
}

func (s *scene) setPassword(user string) *kmsg.AlterUserSCRAMCredentialsRequest {
	const scramSHA256, iterations = 1, 4096
	salt := []byte("the salt of a test")
	salted, err := pbkdf2.Key(sha256.New, testPassword, salt, iterations, sha256.Size)
	s.must(err)
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: scramSHA256, Iterations: iterations, Salt: salt, SaltedPassword: salted},
	}}
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patienceMs * time.Millisecond); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// do sends req at the newest version, unless it has one.
func (s *scene) do(conn *wire.Conn, req kmsg.Request) kmsg.Response {
	s.Helper()
	if req.GetVersion() == 0 {
		req.SetVersion(s.newest[kmsg.Key(req.Key())])
	}
	resp, err := conn.Do(req)
	s.must(err)
	return resp
}

// asRoot repeats req until it succeeds, since leaders and coordinators take a moment to appear.
func (s *scene) asRoot(req kmsg.Request) (resp kmsg.Response) {
	s.Helper()
	s.await(kmsg.NameForKey(req.Key())+" to succeed", func() bool {
		resp = s.do(s.root, req)
		return len(errorsIn(resp)) == 0
	})
	return resp
}

// grant replaces testedUser's rights, and returns once the broker goes by them.
func (s *scene) grant(permits ...permit) {
	s.Helper()
	awaitRules := func(want int) {
		s.await("the rules to change", func() bool {
			rules := 0
			for _, resource := range s.asRoot(rulesOf(testedUser)).(*kmsg.DescribeACLsResponse).Resources {
				rules += len(resource.ACLs)
			}
			return rules == want
		})
	}
	s.asRoot(dropRulesOf(testedUser))
	awaitRules(0)
	if len(permits) > 0 {
		s.asRoot(s.addRules(testedUser, permits...))
		awaitRules(len(permits))
	}
}

// want sends req as testedUser, and compares the gist of the response: its errors and where they
// are, its sets of operations, and which of the scene's names it shows that the request did not.
func (s *scene) want(what string, req kmsg.Request, want string) {
	s.Helper()
	resp := s.do(s.user, req)
	gist := slices.Concat(errorsIn(resp), operationsIn(resp))
	asked, answered := req.AppendTo(nil), resp.AppendTo(nil)
	for label, secret := range map[string]string{
		"topic": s.topic, "id": string(s.topicID[:]), "group": s.group, "transaction": s.transaction, "user": s.bystander,
	} {
		if bytes.Contains(answered, []byte(secret)) && !bytes.Contains(asked, []byte(secret)) {
			gist = append(gist, "shows "+label)
		}
	}
	slices.Sort(gist)
	if got := strings.Join(gist, ", "); got != want {
		s.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func errorsIn(resp kmsg.Response) (found []string) {
	eachNumber(reflect.ValueOf(resp), "", func(path string, value int64) {
		if place, isCode := strings.CutSuffix(path, "ErrorCode"); isCode && value != 0 {
			if place = strings.TrimSuffix(place, "."); place != "" {
				place += ": "
			}
			found = append(found, place+kerr.TypedErrorForCode(int16(value)).Message)
		}
	})
	return found
}

func operationsIn(resp kmsg.Response) (found []string) {
	eachNumber(reflect.ValueOf(resp), "", func(path string, bits int64) {
		if strings.HasSuffix(path, "AuthorizedOperations") && bits != math.MinInt32 {
			var operations []kmsg.ACLOperation
			for op := range kmsg.ACLOperation(32) {
				if bits&(1<<op) != 0 {
					operations = append(operations, op)
				}
			}
			found = append(found, fmt.Sprint("may ", operations))
		}
	})
	return found
}

// eachNumber visits the integers of a message, under paths such as Topics.Partitions.ErrorCode.
func eachNumber(v reflect.Value, path string, visit func(path string, value int64)) {
	switch v = reflect.Indirect(v); {
	case v.CanInt():
		visit(path, v.Int())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			eachNumber(v.Index(i), path, visit)
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			eachNumber(value, strings.TrimPrefix(path+"."+field.Name, "."), visit)
		}
	}
}
