package schema_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
)

var (
	avroPair = model.Definition{Format: model.Avro, Text: `{"type": "record", "name": "Pair", "fields": [
		{"name": "n", "type": "long"}, {"name": "id", "type": ["null", "string"]}]}`}
	protoUser = model.Definition{Format: model.Protobuf, Text: `syntax = "proto3";
		message User { string id = 1; } message Other { int32 n = 1; }`}
	jsonUser = model.Definition{Format: model.JSON, Text: `{"type": "object", "properties": {"id": {"type": "string"}}}`}
)

func compile(t *testing.T, definition model.Definition) model.Schema {
	t.Helper()
	compiled, err := schema.Compile(definition)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func frame(id byte, payload string) string { return string([]byte{0, 0, 0, 0, id}) + payload }

func TestValidate(t *testing.T) {
	avro, proto, json := compile(t, avroPair), compile(t, protoUser), compile(t, jsonUser)
	lookup := func(id int32) (model.Schema, error) {
		if found, ok := map[int32]model.Schema{1: avro, 2: proto, 3: json}[id]; ok {
			return found, nil
		}
		if id == 9 {
			return nil, schema.ErrUnknownID
		}
		return nil, schema.ErrUnavailable
	}
	for _, c := range []struct {
		name   string
		plain  model.Schema
		framed schema.Lookup
		body   string
		want   string // a part of the error
	}{
		{"any JSON", nil, nil, `{"id": 1}`, "<nil>"},
		{"any JSON, without the field", nil, nil, `{}`, `field "id"`},
		{"plain", proto, lookup, "\x0a\x01a", "<nil>"},
		{"framed", proto, lookup, frame(2, "\x00\x0a\x01a"), "<nil>"},
		{"framed, without the field", proto, lookup, frame(2, "\x00"), `field "id"`},
		{"framed in another format", proto, lookup, frame(3, `{"id": "a"}`), "<nil>"},
		{"a message that cannot have the field", proto, lookup, frame(2, "\x02\x02\x08\x01"), `Other has no field "id"`},
		{"an unknown id", proto, lookup, frame(9, "\x00\x0a\x01a"), "schema 9, which is not one of the topic's"},
		{"no registry", proto, lookup, frame(8, "\x00\x0a\x01a"), schema.ErrUnavailable.Error()},
		{"a fixed schema", proto, nil, frame(9, "\x00\x0a\x01a"), "<nil>"},
		{"framed Avro", avro, lookup, frame(1, "\x02\x02\x02a"), "<nil>"},
		{"framed Avro, without the field", avro, lookup, frame(1, "\x02\x00"), `field "id"`},
		{"framed Avro and no registry", avro, lookup, frame(8, "\x02\x02\x02a"), schema.ErrUnavailable.Error()},
		{"plain Avro that starts with zero", avro, lookup, "\x00\x02\x06abc", "<nil>"},
		{"the same, cut short", avro, nil, "\x00\x02\x08abc", `field "id"`},
	} {
		contract, err := schema.NewContract(c.plain, c.framed, []string{"id"})
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			err = contract.Validate([]byte(c.body))
			var violation *model.ViolationError
			if !strings.Contains(fmt.Sprint(err), c.want) || err != nil && errors.As(err, &violation) == errors.Is(err, schema.ErrUnavailable) {
				t.Errorf("%s: got %v, want %s", c.name, err, c.want)
			}
		}
	}
	if _, err := schema.NewContract(proto, nil, []string{"nope"}); err == nil {
		t.Error("a field that the schema lacks can be required")
	}
}

func TestBundleDecodesEveryVersion(t *testing.T) {
	contract, types, err := schema.FromBundle(model.Bundle{Versions: []model.Version{{ID: 2, Definition: protoUser}, {ID: 1, Definition: avroPair}}})
	if err != nil || len(types) != 3 {
		t.Fatalf("got %d types and %v", len(types), err)
	}
	for body, want := range map[string]string{
		frame(2, "\x00\x0a\x01a"):    `type 0: 0 "a"`,
		frame(2, "\x02\x02\x08\x07"): `type 1: 7 ""`,
		frame(1, "\x06\x00"):         `type 2: 3 ""`,
		"\x00\x02\x06abc":            `type 2: 0 "abc"`,
		frame(9, "\x06\x00"):         "the frame names schema 9, which is not one of the topic's",
	} {
		valueType, value, err := contract.Decode([]byte(body), new(model.Arena))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("type %d: %d %q", slices.Index(types, valueType), value.Items[0].Int, value.Items[len(value.Items)-1].Bytes)
		}
		if got != want {
			t.Errorf("%x: got %s, want %s", body, got, want)
		}
	}
}

func TestFormatsAreNotCompatibleWithEachOther(t *testing.T) {
	definitions := []model.Definition{avroPair, protoUser, jsonUser}
	for _, reader := range definitions {
		for _, writer := range definitions {
			if reasons := schema.Compatible(compile(t, reader), compile(t, writer)); (len(reasons) == 0) != (reader.Format == writer.Format) {
				t.Errorf("%s reading %s: %q", reader.Format, writer.Format, reasons)
			}
		}
	}
}
