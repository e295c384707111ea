package main

import (
	"cmp"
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
	"github.com/penstock-io/penstock/core/auth/guard"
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
	var (
		file string
		as   login
	)
	cmd.Flags().SortFlags = false
	cmd.Flags().String(adminAddrFlag, "", "`[https://]HOST:PORT` of the broker's admin listener (default: "+config.Default().Admin.ListenAddr+")")
	cmd.Flags().StringVar(&file, "config", "", "the broker's configuration `FILE`, to read that address from")
	cmd.Flags().BoolVar(&call.asJSON, "json", false, "print JSON, with exact numbers")
	as.addFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if call.client, err = newAdminClient(config.Sources{File: file, Environ: os.Environ(), Flags: givenFlags(cmd)}, &as); err != nil {
			return err
		}
		return withAdvice(run(call, args))
	}
	return cmd
}

// newAdminClient uses TLS if the address, a flag or the broker's configuration says so.
func newAdminClient(sources config.Sources, as *login) (*admin.Client, error) {
	scheme, addr, found := strings.Cut(sources.Flags[adminAddrFlag], "://")
	switch {
	case !found:
		scheme = ""
	case scheme == "http" || scheme == "https":
		sources.Flags[adminAddrFlag] = strings.TrimSuffix(addr, "/")
	default:
		return nil, fmt.Errorf("--%s takes HOST:PORT, after http:// or https:// if you like", adminAddrFlag)
	}
	listener, err := config.AdminListener(sources)
	if err = cmp.Or(err, as.readVariables()); err != nil {
		return nil, err
	}
	secured, err := as.tlsConfig(scheme == "https" || scheme == "" && listener.TLS.Enabled())
	switch {
	case err != nil:
		return nil, err
	case secured != nil && scheme == "http":
		return nil, errors.New("the --tls flags do not go with an http:// address")
	case secured == nil && scheme == "" && as.hasSecret() && !guard.IsLoopbackHost([]byte(listener.ListenAddr)):
		return nil, fmt.Errorf("the login would cross the network as plain text; give --%s as https://%s, or as http://%[2]s if you mean that",
			adminAddrFlag, listener.ListenAddr)
	}
	return admin.NewClient(listener.ListenAddr, admin.Access{TLS: secured, User: as.user, Password: as.password, Token: as.token}), nil
}

// withAdvice makes a call's error safe to print, and adds what to do about it.
func withAdvice(err error) error {
	if err == nil {
		return nil
	}
	text := asText(err.Error())
	switch {
	case errors.Is(err, admin.ErrUnreachable):
		text += "\nStart the broker, or say where it is with --" + adminAddrFlag + " or --config"
	case errors.Is(err, admin.ErrNeedsTLS):
		text += "\nGive --tls-ca, or put https:// before the --" + adminAddrFlag
	case errors.Is(err, admin.ErrLogin):
		text += "\nLog in with --user and " + passwordVariable + ", with " + tokenVariable + ", or with --tls-cert and --tls-key"
	}
	return errors.New(text)
}

// report prints a broker's answer as JSON if that was asked for, and else as layOut has it.
func report[T archive.Status | []archive.Status | cluster.Status | []cluster.Offline | []cluster.Repaired](call adminCall, answer T, layOut func(T) string) error {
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
