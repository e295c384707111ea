package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
)

const adminAddrFlag = "admin-addr"

// adminCall is one run of a command that talks to a broker.
type adminCall struct {
	cmd    *cobra.Command
	client *admin.Client
	asJSON bool
}

// withAdminFlags makes cmd find the broker from the same sources as serve, and then run.
func withAdminFlags(cmd *cobra.Command, run func(call adminCall, args []string) error) *cobra.Command {
	call := adminCall{cmd: cmd}
	var file string
	cmd.Flags().SortFlags = false
	cmd.Flags().String(adminAddrFlag, "", "`HOST:PORT` of the broker's admin listener (default: "+config.Default().Admin.ListenAddr+")")
	cmd.Flags().StringVar(&file, "config", "", "the broker's configuration `FILE`, to read that address from")
	cmd.Flags().BoolVar(&call.asJSON, "json", false, "print JSON, with exact numbers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		addr, err := config.AdminAddr(config.Sources{File: file, Environ: os.Environ(), Flags: givenFlags(cmd)})
		if err != nil {
			return err
		}
		call.client = admin.NewClient(addr)
		switch err := run(call, args); {
		case errors.Is(err, admin.ErrUnreachable):
			return fmt.Errorf("%w\nStart the broker, or say where it is with --%s or --config", err, adminAddrFlag)
		case err != nil:
			return errors.New(asText(err.Error()))
		default:
			return nil
		}
	}
	return cmd
}

// report prints a broker's answer as JSON if that was asked for, and else as layOut has it.
func report[T archive.Status | []archive.Status | cluster.Status | []cluster.Offline](call adminCall, answer T, layOut func(T) string) error {
	if !call.asJSON {
		_, err := io.WriteString(call.cmd.OutOrStdout(), layOut(answer))
		return err
	}
	encoder := json.NewEncoder(call.cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(answer)
}

// table aligns rows of cells.
func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = asText(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // a strings.Builder does not fail
	}
	_ = columns.Flush()
	return text.String()
}

// asText spells out the characters that a terminal would obey. An error may quote whatever a store or catalog sent.
func asText(raw string) string {
	var text strings.Builder
	for _, r := range raw {
		if unicode.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return text.String()
}
