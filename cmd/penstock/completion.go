package main

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

// completionTimeout keeps a broker that does not answer from freezing a shell.
const completionTimeout = 2 * time.Second

// shellWord matches the names that are offered: those in which neither a shell nor a terminal sees anything special.
var shellWord = regexp.MustCompile(`^[\pL\pN._][\pL\pN._@/:=,+-]*$`)

// brokerNames has a way to list the names that a placeholder in a usage line, or a flag of that name, stands for.
var brokerNames = map[string]func(context.Context, *kadm.Client) []string{
	"topic": func(ctx context.Context, admin *kadm.Client) []string {
		topics, _ := admin.ListTopics(ctx)
		return topics.Names()
	},
	"group": func(ctx context.Context, admin *kadm.Client) []string {
		groups, _ := admin.ListGroups(ctx)
		return groups.Groups()
	},
	"user": func(ctx context.Context, admin *kadm.Client) []string {
		users, _ := admin.DescribeUserSCRAMs(ctx)
		return slices.Collect(maps.Keys(users))
	},
}

// completeFromKafka completes cmd's TOPIC, GROUP or USER argument, and its --topic and --group.
func completeFromKafka(cmd *cobra.Command, as *kafkaLogin) {
	fetch := func(kind string) func(context.Context) []string {
		return func(ctx context.Context) []string {
			options, err := as.options(cmd, "")
			if err != nil {
				return nil
			}
			admin, err := kadm.NewOptClient(options...)
			if err != nil {
				return nil
			}
			defer admin.Close()
			return brokerNames[kind](ctx, admin)
		}
	}
	for _, flag := range []string{"topic", "group"} {
		if cmd.Flags().Lookup(flag) != nil {
			completeFlag(cmd, flag, offer(fetch(flag)))
		}
	}
	for kind := range brokerNames {
		completeArgument(cmd, strings.ToUpper(kind), fetch(kind))
	}
}

// completeArgument applies if cmd's usage line starts with placeholder. A FILE after it is left to the shell.
func completeArgument(cmd *cobra.Command, placeholder string, fetch func(context.Context) []string) {
	words := strings.Fields(cmd.Use)
	if len(words) < 2 || strings.Trim(words[1], "[.]") != placeholder {
		return
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch {
		case len(args) == 0 || strings.Contains(words[1], "..."):
			return offer(fetch)(cmd, args, typed)
		case len(args) == 1 && strings.Contains(cmd.Use, "FILE"):
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// offer says nothing of failures, which have no place in the middle of a command line.
func offer(fetch func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		fetched := make(chan []string, 1)
		go func() { fetched <- fetch(ctx) }()
		var names []string
		select {
		case names = <-fetched:
		case <-ctx.Done(): // a client in the middle of a handshake takes longer to give up
		}
		slices.Sort(names)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || !shellWord.MatchString(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the command has no such flag
	}
}

func choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
