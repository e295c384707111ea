package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/config"
)

// registryCall is one run of a command that talks to a schema registry.
type registryCall struct {
	printer
	ctx      context.Context
	registry *sr.Client
}

// withRegistryFlags is withKafkaFlags for the registry: Penstock's, or any other with Confluent's API.
func withRegistryFlags(cmd *cobra.Command, run func(call registryCall, args []string) error) *cobra.Command {
	var as login
	out := newPrinter(cmd)
	cmd.Flags().SortFlags = false
	cmd.Flags().String(string(config.HTTPPort), "", "`[https://]HOST:PORT` of the schema registry (default: "+config.Default().HTTPAddr+")")
	file := cmd.Flags().String("config", "", "the broker's configuration `FILE`, to read that address from")
	as.addFlags(cmd)
	connect := func() (*sr.Client, error) {
		return newRegistryClient(config.Sources{File: *file, Environ: os.Environ(), Flags: givenFlags(cmd)}, &as)
	}
	completeArgument(cmd, "SUBJECT", func(ctx context.Context) (subjects []string) {
		if registry, err := connect(); err == nil {
			subjects, _ = registry.Subjects(ctx)
		}
		return subjects
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		registry, err := connect()
		if err != nil {
			return err
		}
		return registryAdvice(run(registryCall{*out, cmd.Context(), registry}, args))
	}
	return cmd
}

func newRegistryClient(sources config.Sources, as *login) (*sr.Client, error) {
	addr, secured, err := as.reachHTTP(sources, config.HTTPPort)
	if err != nil {
		return nil, err
	}
	base := "http://" + addr
	if secured != nil {
		base = "https://" + addr
	}
	options := []sr.ClientOpt{sr.URLs(base), sr.UserAgent("penstock"), sr.HTTPClient(&http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: secured, TLSHandshakeTimeout: loginTimeout},
	})}
	switch {
	case as.token != "":
		options = append(options, sr.BearerToken(as.token))
	case as.user != "":
		options = append(options, sr.BasicAuth(as.user, as.password))
	}
	return sr.NewClient(options...)
}

// registryAdvice makes an error printable, and adds what to do about it.
func registryAdvice(err error) error {
	var (
		untrusted *tls.CertificateVerificationError
		unreached *url.Error
		refused   *sr.ResponseError
	)
	switch {
	case errors.As(err, &untrusted):
		return advised{untrusted, dialAdvice(untrusted)}
	case errors.As(err, &unreached):
		return advised{fmt.Errorf("cannot reach the schema registry: %w", unreached),
			"Start the broker, or say where its HTTP listener is with --" + string(config.HTTPPort) + " or --config. For TLS, put https:// before the address"}
	case !errors.As(err, &refused):
	case refused.StatusCode == http.StatusUnauthorized:
		return advised{err, loginAdvice}
	case refused.StatusCode == http.StatusForbidden:
		return advised{err, "A subject has the ACLs of its topic. A superuser can give them with penstock acl grant"}
	case refused.StatusCode == http.StatusConflict:
		return advised{err, "Nothing was registered; penstock schema check lists what is incompatible"}
	case isNotFound(err):
		return advised{err, "See penstock schema list"}
	}
	return printable(err)
}

// isNotFound tells a missing subject or version from a server that is no registry.
func isNotFound(err error) bool {
	refused, ok := errors.AsType[*sr.ResponseError](err)
	return ok && (refused.ErrorCode == sr.ErrSubjectNotFound.Code || refused.ErrorCode == sr.ErrVersionNotFound.Code)
}
