package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/source"
)

// withSchemaFile makes cmd take a subject and a file, and read the file with its references.
func withSchemaFile(cmd *cobra.Command, run func(call registryCall, subject string, schema sr.Schema) error) *cobra.Command {
	cmd.Args = namesBetween(2, 2)
	format := cmd.Flags().String("format", "", "`NAME`: avro, protobuf or json (default: by the file's extension)")
	references := cmd.Flags().StringArray("reference", nil, "where an import or a type is, as `NAME=SUBJECT[@VERSION]`; may be repeated\n"+
		"(default: an import is the latest version of the subject with its path as name)")
	completeFlag(cmd, "format", choices("avro", "protobuf", "json"))
	return withRegistryFlags(cmd, func(call registryCall, args []string) error {
		schema, err := readSchema(call, args[1], *format, *references)
		if err != nil {
			return err
		}
		err = run(call, args[0], schema)
		if refused, ok := errors.AsType[*sr.ResponseError](err); ok && refused.ErrorCode == sr.ErrInvalidSchema.Code {
			return advised{fmt.Errorf("%s: %w", args[1], err),
				"It was read as " + strings.ToLower(schema.Type.String()) + "; --format says otherwise. Register what it refers to first, and see --reference"}
		}
		return err
	})
}

func readSchema(call registryCall, path, format string, referenceFlags []string) (schema sr.Schema, err error) {
	if format = strings.ToUpper(format); format != "" && schema.Type.UnmarshalText([]byte(format)) != nil {
		return schema, errors.New("--format takes avro, protobuf or json")
	}
	given, err := pairs("--reference", referenceFlags)
	if err != nil {
		return schema, err
	}
	file, err := source.ReadFile(path, model.Format(format))
	if err != nil {
		return schema, err
	}
	if !utf8.ValidString(file.Text) { // JSON would carry it with other characters
		return schema, fmt.Errorf("%s is not UTF-8; save it as that", path)
	}
	schema.Schema = file.Text
	if err := schema.Type.UnmarshalText([]byte(file.Format)); err != nil {
		return schema, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		reference, err := findReference(call, name, *given[name])
		if err != nil {
			return schema, err
		}
		schema.References = append(schema.References, reference)
	}
	for _, imported := range file.References {
		if given[imported.Name] != nil || strings.HasPrefix(imported.Name, "google/") || strings.HasPrefix(imported.Name, "confluent/") { // built in
			continue
		}
		reference, err := findReference(call, imported.Name, imported.Name)
		if isNotFound(err) {
			return schema, advised{fmt.Errorf("%s imports %s, which is not registered", path, imported.Name),
				"Register that file first, with the import's path as its subject, or say where it is with --reference"}
		} else if err != nil {
			return schema, err
		}
		schema.References = append(schema.References, reference)
	}
	return schema, nil
}

// findReference resolves SUBJECT or SUBJECT@VERSION.
func findReference(call registryCall, name, target string) (sr.SchemaReference, error) {
	subject, version := target, latestVersion
	if at := strings.LastIndexByte(target, '@'); at >= 0 {
		if number, err := strconv.ParseUint(target[at+1:], 10, 31); err == nil {
			subject, version = target[:at], int(number)
		}
	}
	found, err := call.registry.SchemaByVersion(call.ctx, subject, version)
	if err != nil {
		return sr.SchemaReference{}, fmt.Errorf("the reference %s: %w", name, err)
	}
	return sr.SchemaReference{Name: name, Subject: subject, Version: found.Version}, nil
}
