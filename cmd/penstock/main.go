// Command penstock runs a Kafka-compatible broker.
//
// It holds the subcommands, flags and signal handling, and nothing else: whatever a test should be able to start in
// its own process belongs in core/broker.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// errLogged stands for a failure that is already in the log, where a line of plain text would break a JSON stream.
var errLogged = errors.New("see the log")

func main() {
	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	if !errors.Is(err, errLogged) {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false // the help lists commands in the order in which one needs them
	root := &cobra.Command{
		Use:   "penstock",
		Short: "A Kafka-compatible broker",
		Example: "  penstock serve\n" +
			"  penstock topic create orders\n" +
			"  echo hello | penstock topic produce orders\n" +
			"  penstock topic consume orders --stop-at-end",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(withHelpHint)
	addSection(root, "Run a broker:", newServeCommand(), newConfigCommand(), newDoctorCommand())
	addSection(root, "Work with data, on Penstock or any Kafka:", newTopicCommand(), newGroupCommand(), newSchemaCommand(), newBenchCommand())
	addSection(root, "Control access:", newUserCommand(), newACLCommand(), newQuotaCommand())
	addSection(root, "Operate and recover:", newClusterCommand(), newArchiveCommand(), newWALCommand(), newMetadataCommand(), newRestoreCommand())
	addVersion(root)
	return root
}

// addSection lists commands under a title in the root's help.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// newParent returns a command that only holds others.
func newParent(name, short string, members ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use:   name,
		Short: short,
		// Without these two, cobra answers a mistyped subcommand with the help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(members...)
	return parent
}
