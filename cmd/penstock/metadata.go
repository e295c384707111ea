package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal/vfs"
)

// maxSavedBytes is far beyond any backup. It keeps the wrong file from exhausting memory.
const maxSavedBytes = 1 << 30

func newMetadataCommand() *cobra.Command {
	return newParent("metadata", "Back up and restore topics, settings, schemas, users, ACLs and quotas",
		newBackupCommand(), newSurveyCommand(), newMetadataRestoreCommand())
}

// withSavedFile gives cmd serve's flags, --json, and a file as its argument.
func withSavedFile(cmd *cobra.Command, run func(out printer, cfg *config.Config, file string) error) *cobra.Command {
	cmd.Args = exactArgs(1)
	out := newPrinter(cmd)
	return withBrokerFlags(cmd, func(cfg config.Config) error {
		if cfg.Bus.Type != config.BusLocal {
			return errors.New("a gateway for an outside bus has no metadata")
		}
		return printable(run(*out, &cfg, cmd.Flags().Arg(0)))
	})
}

func newBackupCommand() *cobra.Command {
	return withSavedFile(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save the metadata to a file",
		Long: "Backup reads the data directory or etcd, as the broker's configuration says. The broker may be running.\n" +
			"FILE is replaced at once and whole. Only its owner may read it, since it holds the hashes of passwords.\n" +
			"Records and committed offsets are in the logs, and not in FILE.",
		Example: "  penstock metadata backup metadata.backup --config penstock.yaml",
	}, func(out printer, cfg *config.Config, file string) error {
		backup, err := broker.Backup(out.cmd.Context(), cfg)
		if err == nil {
			err = save(file, backup.Encode)
		}
		if err != nil {
			return fmt.Errorf("cannot back up: %w", err)
		}
		return answer(out, struct {
			File      string    `json:"file"`
			ClusterID string    `json:"cluster_id"`
			SavedAt   time.Time `json:"saved_at"`
			Topics    int       `json:"topics"`
		}{file, backup.ClusterID, backup.SavedAt.UTC(), len(backup.Topics)},
			sentence("Saved the metadata of cluster %s, with %s, to %s.", backup.ClusterID, english.Plural(len(backup.Topics), "topic", ""), file))
	})
}

func newSurveyCommand() *cobra.Command {
	return withSavedFile(&cobra.Command{
		Use:     "survey FILE",
		Short:   "List a stopped broker's logs in a file, for the restore of a cluster",
		Long:    "Survey reads the end of each log in the broker's WAL directories. Give FILE to metadata restore, with --survey.",
		Example: "  penstock metadata survey node2.survey --config penstock.yaml",
	}, func(out printer, cfg *config.Config, file string) error {
		survey, err := broker.Survey(cfg)
		if err == nil && survey.ClusterID == "" {
			err = fmt.Errorf("no broker has used %s; give the broker's --config", english.WordSeries(survey.Missing, "or"))
		}
		if err == nil {
			err = save(file, survey.Encode)
		}
		if err != nil {
			return fmt.Errorf("cannot survey: %w", err)
		}
		return answer(out, struct {
			File   string `json:"file"`
			NodeID int32  `json:"node_id"`
			Logs   int    `json:"logs"`
		}{file, survey.NodeID, len(survey.Logs)},
			sentence("Listed %s of node %d in %s.", english.Plural(len(survey.Logs), "log", ""), survey.NodeID, file))
	})
}

// save replaces a file durably, and whole or not at all. Its mode is 0600.
func save(file string, encode func() ([]byte, error)) error {
	if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() { // a rename would put a file in its place
		return fmt.Errorf("%s is not a regular file", file)
	}
	data, err := encode()
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
	draft, err := os.CreateTemp(dir, "."+filepath.Base(file)+".*")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("create a file in %s: %w", dir, cause.Err)
	} else if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), file)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return vfs.OS.SyncDir(dir)
}

// loadSaved reads what save wrote.
func loadSaved[T any](file string, decode func(name string, data []byte) (T, error)) (none T, _ error) {
	if info, err := os.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSavedBytes) {
		return none, fmt.Errorf("%s is not a file that penstock metadata wrote", file)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return none, err
	}
	return decode(file, data)
}
