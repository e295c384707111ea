package compat

import "context"

// clients is every client under test, one row for each way of using it that
// looks different on the wire.
var clients = []client{
	{name: "kcat", codecs: allCodecs, produce: kcatProduce, consume: kcatConsume},
	{name: "java-console", codecs: allCodecs, produce: javaProduce, consume: javaConsume, slowToStart: true},
	{name: "franz-go", codecs: allCodecs, produce: franzProduce, consume: franzConsume},
	{name: "sarama", codecs: allCodecs, produce: saramaDefault.produce, consume: saramaDefault.consume},
	{name: "sarama-idempotent", codecs: allCodecs, produce: saramaIdempotent.produce, consume: saramaIdempotent.consume, transact: saramaTransact},
	{name: "kafka-go", codecs: allCodecs, produce: kafkaGoProduceAcked, consume: kafkaGoConsume},
	{name: "kafka-go-acks0", codecs: allCodecs, produce: kafkaGoProduceUnacked, consume: kafkaGoConsume, mayReorder: true},
	{name: "kafka-go-conn", codecs: allCodecs, produce: kafkaGoConnProduce, consume: kafkaGoConnConsume},
	confluentKafka.client("confluent-kafka", allCodecs...),
	confluentKafka848.client("confluent-kafka-kip848", none),
	kafkaPython.client("kafka-python", allCodecs...),
	aiokafka.client("aiokafka", allCodecs...),
	kafkajs.client("kafkajs", none, gzip),
}

type client struct {
	name   string
	codecs []codec
	// produce writes records, spread over all the partitions.
	produce func(ctx context.Context, to target, compression codec, records []record) error
	// consume joins the group, reads count records from its committed offsets
	// or else from the start, commits, and leaves.
	consume func(ctx context.Context, from target, count int) ([]record, error)
	// transact, if set, runs transactions one after another with one producer.
	// consume must then read only what is committed.
	transact func(ctx context.Context, to target, transactions []transaction) error
	// slowToStart shares the codecs out among the brokers, instead of trying each on all.
	slowToStart bool
	// mayReorder is for a producer that spreads one partition's batches over
	// several connections without waiting for answers.
	mayReorder bool
}

// target is where a client reads and writes.
type target struct{ addr, topic, group string }

// record is one line of the file.
type record struct {
	key       string // the line's number
	value     string // its text, which may be empty
	partition int    // set by consumers
}

// transaction writes records, spread over all the partitions, and an offset of
// the target's group for one partition.
type transaction struct {
	Records   []record `json:"records"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Commit    bool     `json:"commit"` // or else abort
}

// codec has the value of a batch's compression bits.
type codec int8

const (
	none codec = iota
	gzip
	snappy
	lz4
	zstd
)

var allCodecs = []codec{none, gzip, snappy, lz4, zstd}

// String is the name that Kafka's own settings use.
func (c codec) String() string { return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c] }
