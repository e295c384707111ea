package main

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

var errPastRange = errors.New("the range has ended")

// dumper prints a log's batches.
type dumper struct {
	walFlags
	fromOffset, toOffset int64
	withRecords, asJSON  bool

	out      *bufio.Writer
	reader   batch.Reader
	lastFile string
	damaged  bool
}

func newDumpCommand() *cobra.Command {
	d := new(dumper)
	cmd := &cobra.Command{
		Use:   "dump {TOPIC PARTITION | FILE}",
		Short: "Print a log's batches and records",
		Long: "Dump prints the batches that this machine has of a partition, or those of one segment's .log file, which may have\n" +
			"been set aside. TOPIC may also be an id as in the files' names. It changes nothing, and works while the broker\n" +
			"runs. It names damage, goes on behind it, and then exits with status 1.\n" +
			"Keys, values and headers are quoted with escapes. In JSON they are strings, or {\"base64\": …} if they are not UTF-8.",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1 && len(args) != 2:
				return withHelpHint(cmd, errors.New("give a topic and a partition, or a file"))
			case len(args) == 1 && d.walFlags != walFlags{}:
				return withHelpHint(cmd, errors.New("give the topic's partition too; a file needs neither --config nor --data-dir"))
			case d.fromOffset < 0 || d.toOffset < d.fromOffset:
				return errors.New("--from must be at least 0, and --to at least --from")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return printable(d.run(cmd, args)) },
	}
	d.addTo(cmd)
	cmd.Flags().Int64Var(&d.fromOffset, "from", 0, "the first `OFFSET` to print")
	cmd.Flags().Int64Var(&d.toOffset, "to", math.MaxInt64, "the last `OFFSET` to print")
	cmd.Flags().Lookup("to").DefValue = "0" // keeps the number out of the help
	cmd.Flags().BoolVar(&d.withRecords, "records", false, "print the records too")
	cmd.Flags().BoolVar(&d.asJSON, "json", false, "print a line of JSON for each batch and finding")
	return cmd
}

func (d *dumper) run(cmd *cobra.Command, args []string) (err error) {
	d.out = bufio.NewWriter(cmd.OutOrStdout())
	var log *wal.StoredLog
	if len(args) == 1 {
		log, err = wal.StoredSegment(vfs.ReadOnly, args[0])
	} else {
		log, err = d.findLog(cmd, args[0], args[1])
	}
	if err != nil {
		return err
	}
	if len(args) == 2 && log.LocalStart() > max(d.fromOffset, log.StartOffset()) {
		cmd.PrintErrf("note: the offsets below %d are only in the store; a consumer can read them\n", log.LocalStart())
	}
	if _, err = log.Walk(d.fromOffset, wal.Visitor{Batch: d.batch, Finding: d.finding}); errors.Is(err, errPastRange) {
		err = nil
	}
	if err = errors.Join(err, d.out.Flush()); err == nil && d.damaged {
		return errDamaged
	}
	return err
}

func (d *dumper) findLog(cmd *cobra.Command, topic, partition string) (*wal.StoredLog, error) {
	selection, err := parseSelection([]string{topic, partition})
	if err != nil {
		return nil, err
	}
	s, err := d.locate()
	if err != nil {
		return nil, err
	}
	id := wal.ID{Partition: selection.Partition}
	if id.Topic, err = s.topicID(cmd, topic); err != nil {
		return nil, err
	}
	var failures error
	for _, root := range s.roots {
		in, err := wal.Inspect(vfs.ReadOnly, root)
		if failures = errors.Join(failures, err); err != nil || in.Log(id) == nil {
			continue
		}
		for _, f := range in.Findings {
			if f.Kind == wal.BadJournal {
				err = errors.Join(err, d.finding(f))
			}
		}
		return in.Log(id), err
	}
	return nil, errors.Join(fmt.Errorf("partition %d of topic %s has no log in %s", id.Partition, topic, strings.Join(s.roots, " or ")), failures)
}

// topicID prefers a topic that has the name, since one may be named like an id.
func (s *site) topicID(cmd *cobra.Command, name string) (meta.TopicID, error) {
	topics, err := s.topics(cmd)
	for id, topic := range topics {
		if topic.Name == name {
			return id, nil
		}
	}
	if id, notHex := hex.DecodeString(name); notHex == nil && len(id) == len(meta.TopicID{}) {
		return meta.TopicID(id), nil
	}
	if err != nil {
		return meta.TopicID{}, fmt.Errorf("%w; give --config or --data-dir, or the topic's id", err)
	}
	return meta.TopicID{}, errors.New("there is no topic " + strconv.Quote(name))
}

func (d *dumper) finding(f wal.Finding) error {
	if !f.Lost.Empty() && (f.Lost.End <= d.fromOffset || f.Lost.Start > d.toOffset) {
		return nil
	}
	if d.damaged = d.damaged || f.Damage; d.asJSON {
		return show.JSONLine(d.out, dumpedFinding{f})
	}
	_, err := d.out.WriteString(findingLine(f))
	return err
}

func (d *dumper) batch(found wal.Located) error {
	if found.BaseOffset() > d.toOffset {
		return errPastRange
	} else if found.LastOffset() < d.fromOffset {
		return nil
	}
	b := describeBatch(found)
	var undecodable error
	if d.withRecords && !found.IsControl() {
		undecodable = d.reader.Each(found.Batch, func(r *batch.Record) bool {
			if r.Offset >= d.fromOffset && r.Offset <= d.toOffset {
				b.Records = append(b.Records, describeRecord(r))
			}
			return true
		})
	}
	if err := d.print(b); err != nil || undecodable == nil {
		return err
	}
	return d.finding(wal.Finding{Kind: wal.BadBatch, Damage: true, File: found.File, Position: found.Position, Text: undecodable.Error()})
}

func (d *dumper) print(b *dumpedBatch) error {
	if d.asJSON {
		return show.JSONLine(d.out, b)
	}
	text := b.text()
	if b.File != d.lastFile {
		text, d.lastFile = show.Text(b.File)+"\n"+text, b.File
	}
	_, err := d.out.WriteString(text)
	return err
}
