package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// requestTimeout is how long a broker may work on one administrative request.
const requestTimeout = time.Minute

// kafkaCall is one run of a command that talks to a Kafka listener.
type kafkaCall struct {
	printer
	ctx     context.Context
	client  *kgo.Client
	admin   *kadm.Client
	options []kgo.Opt // for more clients with the same login
}

// withKafkaFlags makes cmd find the broker from the same sources as serve, log in, and then run. A command adds its
// own flags first, so that its help starts with them.
func withKafkaFlags(cmd *cobra.Command, run func(call kafkaCall, args []string) error) *cobra.Command {
	var as kafkaLogin
	out := newPrinter(cmd)
	as.addFlags(cmd)
	completeFromKafka(cmd, &as)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		options, err := as.options(cmd, "")
		if err != nil {
			return err
		}
		client, err := dialKafka(cmd.Context(), options...)
		if err != nil {
			return err
		}
		defer client.Close()
		admin := kadm.NewClient(client)
		admin.SetTimeoutMillis(int32(requestTimeout.Milliseconds()))
		return kafkaAdvice(run(kafkaCall{*out, cmd.Context(), client, admin, options}, args))
	}
	return cmd
}

// refusal prefers what the broker said about a failure to the stock description of its code.
func refusal(err error, message string) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok && message != "" {
		return explainedError{code, message}
	}
	return err
}

type explainedError struct {
	code    *kerr.Error
	message string
}

func (e explainedError) Error() string { return fmt.Sprintf("%s (%s)", e.message, e.code.Message) }
func (e explainedError) Unwrap() error { return e.code }

// kafkaAdvice makes an error printable, and adds what to do about it. An advised error does not unwrap, so it stays as it is.
func kafkaAdvice(err error) error {
	switch code, refused := errors.AsType[*kerr.Error](err); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return advised{err, "See penstock topic list, or penstock topic create"}
	case errors.Is(err, kerr.SecurityDisabled):
		return advised{err, "Set auth.enabled in the broker's configuration"}
	case refused && strings.HasSuffix(code.Message, "_AUTHORIZATION_FAILED"):
		return advised{err, "This login lacks the right. A superuser can give it with penstock acl grant"}
	}
	return printable(err)
}
