package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/penstock-io/penstock/core/config"
)

func directory(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "my [schemas]")
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func TestOverrideFiles(t *testing.T) {
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{
		File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(wrapperspb.File_google_protobuf_wrappers_proto)},
	})
	check(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"required":["a"]}`)
	check(t, err)
	s := serve(t)
	s.create("orders.v1-value", twoFields)
	s.create("orders.v1-key", twoFields)
	sources := open(t, Options{
		Builtin: s.builtin,
		Routes:  map[string]config.Route{"logical": {Target: "routed"}},
		OverrideDir: directory(t, map[string]string{
			"orders.v1.AVSC": "\ufeff" + strings.ReplaceAll(oneField.Schema, ",", ",\r\n"),
			"logical.Json":   wide,
			"set.desc":       string(set),
			"text.proto": "\ufeffsyntax = \"proto3\";\r\nimport \"shop/part.proto\";\r\nimport \"google/protobuf/timestamp.proto\";\r\n" +
				"message M { Part part = 1; google.protobuf.Timestamp at = 2; }\r\n",
			"shop/part.proto": `syntax = "proto3"; import "kind.proto"; message Part { Kind kind = 1; }`,
			"kind.proto":      `syntax = "proto3"; enum Kind { A = 0; B = 1; }`,
			"README.md":       "not a schema",
			"._set.desc":      "nor is this",
		}),
	})
	for _, c := range []struct {
		topic          Topic
		valid, invalid string
	}{
		{Topic{Name: "unknown", Target: "orders.v1"}, "\x02", "\x02\x02"},
		{Topic{Target: "orders.v1"}, framed(77, "\x02"), framed(1, "\x02\x02")},
		{Topic{Target: "orders.v1", Key: true}, "\x02\x02", "\x02"},
		{Topic{Name: "logical", Target: "orders.v1"}, `{"a":1}`, `{}`},
		{Topic{Target: "routed"}, `{"a":1}`, `{}`},
		{Topic{Target: "set", Message: "google.protobuf.StringValue", Required: []string{"value"}}, "\x0a\x01x", ""},
		{Topic{Target: "text", Required: []string{"part.kind"}}, "\x0a\x02\x08\x01", "\x0a\x00"},
		{Topic{Target: "shop/part"}, `{}`, "\x08\x01"},
		{Topic{Target: "*"}, `{}`, "\x02"},
	} {
		expect(t, sources.Watch(c.topic), c.valid, "valid")
		expect(t, sources.Watch(c.topic), c.invalid, "invalid")
	}
	expect(t, sources.Watch(Topic{Target: "set", Message: "Missing"}), "", "unavailable")
	expect(t, sources.Watch(Topic{Target: "logical", Message: "M"}), `{"a":1}`, "unavailable")
	if bundle, err := sources.Bundle(t.Context(), Topic{Target: "routed"}); err != nil || !bundle.Fixed || len(bundle.Versions) != 1 {
		t.Errorf("the bundle is %+v, %v", bundle, err)
	}
}

func TestABadOverrideStopsTheStart(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"a.avsc and a.json":           {"a.avsc": `"int"`, "a.json": "{}"},
		"a.avsc: ":                    {"a.avsc": "{"},
		"a.desc: ":                    {"a.desc": "text"},
		"a.json: the file is empty":   {"a.json": "\ufeff\r\n"},
		`the reference "b.proto"`:     {"a.proto": `import "b.proto"; message M {}`},
		"plain one inside":            {"a.proto": `import "../b.proto"; message M {}`, "../b.proto": "message B {}"},
		"a.proto: ":                   {"a.proto": `import "b.proto"; message M {}`, "b.proto": `import "a.proto"; message B {}`},
		"[schemas]: no such file or ": {},
	} {
		if _, err := Open(Options{OverrideDir: directory(t, files)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
