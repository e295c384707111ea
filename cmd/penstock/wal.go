package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

const dataDirFlag = "data-dir"

func newWALCommand() *cobra.Command {
	return newParent("wal", "Check and read the logs on this machine's disks", newVerifyCommand(), newDumpCommand(), newSalvageCommand())
}

// walFlags say where a broker's files are.
type walFlags struct{ file, dir string }

func (f *walFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.file, "config", "", "the broker's configuration `FILE`, to find its directories and topics")
	cmd.Flags().StringVar(&f.dir, dataDirFlag, "", "the broker's data `DIR`, or one WAL directory")
}

// site is a broker's files.
type site struct {
	cfg   config.Config
	roots []string
	// whole says that roots are all of the broker's, so that a log which they lack is missing.
	whole bool
}

func (f *walFlags) locate() (s site, err error) {
	sources := config.Sources{File: f.file, Environ: os.Environ(), Flags: map[string]string{}}
	lone := f.dir != "" && wal.IsDirectory(vfs.ReadOnly, f.dir)
	if lone && f.file == "" { // where it is by default
		sources.Flags[dataDirFlag] = filepath.Join(f.dir, "..")
	} else if !lone && f.dir != "" {
		sources.Flags[dataDirFlag] = f.dir
	}
	if s.cfg, err = config.Load(sources); err != nil {
		return s, err
	}
	if s.roots, s.whole = s.cfg.WALRoots(), !lone; lone {
		s.roots = []string{f.dir}
	}
	return s, nil
}

// topics returns the metadata's topics by id.
func (s *site) topics(cmd *cobra.Command) (map[meta.TopicID]*meta.Topic, error) {
	topics, err := broker.PeekTopics(cmd.Context(), &s.cfg)
	if err != nil {
		return nil, fmt.Errorf("the topics' names cannot be read: %w", printable(err))
	}
	byID := make(map[meta.TopicID]*meta.Topic, len(topics))
	for _, topic := range topics {
		byID[topic.ID] = topic
	}
	return byID, nil
}

// holds reports whether the broker should have a partition's log.
func (s *site) holds(p meta.Partition) bool {
	return p.Holder != meta.NoNode && (p.Holder == s.cfg.NodeID || !s.cfg.Cluster.Enabled())
}

func newSalvageCommand() *cobra.Command {
	var flags walFlags
	cmd := &cobra.Command{
		Use:   "salvage [DIR]",
		Short: "Let a WAL directory whose journal is damaged open again",
		Long: "Salvage writes what is intact of a damaged journal to the segments, and sets the journal aside. It deletes nothing,\n" +
			"and leaves alone a directory whose journal is intact. The broker must be stopped.\n" +
			"Nothing says whose records the damaged part had, so the next start rebuilds each of the directory's logs. That\n" +
			"needs free space for what the store lacks. A partition that the write buffer cannot complete stays offline\n" +
			"until penstock cluster accept-loss, which keeps its intact records.",
		Args: atMostOneDir(&flags),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.locate()
			for _, root := range s.roots {
				err = errors.Join(err, salvage(cmd, root))
			}
			return err
		},
	}
	flags.addTo(cmd)
	return cmd
}

func atMostOneDir(flags *walFlags) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && (flags.dir != "" || args[0] == "") {
			return withHelpHint(cmd, errors.New("give one directory, or none"))
		}
		flags.dir = cmp.Or(append(args, flags.dir)...)
		return nil
	}
}

func salvage(cmd *cobra.Command, root string) error {
	logs, salvaged, err := wal.SalvageJournals(vfs.OS, root)
	text := "the journal is intact, so nothing was changed"
	switch {
	case errors.Is(err, wal.ErrLocked):
		return fmt.Errorf("a broker is using %s; stop it first", show.Text(root))
	case err != nil:
		return printable(err)
	case salvaged:
		text = fmt.Sprintf("the journal is set aside. Start the broker to rebuild %s, and then see penstock cluster status", english.Plural(logs, "log", ""))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s.\n", show.Text(root), text)
	return err
}
