package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// brokerConfig keeps everything under root. Segments are small, so that they roll.
func brokerConfig(root string, shards int) config.Config {
	cfg := config.Default()
	cfg.DataDir = root
	cfg.Shards.Count = shards
	cfg.Kafka.ListenAddr, cfg.Admin.ListenAddr, cfg.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0", ""
	cfg.Storage.RotationMaxBytes = 256 << 10
	return cfg
}

// A testBroker is a broker in this process, and one connection to it.
type testBroker struct {
	client
	t    *testing.T
	addr string
	stop func() error // may be called again
}

func startBroker(t *testing.T, disk vfs.FS, cfg config.Config) (*testBroker, error) {
	return startBrokerWith(t, cfg, broker.Options{FS: disk, Logger: errorLogger(t)})
}

func startBrokerWith(t *testing.T, cfg config.Config, options broker.Options) (*testBroker, error) {
	running, err := broker.Start(cfg, options)
	if err != nil {
		return nil, err
	}
	c, err := dial(running.KafkaAddr())
	if err != nil {
		return nil, errors.Join(err, running.Close())
	}
	stop := sync.OnceValue(func() error { return errors.Join(c.Close(), running.Close()) })
	return &testBroker{client: c, t: t, addr: running.KafkaAddr(), stop: stop}, nil
}

func errorLogger(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
}

// mustStartBroker starts a broker that is stopped when the test ends, at the latest.
func mustStartBroker(t *testing.T, disk vfs.FS, cfg config.Config) *testBroker {
	t.Helper()
	b, err := startBroker(t, disk, cfg)
	must(t, err)
	t.Cleanup(func() {
		if err := b.stop(); err != nil {
			t.Logf("stopping the broker: %v", err) // due after a fault; tests that care check it themselves
		}
	})
	return b
}

func (b *testBroker) connect() client {
	b.t.Helper()
	c, err := dial(b.addr)
	must(b.t, err)
	b.t.Cleanup(func() { must(b.t, c.Close()) })
	return c
}

func (b *testBroker) mustCreate(topic string, count int32) (partitions []topicPartition) {
	b.t.Helper()
	must(b.t, b.createTopic(topic, count))
	for partition := range count {
		partitions = append(partitions, topicPartition{topic, partition})
	}
	return partitions
}

func (b *testBroker) mustProduce(p topicPartition, acks int16, values ...[]byte) {
	b.t.Helper()
	_, err := b.produce(p, acks, encode(batch.NoProducer, values...))
	must(b.t, err)
}

// holds checks that a partition serves exactly these values.
func (c client) holds(p topicPartition, want ...[]byte) error {
	got, err := c.readAll(p)
	if err == nil && !slices.EqualFunc(got, want, bytes.Equal) {
		return fmt.Errorf("%v serves %d records that are not the %d due", p, len(got), len(want))
	}
	return err
}

// findSegment returns the path of the segment below root that holds a value.
func findSegment(root string, value []byte) (found string, err error) {
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".log" {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, value) {
			found = path
			return fs.SkipAll
		}
		return err
	})
	if err == nil && found == "" {
		err = fmt.Errorf("no segment below %s holds the value", root)
	}
	return found, err
}

func encode(producer batch.Producer, values ...[]byte) []byte {
	records := make([]batch.Record, len(values))
	for i, value := range values {
		records[i] = batch.Record{TimestampMs: time.Now().UnixMilli(), Value: value}
	}
	return batch.Append(nil, producer, batch.None, records)
}

// A brokerImage is all that a broker has stored, at one moment.
type brokerImage struct {
	wal      *crashfs.Snapshot
	metadata []byte // nil before the store exists
}

func metadataPath(disk *crashfs.FS) string {
	return filepath.Join(disk.Root(), "meta", embedded.FileName)
}

// takeImage copies the metadata store as it is, since bbolt does not go through vfs.
func takeImage(disk *crashfs.FS) (brokerImage, error) {
	image := brokerImage{wal: disk.Snapshot()}
	for { // until two reads agree, so that no commit overlapped the copy
		again, err := os.ReadFile(metadataPath(disk))
		if errors.Is(err, fs.ErrNotExist) {
			return image, nil
		}
		if err != nil || bytes.Equal(again, image.metadata) {
			return image, err
		}
		image.metadata = again
	}
}

func (image brokerImage) putMetadata(disk *crashfs.FS) error {
	if image.metadata == nil {
		return nil
	}
	path := metadataPath(disk)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, image.metadata, 0o600))
}

// restart runs check against a broker that starts from the image after a crash.
func (image brokerImage) restart(t *testing.T, after crash, shards int, check func(client) error) error {
	return after.inspect(image.wal, func(disk *crashfs.FS) error {
		if err := image.putMetadata(disk); err != nil {
			return err
		}
		b, err := startBroker(t, disk, brokerConfig(disk.Root(), shards))
		if err != nil {
			return err
		}
		return errors.Join(check(b.client), b.stop())
	})
}
