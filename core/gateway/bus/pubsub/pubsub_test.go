package pubsub_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/bustest"
	"github.com/penstock-io/penstock/core/gateway/bus/pubsub"
	"github.com/penstock-io/penstock/core/schema/model"
)

const topicPrefix = "projects/p/topics/"

// service is Google's fake, with a bus to it.
type service struct {
	*pstest.Server
	bus    *pubsub.Bus
	topics atomic.Int32
}

// judge sees each publish request first, one at a time, and may fail it.
type judge func(*pubsubpb.PublishRequest) error

func (j judge) React(request any) (bool, any, error) {
	return false, new(pubsubpb.PublishResponse), j(request.(*pubsubpb.PublishRequest))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, judges ...judge) *service {
	var options []pstest.ServerReactorOption
	for _, j := range judges {
		options = append(options, pstest.ServerReactorOption{FuncName: "Publish", Reactor: j})
	}
	s := &service{Server: pstest.NewServerWithAddress("127.0.0.1:0", options...)}
	t.Cleanup(func() { must(t, s.Close()) })
	var err error
	s.bus, err = pubsub.Open(t.Context(), config.Bus{Type: config.BusPubSub, ProjectID: "p", Endpoint: s.Addr}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, s.bus.Close()) })
	return s
}

func (s *service) newTopic(t *testing.T, schema *pubsubpb.SchemaSettings) string {
	id := fmt.Sprint("topic-", s.topics.Add(1))
	_, err := s.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topicPrefix + id, SchemaSettings: schema})
	must(t, err)
	return id
}

func (s *service) read(_ *testing.T, target string, _ int) []bustest.Stored {
	var stored []bustest.Stored
	for _, m := range s.Messages() {
		one := bustest.Stored{Message: bustest.Message(m.OrderingKey, string(m.Data)), Receipt: bus.Receipt{Offset: -1, MessageID: m.ID}}
		for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
			one.Headers = append(one.Headers, header(name, m.Attributes[name]))
		}
		if m.Topic == topicPrefix+target {
			stored = append(stored, one)
		}
	}
	return stored
}

func header(name, value string) batch.Header {
	return batch.Header{Key: []byte(name), Value: []byte(value)}
}

func TestContract(t *testing.T) {
	s := start(t)
	bustest.Run(t, bustest.Harness{Bus: s.bus, NewTarget: func(t *testing.T) string { return s.newTopic(t, nil) }, Read: s.read})
}

func TestFailuresAndWhatFollowsThem(t *testing.T) {
	outages := 2
	s := start(t, func(request *pubsubpb.PublishRequest) error {
		for _, m := range request.Messages {
			switch value := string(m.Data); {
			case value == "invalid":
				return status.Error(codes.InvalidArgument, "Message failed schema validation.")
			case value == "denied":
				return status.Error(codes.PermissionDenied, "")
			case value == "over quota":
				return status.Error(codes.ResourceExhausted, "")
			case value == "retried" && outages > 0:
				outages--
				return status.Error(codes.Unavailable, "")
			}
		}
		return nil
	})
	target, m := s.newTopic(t, nil), bustest.Message
	p := bustest.Publisher(t, s.bus, bustest.Route(target))
	_, errs := bustest.Publish(t.Context(), p, m("a", "1"), m("a", "invalid"), m("a", "lost"), m("", "1"), m("", "invalid"), m("", "2"),
		m("b", "denied"), m("c", "over quota"), m("d", "retried"), m("d", "2"))
	bustest.ExpectErrors(t, errs, nil, bus.ErrRefused, bus.ErrSkipped, nil, bus.ErrRefused, nil, bus.ErrDenied, bus.ErrBusy, nil, nil)
	bustest.MustPublish(t, p, m("a", "resumed"), m("b", "resumed"))
	bustest.ExpectValues(t, s.read(t, target, 0), map[string][]string{"": {"1", "2"}, "a": {"1", "resumed"}, "b": {"resumed"}, "d": {"retried", "2"}})
}

func TestAnAbandonedMessageIsNotOvertaken(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	release := make(chan struct{})
	s := start(t, func(*pubsubpb.PublishRequest) error {
		giveUp()
		<-release
		return nil
	})
	target := s.newTopic(t, nil)
	p := bustest.Publisher(t, s.bus, bustest.Route(target))
	_, errs := bustest.Publish(ctx, p, bustest.Message("k", "1"))
	bustest.ExpectErrors(t, errs, context.Canceled)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, errs = bustest.Publish(brief, p, bustest.Message("k", "never sent"))
	bustest.ExpectErrors(t, errs, context.DeadlineExceeded)
	close(release)
	bustest.MustPublish(t, p, bustest.Message("k", "2"))
	bustest.ExpectValues(t, s.read(t, target, 0), map[string][]string{"k": {"1", "2"}})
}

func TestThresholdsCutBatches(t *testing.T) {
	lengths := make(chan int, 10)
	s := start(t, func(request *pubsubpb.PublishRequest) error {
		lengths <- len(request.Messages)
		return nil
	})
	for _, key := range []string{"", "k"} {
		for value, want := range map[string][]int{"small": {3, 3}, strings.Repeat("x", 600): {2, 2, 2}} {
			route := bustest.Route(s.newTopic(t, nil))
			route.Tuning.MessageCountThreshold, route.Tuning.ByteThreshold, route.Tuning.DelayThreshold = 3, 1000, time.Hour
			bustest.MustPublish(t, bustest.Publisher(t, s.bus, route), slices.Repeat([]bus.Message{bustest.Message(key, value)}, 6)...)
			var got []int
			for len(lengths) > 0 {
				got = append(got, <-lengths)
			}
			if !slices.Equal(got, want) {
				t.Errorf("key %q, %d bytes: batches of %v, want %v", key, len(value), got, want)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	s := start(t)
	target := s.newTopic(t, nil)
	p := bustest.Publisher(t, s.bus, bustest.Route(target))
	with := func(headers ...batch.Header) bus.Message { return bus.Message{Headers: headers} }
	var many []batch.Header
	for i := range 101 {
		many = append(many, header(strconv.Itoa(i), "v"))
	}
	x := func(count int) string { return strings.Repeat("x", count) }
	refused := []bus.Message{
		{}, with(many...), with(header(x(257), "v")), with(header("Google", "v")), with(header("", "v")), with(header("a", "\xff")),
		with(header("a", x(512)), header("a", x(512))), bustest.Message(x(1025), "v"), bustest.Message("\xff", "v"),
	}
	_, errs := bustest.Publish(t.Context(), p, refused...)
	bustest.ExpectErrors(t, errs, slices.Repeat([]error{bus.ErrRefused}, len(refused))...)

	bustest.MustPublish(t, p, with(header("a", "1"), header("a", "2")))
	if got := s.Messages()[0].Attributes["a"]; got != "1, 2" {
		t.Errorf("a repeated header became %q", got)
	}
	bustest.MustPublish(t, p, with(many[:100]...), with(header(x(256), x(1024))), bustest.Message(x(1024), "v"))
}

func TestCloseFailsWhatWaits(t *testing.T) {
	asked := make(chan struct{})
	tell := sync.OnceFunc(func() { close(asked) })
	s := start(t, func(*pubsubpb.PublishRequest) error {
		tell()
		return status.Error(codes.Unavailable, "")
	})
	p := bustest.Publisher(t, s.bus, bustest.Route(s.newTopic(t, nil)))
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if _, errs := bustest.Publish(t.Context(), p, bustest.Message("", "v")); status.Code(errs[0]) != codes.Canceled {
			t.Errorf("got %v", errs)
		}
	})
	<-asked
	must(t, s.bus.Close())
	waiting.Wait()
}

func TestAttachedSchemas(t *testing.T) {
	s := start(t)
	create := func(id string, kind pubsubpb.Schema_Type, text string) *pubsubpb.Schema {
		schema, err := s.GServer.CreateSchema(t.Context(), &pubsubpb.CreateSchemaRequest{
			Parent: "projects/p", SchemaId: id, Schema: &pubsubpb.Schema{Type: kind, Definition: text},
		})
		must(t, err)
		return schema
	}
	avro, proto := create("avro", pubsubpb.Schema_AVRO, `"int"`), create("proto", pubsubpb.Schema_PROTOCOL_BUFFER, "message M {}")
	_, err := s.GServer.CommitSchema(t.Context(), &pubsubpb.CommitSchemaRequest{
		Name: avro.Name, Schema: &pubsubpb.Schema{Name: avro.Name, Type: pubsubpb.Schema_AVRO, Definition: `"long"`},
	})
	must(t, err)
	const binary = pubsubpb.Encoding_BINARY
	for settings, want := range map[*pubsubpb.SchemaSettings]model.Definition{
		nil:                                    {},
		{Schema: avro.Name, Encoding: binary}:  {Format: model.Avro, Text: `"long"`},
		{Schema: proto.Name, Encoding: binary}: {Format: model.Protobuf, Text: "message M {}"},

		{Schema: avro.Name, Encoding: binary, LastRevisionId: avro.RevisionId}: {Format: model.Avro, Text: `"int"`},
		{Schema: proto.Name, Encoding: pubsubpb.Encoding_JSON}:                 {Format: model.JSON},
	} {
		got, found, err := s.bus.Schema(t.Context(), s.newTopic(t, settings))
		if err != nil || found != (settings != nil) || got.Format != want.Format || got.Text != want.Text {
			t.Errorf("%v: got %+v, %v, %v", settings, got, found, err)
		}
	}
	for _, target := range []string{
		"missing",
		s.newTopic(t, &pubsubpb.SchemaSettings{Schema: "_deleted-schema_"}),
		s.newTopic(t, &pubsubpb.SchemaSettings{Schema: "projects/p/schemas/missing", Encoding: binary}),
	} {
		if _, _, err := s.bus.Schema(t.Context(), target); err == nil {
			t.Errorf("%s passes for a topic with no schema", target)
		}
	}
}

func TestABadCredentialsFileStopsTheStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	must(t, os.WriteFile(path, []byte("hunter2"), 0o600))
	_, err := pubsub.Open(t.Context(), config.Bus{ProjectID: "p", CredentialsFile: path}, slog.New(slog.DiscardHandler))
	if want := "bus.credentials_file: " + path + " is not a JSON file of Google credentials"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
