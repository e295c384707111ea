package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/version"
)

// addVersion gives root the version command, and a --version that prints the same line.
func addVersion(root *cobra.Command) {
	build := version.Get()
	root.Version = build.String()
	root.SetVersionTemplate("penstock {{.Version}}\n")

	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show which build this is",
		Example: "  penstock version --json",
		Args:    exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(build)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "penstock", build)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, for scripts")
	root.AddCommand(cmd)
}
