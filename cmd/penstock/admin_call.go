package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/config"
)

const adminAddrFlag = string(config.AdminPort)

// adminCall is one run of a command that talks to a broker's admin listener.
type adminCall struct {
	printer
	ctx    context.Context
	client *admin.Client
}

// withAdminFlags makes cmd find the broker from the same sources as serve, and then run.
func withAdminFlags(cmd *cobra.Command, run func(call adminCall, args []string) error) *cobra.Command {
	var (
		file string
		as   login
	)
	cmd.Flags().SortFlags = false
	cmd.Flags().String(adminAddrFlag, "", "`[https://]HOST:PORT` of the broker's admin listener (default: "+config.Default().Admin.ListenAddr+")")
	cmd.Flags().StringVar(&file, "config", "", "the broker's configuration `FILE`, to read that address from")
	out := newPrinter(cmd)
	as.addFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		client, err := newAdminClient(config.Sources{File: file, Environ: os.Environ(), Flags: givenFlags(cmd)}, &as)
		if err != nil {
			return err
		}
		return adminAdvice(run(adminCall{*out, cmd.Context(), client}, args))
	}
	return cmd
}

func newAdminClient(sources config.Sources, as *login) (*admin.Client, error) {
	addr, secured, err := as.reachHTTP(sources, config.AdminPort)
	if err != nil {
		return nil, err
	}
	return admin.NewClient(addr, admin.Access{TLS: secured, User: as.user, Password: as.password, Token: as.token}), nil
}

// adminAdvice makes an error printable, and adds what to do about it.
func adminAdvice(err error) error {
	switch {
	case errors.Is(err, admin.ErrUnreachable):
		return advised{err, "Start the broker, or say where it is with --" + adminAddrFlag + " or --config"}
	case errors.Is(err, admin.ErrNeedsTLS):
		return advised{err, "Give --tls-ca, or put https:// before the --" + adminAddrFlag}
	case errors.Is(err, admin.ErrLogin):
		return advised{err, loginAdvice}
	}
	return printable(err)
}
