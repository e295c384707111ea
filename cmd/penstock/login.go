package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/config"
)

// Secrets have no flags, since anyone on the machine can read a command line.
const (
	userVariable     = "PENSTOCK_USER"
	passwordVariable = "PENSTOCK_PASSWORD"
	tokenVariable    = "PENSTOCK_TOKEN"
)

// login is how a command secures its connection to a broker and says who it is, whatever the protocol.
type login struct {
	files                 config.TLSClient
	user, password, token string
}

func (l *login) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.files.CAFile, "tls-ca", "", "use TLS, and trust the authorities in this PEM `FILE` instead of the system's")
	cmd.Flags().StringVar(&l.files.CertFile, "tls-cert", "", "use TLS, and show the client certificate in this PEM `FILE`")
	cmd.Flags().StringVar(&l.files.KeyFile, "tls-key", "", "the PEM `FILE` with that certificate's key")
	cmd.Flags().StringVar(&l.user, "user", "", "log in as `NAME` (default: $"+userVariable+") with $"+passwordVariable+"; or set $"+tokenVariable)
}

// readVariables completes what the flags have said.
func (l *login) readVariables() error {
	l.user, l.password, l.token = cmp.Or(l.user, os.Getenv(userVariable)), os.Getenv(passwordVariable), os.Getenv(tokenVariable)
	switch {
	case (l.files.CertFile == "") != (l.files.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case l.token != "" && l.user != "":
		return fmt.Errorf("log in either with %s or as a user, not both", tokenVariable)
	case l.user != "" && l.password == "":
		return fmt.Errorf("the user's password must be in %s", passwordVariable)
	case l.user == "" && l.password != "":
		return fmt.Errorf("%s needs a user: give --user, or set %s", passwordVariable, userVariable)
	}
	return nil
}

func (l *login) hasSecret() bool { return l.password != "" || l.token != "" }

// tlsConfig is nil unless a flag asks for TLS, or it is wanted anyway.
func (l *login) tlsConfig(wanted bool) (*tls.Config, error) {
	if !wanted && l.files == (config.TLSClient{}) {
		return nil, nil
	}
	return l.files.Load()
}
