package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

// printer is where a command's result goes, and in which form.
type printer struct {
	cmd    *cobra.Command
	asJSON bool
}

func newPrinter(cmd *cobra.Command) *printer {
	p := &printer{cmd: cmd}
	cmd.Flags().BoolVar(&p.asJSON, "json", false, "print JSON, with exact numbers")
	return p
}

// answer prints a result as JSON if that was asked for, and else text, which must have come through package show.
func answer[T any](p printer, result T, text string) error {
	if p.asJSON {
		return show.JSON(p.cmd.OutOrStdout(), result)
	}
	_, err := io.WriteString(p.cmd.OutOrStdout(), text)
	return err
}

// list prints items as a table, or as a JSON array. Where there are none, people are told what to do next.
func list[T any](p printer, items []T, none string, heading []string, row func(T) []string) error {
	if len(items) == 0 {
		return answer(p, []T{}, none+"\n")
	}
	return answer(p, items, tableOf(items, heading, row))
}

func tableOf[T any](items []T, heading []string, row func(T) []string) string {
	rows := [][]string{heading}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return show.Table(rows)
}

// sentence is a line of text that may hold names.
func sentence(format string, values ...any) string {
	return show.Text(fmt.Sprintf(format, values...)) + "\n"
}

func addYesFlag(cmd *cobra.Command) *bool { return cmd.Flags().BoolP("yes", "y", false, "do not ask") }

// confirm returns nil if --yes was given, or a person at a terminal agrees. A script without --yes fails.
func confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	if !show.IsTerminal(os.Stdin) {
		return advised{errors.New(question), "Nothing was changed; add --yes to go ahead"}
	}
	cmd.PrintErr(show.Text(question), " [y/N] ")
	reply, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no reply is no
	if reply = strings.ToLower(strings.TrimSpace(reply)); reply != "y" && reply != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// known is a cell for a number that may be missing.
func known(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}

// remark follows a result with text for people, which JSON has no need of.
func (p printer) remark(text string) error {
	if p.asJSON {
		return nil
	}
	_, err := io.WriteString(p.cmd.OutOrStdout(), "\n"+text)
	return err
}
