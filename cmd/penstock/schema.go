package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

// Versions that the registry's client takes in place of a number.
const (
	latestVersion = -1
	everyVersion  = -2
)

type listedSchema struct {
	Subject    string               `json:"subject"`
	Version    int                  `json:"version"`
	ID         int                  `json:"id"`
	Format     string               `json:"format"`
	Schema     string               `json:"schema,omitempty"`
	References []sr.SchemaReference `json:"references,omitempty"`
}

func newListedSchema(s sr.SubjectSchema) listedSchema {
	return listedSchema{Subject: s.Subject, Version: s.Version, ID: s.ID, Format: strings.ToLower(s.Type.String())}
}

func newSchemaCommand() *cobra.Command {
	return newParent("schema", "Register and inspect Avro, Protobuf and JSON schemas",
		withSchemaFile(&cobra.Command{
			Use:     "register SUBJECT FILE",
			Short:   "Add an .avsc, .proto or .json file as a subject's next version",
			Long:    "A topic's values have the subject TOPIC-value, and its keys TOPIC-key. Registering the same schema again changes nothing.",
			Example: "  penstock schema register orders-value order.avsc",
		}, registerSchema),
		withRegistryFlags(&cobra.Command{
			Use: "list [SUBJECT]", Short: "List the subjects, or one subject's versions", Example: "  penstock schema list", Args: namesBetween(0, 1),
		}, listSchemas),
		newSchemaShowCommand(),
		withSchemaFile(&cobra.Command{
			Use:     "check SUBJECT FILE",
			Short:   "Say whether a file could be a subject's next version",
			Long:    "Check changes nothing. It fails, with the reasons, if the schema is invalid or breaks the subject's compatibility level.",
			Example: "  penstock schema check orders-value order.avsc",
		}, checkSchema),
		newSchemaDeleteCommand())
}

func registerSchema(call registryCall, subject string, schema sr.Schema) error {
	if _, err := call.registry.RegisterSchema(call.ctx, subject, schema, -1, -1); err != nil {
		return err
	}
	registered, err := call.registry.LookupSchema(call.ctx, subject, schema)
	if err != nil {
		return err
	}
	return answer(call.printer, newListedSchema(registered), sentence("The schema is version %d of %s, with the id %d.", registered.Version, subject, registered.ID))
}

func checkSchema(call registryCall, subject string, schema sr.Schema) error {
	verdict, err := call.registry.CheckCompatibility(sr.WithParams(call.ctx, sr.Verbose), subject, everyVersion, schema)
	if err != nil {
		return err
	}
	text := sentence("The schema can be registered under %s.", subject)
	if !verdict.Is {
		text = ""
		for _, reason := range verdict.Messages {
			text += sentence("- %s", reason)
		}
	}
	result := struct {
		Compatible bool     `json:"compatible"`
		Reasons    []string `json:"reasons"`
	}{verdict.Is, append([]string{}, verdict.Messages...)}
	if err := answer(call.printer, result, text); err != nil || verdict.Is {
		return err
	}
	return fmt.Errorf("the schema is not compatible with %s", subject)
}

func listSchemas(call registryCall, args []string) error {
	var (
		schemas []sr.SubjectSchema
		err     error
	)
	if len(args) == 1 {
		schemas, err = call.registry.Schemas(call.ctx, args[0])
	} else {
		schemas, err = call.registry.AllSchemas(sr.WithParams(call.ctx, sr.LatestOnly))
	}
	if err != nil {
		return err
	}
	var listed []listedSchema
	for _, s := range schemas {
		listed = append(listed, newListedSchema(s))
	}
	slices.SortFunc(listed, func(a, b listedSchema) int { return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version) })
	return list(call.printer, listed, "There are no schemas that this login may see. Add one with: penstock schema register TOPIC-value FILE",
		[]string{"SUBJECT", "VERSION", "ID", "FORMAT"},
		func(s listedSchema) []string {
			return []string{s.Subject, fmt.Sprint(s.Version), fmt.Sprint(s.ID), s.Format}
		})
}

// addVersionFlag returns a way to read it, which gives latestVersion if it is absent.
func addVersionFlag(cmd *cobra.Command, usage string) func() (int, error) {
	version := cmd.Flags().Int("version", 0, usage)
	return func() (int, error) {
		if cmd.Flags().Changed("version") && *version < 1 {
			return 0, errors.New("--version must be at least 1")
		}
		return cmp.Or(*version, latestVersion), nil
	}
}

func newSchemaShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show SUBJECT", Short: "Print a schema", Example: "  penstock schema show orders-value --version 1 > order.avsc", Args: namesBetween(1, 1)}
	readVersion := addVersionFlag(cmd, "version `N` (default: the latest)")
	return withRegistryFlags(cmd, func(call registryCall, args []string) error {
		version, err := readVersion()
		if err != nil {
			return err
		}
		found, err := call.registry.SchemaByVersion(call.ctx, args[0], version)
		if err != nil {
			return err
		}
		shown := newListedSchema(found)
		shown.Schema, shown.References = found.Schema.Schema, found.References
		text := strings.TrimSuffix(shown.Schema, "\n") + "\n"
		var indented bytes.Buffer
		if json.Indent(&indented, []byte(text), "", "  ") == nil {
			text = indented.String()
		}
		if show.IsTerminal(cmd.OutOrStdout()) {
			text = show.Document(text)
		}
		return answer(call.printer, shown, text)
	})
}

func newSchemaDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete SUBJECT",
		Short:   "Delete a subject, or one of its versions",
		Long:    "A deleted schema can still be found by its id, so records that were written with it stay readable. --permanent ends that.",
		Example: "  penstock schema delete orders-value --version 2 --yes",
		Args:    namesBetween(1, 1),
	}
	readVersion := addVersionFlag(cmd, "only version `N`")
	permanent := cmd.Flags().Bool("permanent", false, "for good, even if it is deleted already")
	yes := addYesFlag(cmd)
	return withRegistryFlags(cmd, func(call registryCall, args []string) error {
		version, err := readVersion()
		if err != nil {
			return err
		}
		what, remove := "every version of "+args[0], func(how sr.DeleteHow) ([]int, error) { return call.registry.DeleteSubject(call.ctx, args[0], how) }
		if version != latestVersion {
			what, remove = fmt.Sprintf("version %d of %s", version, args[0]), func(how sr.DeleteHow) ([]int, error) {
				return []int{version}, call.registry.DeleteSchema(call.ctx, args[0], version, how)
			}
		}
		if *permanent {
			what += " for good"
		}
		if err := confirm(cmd, *yes, "Delete "+what+"?"); err != nil {
			return err
		}
		versions, err := remove(sr.SoftDelete)
		if refused, ok := errors.AsType[*sr.ResponseError](err); *permanent && (err == nil || ok && refused.StatusCode == http.StatusNotFound) {
			versions, err = remove(sr.HardDelete) // which a registry allows only after the other
		}
		if err != nil {
			return err
		}
		return answer(call.printer, map[string][]int{"deleted_versions": versions}, sentence("Deleted %s.", what))
	})
}
