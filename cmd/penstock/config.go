package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/config"
)

func newConfigCommand() *cobra.Command {
	return newParent("config", "Work with configuration files", &cobra.Command{
		Use:   "check FILE",
		Short: "Check a configuration file and print the values in force",
		Long: "Check reads FILE and the PENSTOCK_* variables as serve would, and prints the resulting values.\n" +
			"It also reads the TLS files that they name. It opens no port and no data directory.",
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return checkConfig(cmd, args[0]) },
	})
}

func checkConfig(cmd *cobra.Command, file string) error {
	if file == "" {
		return errors.New("the name of the file to check is empty")
	}
	cfg, err := config.Load(config.Sources{File: file, Environ: os.Environ(), Certificates: true})
	if err != nil {
		return err
	}
	for _, notice := range cfg.Notices() {
		cmd.PrintErrln("note:", notice)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), "# The configuration is valid. These values are in force:\n", cfg.YAML())
	return err
}
