package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/cmd/penstock/internal/records"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	usualBatchBytes   = 1_048_588 // Kafka's default max.message.bytes
	leastBatchBytes   = 512
	largestBatchBytes = 96 << 20 // a request has at most 100 MiB
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

type produceFlags struct {
	format, key, keySeparator, codec string
	headers                          []string
	partition                        int32
	maxBytes                         int
}

func newProduceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE]",
		Short: "Write each line of a file, or of standard input, as a record",
		Long: "Produce sends records in order and without duplicates, and succeeds only when every one is acknowledged (acks=all).\n" +
			"A line loses its LF or CRLF, and the first its byte-order mark. An empty line is an empty value.",
		Example: "  echo hello | penstock topic produce orders\n" +
			"  penstock topic produce orders orders.tsv --key-separator '\\t' --header source=import\n" +
			"  penstock topic consume orders --stop-at-end --json | penstock topic produce copy --input json",
		Args: namesBetween(1, 2),
	}
	var f produceFlags
	cmd.Flags().StringVar(&f.format, "input", string(records.Lines), "the input's `FORM`: lines, json (as consume --json writes) or whole (one record, byte for byte)")
	cmd.Flags().StringVarP(&f.key, "key", "k", "", "give every record this `KEY`")
	cmd.Flags().StringVarP(&f.keySeparator, "key-separator", "K", "", "each line is a key, this `TEXT` and a value; \\t is a tab")
	cmd.Flags().StringArrayVarP(&f.headers, "header", "H", nil, "give every record the header `NAME=VALUE`; may be repeated")
	cmd.Flags().Int32VarP(&f.partition, "partition", "p", 0, "write to partition `N` (default: by the key, as Java's client does)")
	cmd.Flags().StringVarP(&f.codec, "compression", "z", "none", "`CODEC`: none, gzip, snappy, lz4 or zstd")
	cmd.Flags().IntVar(&f.maxBytes, "max-bytes", 0, "at most `N` bytes in a batch (default: the topic's max.message.bytes, if this login may see it)")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	completeFlag(cmd, "input", choices(string(records.Lines), string(records.JSON), string(records.Whole)))
	completeFlag(cmd, "compression", choices(slices.Sorted(maps.Keys(codecs))...))
	return withKafkaFlags(cmd, f.produce)
}

func (f *produceFlags) produce(call kafkaCall, args []string) error {
	options, err := f.options(call, args[0])
	if err != nil {
		return err
	}
	input, err := f.input(call, args[0])
	if err != nil {
		return err
	}
	stream, progress := os.Stdin, show.NewProgress(call.cmd.ErrOrStderr())
	if len(args) == 2 && args[1] != "-" {
		if stream, err = os.Open(args[1]); err != nil {
			return err
		}
		defer stream.Close()
	} else if show.IsTerminal(stream) {
		call.cmd.PrintErrln("Type the records. Ctrl-D ends.")
		progress = show.NewProgress(io.Discard)
	}
	collectLessOften()
	done, err := records.Produce(call.ctx, options, input, stream, progress)
	if err != nil {
		return fmt.Errorf("producing to %s failed: %w", args[0], err)
	}
	return answer(call.printer, done, sentence("Produced %s %s (%s) to %s.",
		show.Count(done.Records), english.PluralWord(int(done.Records), "record", ""), show.Size(done.Bytes), args[0]))
}

func (f *produceFlags) options(call kafkaCall, topic string) ([]kgo.Opt, error) {
	codec, found := codecs[strings.ToLower(f.codec)]
	if !found {
		return nil, fmt.Errorf("--compression is %q; it takes none, gzip, snappy, lz4 or zstd", f.codec)
	}
	topics, err := findTopics(call, topic)
	if err != nil {
		return nil, err
	}
	options := append(slices.Clone(call.options), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec))
	if !call.cmd.Flags().Changed("partition") {
		return options, nil
	}
	if _, exists := topics[topic].Partitions[f.partition]; !exists {
		return nil, fmt.Errorf("topic %s has no partition %d; its last is %d", topic, f.partition, len(topics[topic].Partitions)-1)
	}
	return append(options, kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(*kgo.Record, int) int { return int(f.partition) }
	}))), nil
}

func (f *produceFlags) input(call kafkaCall, topic string) (in records.Input, err error) {
	in = records.Input{Format: records.Format(strings.ToLower(f.format)), KeySeparator: []byte(unescape(f.keySeparator)), MaxBytes: f.maxBytes}
	switch {
	case !slices.Contains([]records.Format{records.Lines, records.JSON, records.Whole}, in.Format):
		return in, fmt.Errorf("--input is %q; it takes lines, json or whole", f.format)
	case in.Format != records.Lines && f.keySeparator != "":
		return in, errors.New("--key-separator goes only with --input lines")
	case f.maxBytes != 0 && (f.maxBytes < leastBatchBytes || f.maxBytes > largestBatchBytes):
		return in, fmt.Errorf("--max-bytes must be from %d to %d", leastBatchBytes, largestBatchBytes)
	}
	if call.cmd.Flags().Changed("key") {
		in.Key = []byte(f.key)
	}
	for _, header := range f.headers { // in their order, and a name may come twice
		name, value, found := strings.Cut(header, "=")
		if !found {
			return in, fmt.Errorf("--header takes NAME=VALUE, not %q", header)
		}
		in.Headers = append(in.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	if in.MaxBytes == 0 {
		in.MaxBytes, err = batchLimit(call, topic)
	}
	return in, err
}

func batchLimit(call kafkaCall, topic string) (int, error) {
	settings, err := topicSettings(call, topic)
	for _, s := range settings {
		if s.Name == "max.message.bytes" && s.Value != nil {
			limit, err := strconv.Atoi(*s.Value)
			return min(max(limit, leastBatchBytes), largestBatchBytes), err
		}
	}
	return usualBatchBytes, err
}

// collectLessOften suits a command that passes many records through a small heap, where the collector would otherwise
// take a third of the time.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
