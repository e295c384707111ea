// Package model is what the schema formats have in common: how a schema is given, how it judges a record, and the types
// and values that it decodes one to. It does no I/O, and knows no format.
package model

import "fmt"

// MaxDepth bounds the nesting of a record, and of a schema.
const MaxDepth = 64

// Format is a schema's language, as a registry names it.
type Format string

// The formats.
const (
	Avro     Format = "AVRO"
	Protobuf Format = "PROTOBUF"
	JSON     Format = "JSON"
)

// Definition is a schema with all that it refers to.
type Definition struct {
	Format Format
	// Text is the source. For Protobuf it may also be a FileDescriptorProto in base64, as Confluent's serializers send it.
	Text string
	// DescriptorSet says that Text is the bytes of a Protobuf FileDescriptorSet instead.
	DescriptorSet bool
	// Message names the Protobuf message of a body without a frame. The default is the first, of a set's last file.
	Message string
	// References has every schema that is referred to, directly or not, each after those that it needs.
	References []Reference
}

// Reference is a schema under the name by which others import it.
type Reference struct{ Name, Text string }

// Bundle is every schema that a topic's records may have been written with.
type Bundle struct {
	// Versions are oldest first. The last is that of a body without a frame.
	Versions []Version
	// Fixed says that the one version is for every body, whatever id its frame has.
	Fixed bool
}

// Version is a schema under its id in a registry.
type Version struct {
	ID int32
	Definition
}

// Schema is a compiled Definition. It is safe for concurrent use, and any bytes are safe to give it.
type Schema interface {
	Format() Format
	// Canonical is the schema as a registry shows it. Two that differ only in layout have the same.
	Canonical() string
	// Select reads what follows the id in a Confluent frame, and returns the schema of the payload that remains. Only
	// Protobuf has anything there: which of the file's messages it is. The same choice gives the same Schema.
	Select(framed []byte) (Schema, []byte, error)
	// Validator fails if a required field is not one that the schema can have. Dots name nested fields.
	Validator(required []string) (Validator, error)
	// Type describes what Decode returns. It is nil if the schema says nothing about a record's fields.
	Type() *Type
	// Decode returns a value that is valid while body is, until the arena is reset. The error is a *ViolationError.
	Decode(body []byte, arena *Arena) (*Value, error)
}

// Validator accepts exactly the bodies that decode in full and have the required fields. It is safe for concurrent use.
// The error is a *ViolationError.
type Validator interface{ Validate(body []byte) error }

// ViolationError says why a record does not meet its schema. It quotes none of the record's values.
type ViolationError struct {
	Field string // its path, or empty for the record as a whole
	Cause string
}

func (v *ViolationError) Error() string {
	if v.Field == "" {
		return v.Cause
	}
	return fmt.Sprintf("field %.200q: %s", v.Field, v.Cause)
}
