package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

var errDamaged = errors.New("damage was found")

// verifyReport is what verify prints.
type verifyReport struct {
	Damaged     bool               `json:"damaged"`
	Directories []checkedDirectory `json:"directories"`
	Logs        []checkedLog       `json:"logs"`
}

type checkedDirectory struct {
	Path     string        `json:"path"`
	InUse    bool          `json:"in_use"`
	Findings []wal.Finding `json:"findings,omitempty"`
}

type checkedLog struct {
	Topic     string `json:"topic,omitempty"` // empty if the metadata does not have it
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	Directory string `json:"directory,omitempty"` // empty if none has it
	wal.Verdict
}

func newVerifyCommand() *cobra.Command {
	var (
		flags  walFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "verify [DIR]",
		Short: "Read every log, and report damage",
		Long: "Verify reads every segment, index, manifest and journal of a data directory, or of one WAL directory, and checks\n" +
			"their checksums and offsets. It changes nothing, and exits with status 1 if it finds damage. What a crash\n" +
			"normally leaves is no damage: a torn tail, or bytes that only the journal has.\n" +
			"While the broker runs it checks everything but the journals and the very end of each log.",
		Args: atMostOneDir(&flags),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.locate()
			if err != nil {
				return err
			}
			found, err := verify(cmd, &s)
			if err != nil {
				return printable(err)
			}
			err = answer(printer{cmd, asJSON}, found, found.text())
			if found.Damaged {
				return errors.Join(err, errDamaged)
			}
			return err
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, which also lists the intact logs")
	return cmd
}

func verify(cmd *cobra.Command, s *site) (*verifyReport, error) {
	// The metadata comes first, since a log is made before that names its holder.
	topics, namesErr := s.topics(cmd)
	r := &verifyReport{Logs: []checkedLog{}}
	inspections, err := r.inspect(s.roots)
	if err != nil {
		return nil, err
	}
	if len(inspections) == 0 && namesErr != nil {
		return nil, fmt.Errorf("%s: %w; name the broker's data directory, or give --config", s.roots[0], wal.ErrNoWAL)
	}
	if namesErr != nil {
		cmd.PrintErrf("note: %v. Topics go by their ids, and a missing log goes unnoticed; --config may help.\n", namesErr)
	}
	progress := show.NewProgress(cmd.ErrOrStderr())
	defer progress.Clear()
	countBytes := meter(progress, inspections)
	for _, in := range inspections {
		for _, id := range in.Logs() {
			verdict, err := in.Verify(id, countBytes)
			if err != nil {
				return nil, fmt.Errorf("log %v in %s: %w", id, in.Path, err)
			}
			r.add(topics[id.Topic], id, in.Path, verdict)
		}
		if in.Overtaken() {
			return nil, fmt.Errorf("a broker has started on %s meanwhile; run this again", in.Path)
		}
	}
	if s.whole {
		r.addMisplaced(s, topics, inspections)
	}
	slices.SortStableFunc(r.Logs, func(a, b checkedLog) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.TopicID, b.TopicID), cmp.Compare(a.Partition, b.Partition))
	})
	return r, nil
}

// inspect takes a directory that cannot be read for a dead drive, unless this user may not read it.
func (r *verifyReport) inspect(roots []string) (inspections []*wal.Inspection, _ error) {
	for _, root := range roots {
		checked := checkedDirectory{Path: root}
		switch in, err := wal.Inspect(vfs.ReadOnly, root); {
		case err == nil:
			inspections, checked.InUse, checked.Findings = append(inspections, in), in.InUse, in.Findings
		case errors.Is(err, fs.ErrPermission), errors.Is(err, wal.ErrNewerFormat):
			return nil, err
		default:
			checked.Findings = []wal.Finding{{Kind: wal.Unreadable, Damage: true, File: root, Text: errors.Unwrap(err).Error()}}
		}
		r.Directories = append(r.Directories, checked)
		r.Damaged = r.Damaged || slices.ContainsFunc(checked.Findings, func(f wal.Finding) bool { return f.Damage })
	}
	return inspections, nil
}

func (r *verifyReport) add(topic *meta.Topic, id wal.ID, directory string, verdict wal.Verdict) {
	checked := checkedLog{TopicID: fmt.Sprintf("%x", id.Topic), Partition: id.Partition, Directory: directory, Verdict: verdict}
	if topic != nil {
		checked.Topic = topic.Name
	}
	r.Logs, r.Damaged = append(r.Logs, checked), r.Damaged || verdict.Damaged
}

// addMisplaced adds the partitions that the broker should have one log of, and has none or several.
func (r *verifyReport) addMisplaced(s *site, topics map[meta.TopicID]*meta.Topic, inspections []*wal.Inspection) {
	copies := map[wal.ID]int{}
	for _, in := range inspections {
		for _, id := range in.Logs() {
			copies[id]++
		}
	}
	for _, topic := range topics {
		for index, p := range topic.Partitions {
			id := wal.ID{Topic: topic.ID, Partition: int32(index)}
			f := wal.Finding{Kind: wal.MisplacedLog, Damage: true, Text: "its log is in none of the WAL directories"}
			if copies[id] > 1 {
				f.Text = "it has a log in more than one WAL directory"
			}
			if s.holds(p) && copies[id] != 1 {
				r.add(topic, id, "", wal.Verdict{Damaged: true, Findings: []wal.Finding{f}})
			}
		}
	}
}
