package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/schema"
)

const (
	// maxNamedRecords bounds the work on a batch that is refused anyway.
	maxNamedRecords = 100
	// maxValidatedBytes, or max.message.bytes if that is more, bounds the work on a small compressed batch.
	maxValidatedBytes = 4 << 20
	// leastFramingBytes is what any record takes beside its value, so that an uncompressed batch is within that bound.
	leastFramingBytes = 7
	// maxValidationTime is for a schema that makes even small records costly. An ordinary batch takes milliseconds.
	maxValidationTime   = time.Second
	recordsPerClockRead = 16

	// A shard itself validates only so much.
	briefValidationBytes = 64 << 10
	briefValidationTime  = time.Millisecond
)

var (
	errInternalTopic     = errcode.New(kerr.InvalidTopicException, "clients cannot write to an internal topic")
	errLargerThanSegment = errcode.New(kerr.RecordListTooLarge, "the batch is larger than the topic's segment.bytes")
	errTooMuchToValidate = errcode.New(kerr.MessageTooLarge,
		"with penstock.validate.mode=reject, a batch's values may decompress to 4 MiB, or to max.message.bytes if that is more, "+
			"and may take a second to validate")
	// errNoSchema is one that clients retry.
	errNoSchema = errcode.New(kerr.KafkaStorageError, "the topic's schema is being loaded, or cannot be had")
)

// ErrSlowToValidate is AdmitBriefly's for a batch that has passed every check but Validate.
var ErrSlowToValidate = errors.New("the batch must be validated off the shard")

// Admit is the one check of a client's batch, whichever protocol brought it. It returns the batch as it must be
// appended. It may take a second, so it is for goroutines that are not shards.
func (t *Topic) Admit(checker *batch.Checker, payload []byte, allowZstd bool, nowMs int64) (batch.Batch, error) {
	checked, err := t.AdmitBriefly(checker, payload, allowZstd, nowMs)
	if errors.Is(err, ErrSlowToValidate) {
		err = t.Validate(checker.Reader(), checked)
	}
	return checked, err
}

// AdmitBriefly is Admit for a shard.
func (t *Topic) AdmitBriefly(checker *batch.Checker, payload []byte, allowZstd bool, nowMs int64) (batch.Batch, error) {
	if t.Internal {
		return nil, errInternalTopic
	}
	settings := t.Settings
	checked, err := checker.Check(payload, &batch.Rules{
		MaxBytes:      settings.MaxMessageBytes,
		RequireKeys:   settings.Compact,
		AllowZstd:     allowZstd,
		LogAppendTime: settings.LogAppendTime,
		NowMs:         nowMs,
		BeforeMaxMs:   settings.TimestampBeforeMaxMs,
		AfterMaxMs:    settings.TimestampAfterMaxMs,

		MaxDecompressedBytes: t.maxDecompressedBytes,
	})
	switch {
	case err != nil:
		if errors.Is(err, kerr.MessageTooLarge) && len(payload) <= settings.MaxMessageBytes {
			t.decompressionAlarm.Raise(err.Error(), t.Name)
		}
		return nil, err
	case int64(len(checked)) > settings.SegmentBytes:
		return nil, errLargerThanSegment
	case !settings.ValidateReject:
	case len(checked) > briefValidationBytes:
		err = ErrSlowToValidate
	default:
		err = t.validate(checker.Reader(), checked, briefValidationBytes, briefValidationTime, ErrSlowToValidate)
	}
	return checked, err
}

// Validate holds each value to the topic's schema. A null one is a tombstone, and has nothing to meet.
func (t *Topic) Validate(reader *batch.Reader, b batch.Batch) error {
	return t.validate(reader, b, max(maxValidatedBytes, t.Settings.MaxMessageBytes), maxValidationTime, errTooMuchToValidate)
}

// validate gives up with tooMuch once it is out of bytes or patience.
func (t *Topic) validate(reader *batch.Reader, b batch.Batch, bytesLeft int, patience time.Duration, tooMuch error) error {
	contract, err := t.values.Cached()
	if err != nil {
		return errNoSchema
	}
	var (
		failed      []batch.RecordError
		unavailable bool
		index       int32
		began       = time.Now()
	)
	err = reader.Each(b, func(record *batch.Record) bool {
		if (index+1)%recordsPerClockRead == 0 && time.Since(began) > patience {
			bytesLeft = -1
			return false
		}
		if record.Value != nil {
			if bytesLeft -= leastFramingBytes + len(record.Value); bytesLeft < 0 {
				return false
			}
			violation := contract.Validate(record.Value)
			if unavailable = errors.Is(violation, schema.ErrUnavailable); violation != nil && !unavailable {
				failed = append(failed, batch.RecordError{Index: index, Reason: violation.Error()})
			}
		}
		index++
		return !unavailable && len(failed) < maxNamedRecords
	})
	switch {
	case bytesLeft < 0 && errors.Is(tooMuch, ErrSlowToValidate): // the full pass names all the bad records
		return tooMuch
	case len(failed) > 0:
		reason := fmt.Sprintf("record %d does not meet the topic's schema: %s", failed[0].Index, failed[0].Reason)
		return &batch.Error{Code: kerr.InvalidRecord, Reason: reason, Records: failed}
	case unavailable:
		return errNoSchema
	case bytesLeft < 0:
		return tooMuch
	}
	return err
}
