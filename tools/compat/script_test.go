package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
)

// script is a client in another language. It reads a scriptJob, and prints the
// records that it consumes.
type script struct {
	interpreter   func() (interpreter, error)
	path          string
	groupProtocol string // for the one client that has a choice
}

var (
	confluentKafka    = script{python, "python/with_confluent_kafka.py", "classic"}
	confluentKafka848 = script{python, "python/with_confluent_kafka.py", "consumer"}
	kafkaPython       = script{interpreter: python, path: "python/with_kafka_python.py"}
	aiokafka          = script{interpreter: python, path: "python/with_aiokafka.py"}
	kafkajs           = script{interpreter: node, path: "node/with_kafkajs.js"}
)

type scriptJob struct {
	Action string `json:"action"` // produce, transact or consume
	Addr   string `json:"addr"`
	Topic  string `json:"topic"`
	Group  string `json:"group"`

	Codec         string        `json:"codec,omitempty"`         // produce
	Records       []record      `json:"records,omitempty"`       // produce
	Transactions  []transaction `json:"transactions,omitempty"`  // transact
	Count         int           `json:"count,omitempty"`         // consume
	GroupProtocol string        `json:"groupProtocol,omitempty"` // consume
}

// MarshalJSON leaves out the partition, which is the client's to choose.
func (r record) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"key": r.key, "value": r.value})
}

func (s script) client(name string, codecs ...codec) client {
	return client{name: name, codecs: codecs, produce: s.produce, consume: s.consume, transact: s.transact}
}

func (s script) produce(ctx context.Context, to target, compression codec, records []record) error {
	_, err := s.run(ctx, to, scriptJob{Action: "produce", Codec: compression.String(), Records: records})
	return err
}

func (s script) transact(ctx context.Context, to target, transactions []transaction) error {
	_, err := s.run(ctx, to, scriptJob{Action: "transact", Transactions: transactions})
	return err
}

func (s script) consume(ctx context.Context, from target, count int) ([]record, error) {
	return s.run(ctx, from, scriptJob{Action: "consume", Count: count, GroupProtocol: s.groupProtocol})
}

func (s script) run(ctx context.Context, at target, job scriptJob) ([]record, error) {
	installed, err := s.interpreter()
	if err != nil {
		return nil, fmt.Errorf("installing the packages for %s: %w", s.path, err)
	}
	job.Addr, job.Topic, job.Group = at.addr, at.topic, at.group
	input, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, installed.program, s.path)
	cmd.Env, cmd.Stdin = append(cmd.Environ(), installed.env...), bytes.NewReader(input)
	return runConsumer(cmd, "")
}
