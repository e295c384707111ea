package registry

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

func TestASchemaHasOneID(t *testing.T) {
	c := serveNew(t)
	spaced := sr.Schema{Schema: strings.ReplaceAll(record("A").Schema, ",", ",\r\n  ")}
	expect(t, c.create("one", record("A")), [2]int{1, 1})
	expect(t, c.create("one", record("Ab")), [2]int{2, 2})
	expect(t, c.create("one", spaced), [2]int{1, 1})
	expect(t, c.create("a/b c%é", record("Ab")), [2]int{1, 2})

	found, err := c.LookupSchema(t.Context(), "one", spaced)
	check(t, err)
	expect(t, [2]int{found.Version, found.ID}, [2]int{1, 1})
	_, err = c.LookupSchema(t.Context(), "one", record("Z"))
	expectCode(t, err, schemaNotFound)
	_, err = c.LookupSchema(t.Context(), "none", record("A"))
	expectCode(t, err, subjectNotFound)
	c.script([][2]string{
		{"GET /subjects?deleted=False&deleted_only=False&offset=0&limit=-1", `200 ["a/b c%é","one"]`},
		{"GET /subjects?subjectPrefix=:*:o", `200 ["one"]`},
		{"GET /subjects?offset=1&limit=5", `200 ["one"]`},
		{"GET /subjects?offset=9", `200 []`},
		{"GET /subjects/one/versions", `200 [1,2]`},
		{"GET /subjects/one/versions/-1", `200 {"subject":"one","version":2,"id":2,"schemaType":"AVRO"`},
		{"GET /subjects/one/versions/1/schema", "200 " + found.Schema.Schema},
		{"GET /schemas/ids/1/schema", "200 " + found.Schema.Schema},
		{"GET /schemas/ids/1?fetchMaxId=true&subject=other", `"maxId":2}`},
		{"GET /schemas/ids/2/subjects", `200 ["a/b c%é","one"]`},
		{"GET /schemas/ids/2/versions?limit=1", `200 [{"subject":"a/b c%é","version":1}]`},
		{"GET /schemas?latestOnly=true&subjectPrefix=one", `200 [{"subject":"one","version":2,`},
		{"GET /schemas/types", `200 ["AVRO","JSON","PROTOBUF"]`},
		{"GET /mode", `200 {"mode":"READWRITE"}`},
	})
}

func TestNormalizeIgnoresTheOrderOfKeys(t *testing.T) {
	c := serveNew(t)
	c.create("s", sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object","properties":{"a":{},"b":{}}}`})
	reordered := sr.Schema{Type: sr.TypeJSON, Schema: `{"properties":{"b":{},"a":{}},"type":"object"}`}
	for _, subject := range []string{"s", "other"} {
		created, err := c.CreateSchema(sr.WithParams(t.Context(), sr.Normalize), subject, reordered)
		check(t, err)
		expect(t, [2]int{created.Version, created.ID}, [2]int{1, 1})
	}
}

func TestReferences(t *testing.T) {
	for format, texts := range map[sr.SchemaType][3]string{
		sr.TypeAvro: {
			`{"type":"record","name":"leaf","fields":[{"name":"n","type":"int"}]}`,
			`{"type":"record","name":"branch","fields":[{"name":"l","type":"leaf"}]}`,
			`{"type":"record","name":"root","fields":[{"name":"b","type":"branch"}]}`,
		},
		sr.TypeProtobuf: {
			`syntax = "proto3"; message Leaf { int32 n = 1; }`,
			`syntax = "proto3"; import "leaf"; message Branch { Leaf l = 1; }`,
			`syntax = "proto3"; import "branch"; message Root { Branch b = 1; }`,
		},
		sr.TypeJSON: {`{"type":"integer"}`, `{"items":{"$ref":"leaf"}}`, `{"properties":{"b":{"$ref":"branch"}}}`},
	} {
		t.Run(format.String(), func(t *testing.T) {
			c := serveNew(t)
			referring := func(text, name string, version int) sr.Schema {
				return sr.Schema{Type: format, Schema: text, References: []sr.SchemaReference{{Name: name, Subject: name, Version: version}}}
			}
			c.refuses("branch", referring(texts[1], "leaf", 1), invalidSchema)
			c.create("leaf", sr.Schema{Type: format, Schema: texts[0]})
			c.refuses("branch", sr.Schema{Type: format, Schema: texts[1]}, invalidSchema)
			expect(t, c.create("branch", referring(texts[1], "leaf", -1)), [2]int{1, 2})
			expect(t, c.create("branch", referring(texts[1], "leaf", 1)), [2]int{1, 2})
			c.create("root", referring(texts[2], "branch", 1))
			c.script([][2]string{
				{"GET /schemas/ids/2", `"references":[{"name":"leaf","subject":"leaf","version":1}]`},
				{"GET /subjects/leaf/versions/1/referencedby", "200 [2]"},
				{"DELETE /subjects/branch", "42206"},
				{"DELETE /subjects/branch/versions/1", "42206"},
				{"DELETE /subjects/root", "200 [1]"},
				{"GET /subjects/branch/versions/latest/referencedby", "200 []"},
				{"DELETE /subjects/branch", "200 [1]"},
				{"DELETE /subjects/branch?permanent=true", "42206"},
			})
			c.refuses("again", referring(texts[2], "branch", 1), invalidSchema)
			c.script([][2]string{{"DELETE /subjects/root?permanent=true", "200 [1]"}, {"DELETE /subjects/branch?permanent=true", "200 [1]"}})
		})
	}
}

func TestProtobufComesAsTextOrSerialized(t *testing.T) {
	c := serveNew(t)
	c.create("s", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package shop; message Order { int64 total = 7; }`})
	serialized, err := c.SchemaByID(sr.WithParams(t.Context(), sr.Format("serialized")), 1)
	check(t, err)
	data, err := base64.StdEncoding.DecodeString(serialized.Schema)
	check(t, err)
	var file descriptorpb.FileDescriptorProto
	check(t, proto.Unmarshal(data, &file))
	expect(t, file.GetMessageType()[0].GetField()[0].GetNumber(), 7)
	expect(t, c.create("s", serialized), [2]int{1, 1})
	c.script([][2]string{{"GET /schemas/ids/1/schema", "int64 total = 7;"}, {"GET /schemas?format=serialized", serialized.Schema}})
}

func TestLevels(t *testing.T) {
	// Each history is accepted by the levels that it names, when only its last version is judged.
	for history, accepting := range map[string]string{
		"A Ab":    "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE",
		"A AB":    "NONE FORWARD FORWARD_TRANSITIVE",
		"AB A":    "NONE BACKWARD BACKWARD_TRANSITIVE",
		"A B":     "NONE",
		"A Ab AB": "NONE BACKWARD FORWARD FORWARD_TRANSITIVE FULL",
		"AB Ab A": "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FULL",
	} {
		c, versions := serveNew(t), strings.Fields(history)
		c.script([][2]string{{`PUT /config {"compatibility":"NONE"}`, `200 {"compatibility":"NONE"}`}})
		for _, l := range levels {
			subject, last := string(l), record(versions[len(versions)-1])
			for _, letters := range versions[:len(versions)-1] {
				c.create(subject, record(letters))
			}
			c.script([][2]string{{fmt.Sprintf(`PUT /config/%s {"compatibility":%q}`, l, l), "200 "}})
			want := strings.Contains(accepting+" ", subject+" ")
			verdict, err := c.CheckCompatibility(sr.WithParams(t.Context(), sr.Verbose), subject, -2, last)
			check(t, err)
			_, err = c.CreateSchema(t.Context(), subject, last)
			if verdict.Is != want || (len(verdict.Messages) == 0) != want || (err == nil) != want {
				t.Errorf("%s under %s: %+v and %v, want %v", history, l, verdict, err, want)
			} else if !want {
				expectCode(t, err, incompatible)
			}
		}
	}
}

func TestConfigAndChecks(t *testing.T) {
	c := serveNew(t)
	c.create("s", record("A"))
	c.create("s", record("Ab"))
	c.refuses("s", sr.Schema{Type: sr.TypeJSON, Schema: "{}"}, incompatible)
	body := encode(record("AB"))
	c.script([][2]string{
		{"POST /compatibility/subjects/s/versions/latest " + body, `200 {"is_compatible":true}`},
		{"POST /compatibility/subjects/s/versions/1 " + body, `200 {"is_compatible":false}`},
		{"POST /compatibility/subjects/s/versions/1?verbose=True " + body, `"messages":["the new schema cannot read what version 1 wrote`},
		{"POST /compatibility/subjects/s/versions/3 " + body, "40402"},
		{"POST /compatibility/subjects/new/versions/latest " + body, `200 {"is_compatible":true}`},
		{"GET /config", `200 {"compatibilityLevel":"BACKWARD"}`},
		{`PUT /config {"compatibility":"full"}`, `200 {"compatibility":"FULL"}`},
		{"GET /config/s", "40408"},
		{"GET /config/s?defaultToGlobal=true", `"FULL"`},
		{`PUT /config/new {"compatibility":"NONE"}`, "200 "},
		{"GET /config/new", `"NONE"`},
		{"GET /subjects?deleted=true", `200 ["s"]`},
		{"DELETE /config/new", `200 {"compatibilityLevel":"NONE"}`},
		{"DELETE /config/new", "40401"},
		{"DELETE /config", `"FULL"`},
		{"GET /config/", `"BACKWARD"`},
	})
}

func TestDeletion(t *testing.T) {
	c := serveNew(t)
	for _, letters := range []string{"A", "Ab", "Abc"} {
		c.create("s", record(letters))
	}
	c.create("other", record("Ab"))
	c.script([][2]string{
		{"DELETE /subjects/s/versions/3?permanent=true", "40407"},
		{"DELETE /subjects/s/versions/latest", "200 3"},
		{"DELETE /subjects/s/versions/3", "40406"},
		{"GET /subjects/s/versions/3", "40402"},
		{"GET /subjects/s/versions/3?deleted=true", `"deleted":true`},
		{"GET /subjects/s/versions/latest", `"version":2`},
		{"GET /subjects/s/versions?deletedOnly=true&deleted=false", "200 [3]"},
		{"GET /schemas/ids/3", "200 "},
	})
	expect(t, c.create("s", record("Abc")), [2]int{4, 3})
	c.script([][2]string{
		{"DELETE /subjects/s/versions/3?permanent=true", "200 3"},
		{"GET /schemas/ids/3", "200 "},
		{"DELETE /subjects/s?permanent=true", "40405"},
		{`PUT /config/s {"compatibility":"NONE"}`, "200 "},
		{"DELETE /subjects/s", "200 [1,2,4]"},
		{"DELETE /subjects/s", "40404"},
		{"GET /config/s", "40408"},
		{"GET /subjects/s/versions", "40401"},
		{"GET /subjects", `200 ["other"]`},
		{"GET /subjects?deletedOnly=true", `200 ["s"]`},
		{"DELETE /subjects/s?permanent=true", "200 [1,2,4]"},
		{"DELETE /subjects/s?permanent=true", "40401"},
		{"GET /schemas/ids/3", "40403"},
		{"GET /schemas/ids/2", "200 "},
	})
	expect(t, c.create("s", record("Z")), [2]int{1, 4})
}

func TestRefusalsNameTheCause(t *testing.T) {
	const post = "POST /subjects/s/versions "
	padded := func(bytes int) string {
		return post + encode(sr.Schema{Type: sr.TypeJSON, Schema: `{"title":"` + strings.Repeat("x", bytes) + `"}`})
	}
	c := serveNew(t)
	c.script([][2]string{
		{post + `{"schema":"{"}`, "42201"},
		{post + `{}`, "Empty schema"},
		{post + `{"schema":"x","schemaType":"XML"}`, `XML`},
		{post + `{"schema":"\"int\"","id":7}`, `\"id\" and \"version\" are not supported`},
		{post + `{"schema":"\"int\"","ruleSet":{"domainRules":[]}}`, `\"ruleSet\" are not supported`},
		{post + `{"schema":"\"int\"","guid":"g"}`, `unknown field \"guid\"`},
		{post + `{"schema":"\"int\""} {}`, "more follows"},
		{post + `{"schema":"\"int\"","references":[{"subject":"s","version":1}]}`, "a name of its own"},
		{padded(maxSchemaBytes), "42209"},
		{padded(maxBodyBytes), "42209"},
		{`PUT /config {"compatibility":"SOME"}`, "42203"},
		{`PUT /config {"compatibility":"NONE","alias":"x"}`, `unknown field \"alias\"`},
		{`PUT /mode {"mode":"IMPORT"}`, "42204"},
		{"GET /subjects?lookupDeletedSchema=true", `400 {"error_code":400,"message":"The parameter \"lookupDeletedSchema\"`},
		{"GET /subjects?deleted=perhaps", "perhaps"},
		{"GET /subjects?offset=-1", "400 "},
		{"GET /schemas/ids/1?format=resolved", "resolved"},
		{"GET /schemas/ids/99999999999", "40403"},
		{"GET /subjects/s/versions/0", "42202"},
		{"GET /subjects/:.context:s/versions", "42208"},
		{"GET /subjects/%00/versions", "42208"},
		{"GET /schemas/guids/g", `404 {"error_code":404,"message":"The registry does not support GET /schemas/guids/g"}`},
		{"GET /subjects?deleted=true", "200 []"},
		{post + `{"schema":"\"int\"","id":-1,"version":0,"metadata":null,"ruleSet":null,"references":[]}`, `"id":1`},
	})
	response, err := http.Post(c.url+"/subjects/s/versions", "text/plain", strings.NewReader(encode(record("A"))))
	check(t, err)
	defer response.Body.Close()
	expect(t, response.StatusCode, http.StatusUnsupportedMediaType)
}
