package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	documented := map[*cobra.Command]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z][a-z -]*)").FindAllSubmatch(page, -1) {
		cmd, rest, err := root.Find(strings.Fields(string(row[1])))
		if err != nil || len(rest) > 0 {
			t.Errorf("the page has %q, which is no command", row[1])
		}
		documented[cmd] = true
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Hidden || documented[cmd] {
			return
		}
		if !cmd.HasSubCommands() {
			t.Errorf("docs/commands.md has no row for %s", cmd.CommandPath())
		}
		for _, member := range cmd.Commands() {
			visit(member)
		}
	}
	visit(root)
}
