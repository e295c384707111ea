package kafka

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/core/config"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

var acks = map[int16]kgo.Acks{config.AcksAll: kgo.AllISRAcks(), 0: kgo.NoAck(), 1: kgo.LeaderAck()}

// clientOptions returns what all the clients of one producer have in common.
func clientOptions(t config.Tuning) ([]kgo.Opt, error) {
	if len(t.BootstrapServers) == 0 { // franz-go would try this machine's port 9092
		return nil, errors.New("there are no bootstrap_servers")
	}
	e := t.Extra
	options := []kgo.Opt{
		kgo.SeedBrokers(t.BootstrapServers...), kgo.ClientID(e.ClientID), kgo.DisableClientMetrics(),
		kgo.RequiredAcks(acks[t.Acks]), kgo.ProducerBatchCompression(codecs[e.Compression]),
		kgo.MaxBufferedRecords(math.MaxInt32), // the dispatcher has the bound
		kgo.DialTimeout(e.ConnectTimeout), kgo.ProduceRequestTimeout(e.RequestTimeout), kgo.RequestTimeoutOverhead(e.SocketTimeout),
		kgo.RecordRetries(e.Retries), kgo.RetryBackoffFn(backoff(e.RetryBackoff, e.RetryBackoffMax)),
		// Most retries wait for new metadata, so its least age is their pause.
		kgo.MetadataMinAge(min(max(e.RetryBackoff, 10*time.Millisecond), e.MetadataMaxAge)), kgo.MetadataMaxAge(e.MetadataMaxAge),
	}
	if t.Acks != config.AcksAll || !e.Idempotence {
		options = append(options, kgo.DisableIdempotentWrite()) // one request at a time then keeps the order
	}
	if e.UsesTLS() {
		settings, err := e.TLS.Load()
		if err != nil {
			return nil, fmt.Errorf("the ssl files of extra: %w", err)
		}
		options = append(options, kgo.DialTLSConfig(settings))
	}
	if e.UsesSASL() {
		options = append(options, kgo.SASL(mechanism(e)))
	}
	return options, nil
}

func mechanism(e config.Extra) sasl.Mechanism {
	login := scram.Auth{User: e.SASLUsername, Pass: string(e.SASLPassword)}
	switch e.SASLMechanism {
	case "SCRAM-SHA-256":
		return login.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return login.AsSha512Mechanism()
	default:
		return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism()
	}
}

// backoff doubles the pause with each failure.
func backoff(first, longest time.Duration) func(failures int) time.Duration {
	return func(failures int) time.Duration {
		return max(first, min(first<<min(max(failures-1, 0), 20), longest))
	}
}
