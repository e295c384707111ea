package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/config"
)

const adminAddrFlag = string(config.AdminPort)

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

func newAdminClient(sources config.Sources, as *login) (*admin.Client, error) {
	addr, secured, err := as.reachHTTP(sources, config.AdminPort)
	if err != nil {
		return nil, err
	}
	return admin.NewClient(addr, admin.Access{TLS: secured, User: as.user, Password: as.password, Token: as.token}), nil
}

// withAdvice makes a call's error safe to print, and adds what to do about it.
func withAdvice(err error) error {
	if err == nil {
		return nil
	}
	text := show.Text(err.Error())
	switch {
	case errors.Is(err, admin.ErrUnreachable):
		text += "\nStart the broker, or say where it is with --" + adminAddrFlag + " or --config"
	case errors.Is(err, admin.ErrNeedsTLS):
		text += "\nGive --tls-ca, or put https:// before the --" + adminAddrFlag
	case errors.Is(err, admin.ErrLogin):
		text += "\n" + loginAdvice
	}
	return errors.New(text)
}

// report prints a broker's answer as JSON if that was asked for, and else as layOut has it.
func report[T any](call adminCall, result T, layOut func(T) string) error {
	return answer(printer{call.cmd, call.asJSON}, result, layOut(result))
}
