package load

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// answer gives the producer an answer for each code, in the last partition of its oldest requests.
func answer(t *testing.T, p *producer, codes ...int16) {
	t.Helper()
	for _, code := range codes {
		partitions := make([]kmsg.ProduceResponseTopicPartition, p.run.shape.BatchesPerRequest)
		partitions[len(partitions)-1].ErrorCode = code
		resp := kmsg.ProduceResponse{Version: ProduceVersion, Topics: []kmsg.ProduceResponseTopic{{Topic: "test", Partitions: partitions}}}
		p.input = resp.AppendTo(make([]byte, answerBytesBeforeBody))
		binary.BigEndian.PutUint32(p.input, uint32(len(p.input)-4))
		binary.BigEndian.PutUint32(p.input[4:], uint32(p.answered))
		if err := p.takeAnswers(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRefusedRequestsAreSentAgainUnchanged(t *testing.T) {
	topic := topicAt("", keyed)
	r := newRun(topic, Plan{Resend: true})
	p := newProducer(r, 0, topic.Leaders[0].Partitions)
	sent := bytes.Clone(p.nextBurst())

	answer(t, p, 0, 0, kerr.NotEnoughReplicas.Code, kerr.OutOfOrderSequenceNumber.Code)
	if r.now = resendAfter; len(p.nextBurst()) > 0 {
		t.Fatal("requests left while one was unanswered")
	}
	answer(t, p, 0)
	if r.now = resendAfter - 1; len(p.nextBurst()) > 0 {
		t.Fatal("requests left during the pause")
	}
	if r.now = resendAfter; !bytes.Equal(p.nextBurst(), sent[2*p.frameBytes:]) {
		t.Fatal("what is sent again is not the last three requests")
	}
	answer(t, p, 0, 0, 0)
	if r.written != 30 || r.acknowledged != 30 || r.result.Resent != 18 || r.backingOff != 0 {
		t.Fatalf("%d records written, %d acknowledged, %d sent again; want 30, 30, 18", r.written, r.acknowledged, r.result.Resent)
	}
}

func TestWithoutIdempotenceOnlyWhatWasNotStoredIsSentAgain(t *testing.T) {
	topic := topicAt("", Shape{Partitions: 2, Producers: 1, InFlight: 4, BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 16})
	r := newRun(topic, Plan{Resend: true, RecordsPerSecond: 1})
	p := newProducer(r, 0, topic.Leaders[0].Partitions)
	r.now = 3 * time.Second
	sent := slices.Collect(slices.Chunk(bytes.Clone(p.nextBurst()), p.frameBytes))

	answer(t, p, kerr.NotEnoughReplicas.Code, 0, kerr.NotEnoughReplicas.Code, 0)
	r.now += resendAfter
	binary.BigEndian.PutUint32(sent[0][frameCorrelationAt:], 2)
	binary.BigEndian.PutUint32(sent[2][frameCorrelationAt:], 3)
	if !bytes.Equal(p.nextBurst(), slices.Concat(sent[0], sent[2])) || !slices.Equal(p.due[2:], []time.Duration{0, 2 * time.Second}) {
		t.Fatalf("what is sent again is not the first and the third request, or they are due at %v", p.due[2:])
	}
	answer(t, p, 0, 0)
	if r.written != 4 || r.acknowledged != 4 || r.result.Resent != 2 || p.mayResend(kerr.NotEnoughReplicasAfterAppend) {
		t.Fatalf("%d records written, %d acknowledged, %d sent again; want 4, 4, 2, and none after an append", r.written, r.acknowledged, r.result.Resent)
	}
}
