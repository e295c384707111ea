package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/position"
	"github.com/penstock-io/penstock/cmd/penstock/internal/records"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

type consumeFlags struct {
	records.Selection
	records.Printer
	fromStart bool
	offset    int64
	since     string
}

func newConsumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: "Consume prints committed records, by default those that arrive from now on, until Ctrl-C.\n" +
			"A pipe or a file gets each value's exact bytes and a newline. On a terminal, control characters are spelled out.\n" +
			`With --json each record is a line that loses nothing: bytes that are not UTF-8 become {"base64": "..."}.`,
		Example: "  penstock topic consume orders --stop-at-end\n" +
			"  penstock topic consume orders --since 15m --verbose\n" +
			"  penstock topic consume orders --group audit --from-start --count 100 --json",
		Args: namesBetween(1, 1),
	}
	var f consumeFlags
	cmd.Flags().BoolVar(&f.fromStart, "from-start", false, "start at the oldest record")
	cmd.Flags().Int64VarP(&f.offset, "offset", "o", 0, "start at offset `N` in each partition; -10 is ten before the end")
	cmd.Flags().StringVar(&f.since, "since", "", "start at a `TIME`, such as 2026-03-01T09:30 (UTC), or 15m for so long ago")
	cmd.Flags().StringVarP(&f.Group, "group", "g", "", "join `GROUP`, start at its offsets where it has some, and commit what is printed")
	cmd.Flags().Int32SliceVarP(&f.Partitions, "partition", "p", nil, "read only partition `N`; may be repeated")
	cmd.Flags().Int64VarP(&f.Count, "count", "n", 0, "stop after `N` records")
	cmd.Flags().BoolVarP(&f.StopAtEnd, "stop-at-end", "e", false, "stop at the present end; unless told otherwise, start at the oldest record")
	cmd.Flags().BoolVarP(&f.Verbose, "verbose", "v", false, "also print the partition, offset, time, key and headers")
	cmd.Flags().StringVarP(&f.KeySeparator, "key-separator", "K", "", "print the key and this `TEXT` before each value; \\t is a tab")
	cmd.Flags().StringVar(&f.Terminator, "terminator", "\n", "print this `TEXT` after each value; it may be empty")
	withKafkaFlags(cmd, f.consume)
	cmd.MarkFlagsMutuallyExclusive("from-start", "offset", "since")
	cmd.MarkFlagsMutuallyExclusive("json", "verbose", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("json", "verbose", "terminator")
	return cmd
}

func (f *consumeFlags) start(cmd *cobra.Command) (position.Place, error) {
	given := cmd.Flags().Changed
	switch {
	case given("count") && f.Count < 1:
		return position.Place{}, errors.New("--count must be at least 1")
	case given("group") && f.Group == "":
		return position.Place{}, errors.New("--group is empty")
	case given("group") && (given("offset") || given("since") || given("partition")):
		return position.Place{}, advised{errors.New("a group has its own offsets and partitions"), "To move them, see penstock group reset --help"}
	case given("offset"):
		return position.Place{Kind: position.Offset, Value: f.offset}, nil
	case given("since"):
		return position.ParseTime(f.since, time.Now())
	case f.fromStart || f.StopAtEnd:
		return position.Place{Kind: position.Start}, nil
	}
	return position.Place{Kind: position.End}, nil
}

func (f *consumeFlags) consume(call kafkaCall, args []string) (err error) {
	if f.From, err = f.start(call.cmd); err != nil {
		return err
	}
	out, notes := call.cmd.OutOrStdout(), call.cmd.ErrOrStderr()
	f.Topic, f.JSON, f.Escape = args[0], call.asJSON, show.IsTerminal(out)
	f.KeySeparator, f.Terminator = unescape(f.KeySeparator), unescape(f.Terminator)
	if show.IsTerminal(notes) && f.From.Kind == position.End && f.Group == "" {
		call.cmd.PrintErrln("Waiting for new records; --from-start also prints the old ones. Ctrl-C ends.")
	}
	progress := show.NewProgress(io.Discard)
	if isRegularFile(out) { // what goes into a pipe may well come out on the same terminal
		progress = show.NewProgress(notes)
	}

	// A signal or a closed pipe ends the read in good order, so that a group commits and is left. A second signal kills.
	ctx, release := signal.NotifyContext(call.ctx, syscall.SIGINT, syscall.SIGTERM)
	defer release()
	context.AfterFunc(ctx, release)
	signal.Ignore(syscall.SIGPIPE)

	collectLessOften()
	printed, err := records.Consume(ctx, call.client, call.options, f.Selection, f.Printer, out, progress)
	switch {
	case errors.Is(err, syscall.EPIPE):
		return nil
	case err == nil && ctx.Err() != nil && (f.StopAtEnd || f.Count > 0):
		return errors.New("interrupted before the end")
	case err == nil && printed == 0 && f.StopAtEnd && show.IsTerminal(notes):
		call.cmd.PrintErr(sentence("There are no records to read. Write some with: penstock topic produce %s", f.Topic))
	}
	return err
}

func isRegularFile(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
