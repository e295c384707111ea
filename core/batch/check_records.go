package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxRecordErrors bounds the records that one Error names; a small compressed batch can hold millions.
const maxRecordErrors = 1000

// violation is a rule that a well-formed record breaks.
type violation uint8

const (
	noViolation violation = iota
	missingKey
	timeOutOfRange
	claimsLogAppendTime
)

// survey is what a walk over valid records finds out.
type survey struct {
	maxMs       int64
	misnumbered bool // some record's offset delta is not its position
}

// checkRecords walks b's uncompressed records. Broken framing ends the walk; violations are gathered, so that
// the producer learns which records to blame.
func checkRecords(b Batch, data []byte, rules *Rules) (found survey, err error) {
	var (
		record  rawRecord
		refusal *Error
		at      int
	)
	found.maxMs = noTimestamp
	for i := range b.Count() {
		if at, err = record.parse(data, at); err != nil {
			return survey{}, invalidRecord(i, err)
		}
		ms := record.timestampMs(b)
		found.maxMs = max(found.maxMs, ms)
		if record.offsetDelta != i {
			found.misnumbered = true
		}

		broken := noViolation
		boundsApply := !rules.LogAppendTime && ms != noTimestamp
		switch {
		case rules.RequireKeys && !record.hasKey:
			broken = missingKey
		case boundsApply && (rules.NowMs-ms > rules.BeforeMaxMs || ms-rules.NowMs > rules.AfterMaxMs):
			broken = timeOutOfRange
		case !boundsApply && b.IsLogAppendTime():
			broken = claimsLogAppendTime
		}
		if broken != noViolation {
			refusal = blame(refusal, i, broken, ms, rules)
		}
	}
	if err := checkNoneLeft(b, len(data)-at); err != nil {
		return survey{}, err
	}
	if refusal != nil {
		return survey{}, refusal
	}
	return found, nil
}

// blame adds a record to refusal, which may be nil. A bad time on any record decides the batch's code.
func blame(refusal *Error, index int32, broken violation, ms int64, rules *Rules) *Error {
	if refusal == nil {
		refusal = &Error{
			Code:   kerr.InvalidRecord,
			Reason: fmt.Sprintf("record %d was refused: %s", index, broken.reason(ms, rules)),
		}
	}
	if broken == timeOutOfRange || broken == claimsLogAppendTime {
		refusal.Code = kerr.InvalidTimestamp
	}
	if len(refusal.Records) < maxRecordErrors {
		refusal.Records = append(refusal.Records, RecordError{Index: index, Reason: broken.reason(ms, rules)})
	}
	return refusal
}

func (v violation) reason(ms int64, rules *Rules) string {
	switch {
	case v == missingKey:
		return "a compacted topic needs a key on every record"
	case v == claimsLogAppendTime:
		return "only the broker may mark a timestamp as LogAppendTime"
	case ms < rules.NowMs:
		return fmt.Sprintf("timestamp %d is more than %d ms (message.timestamp.before.max.ms) before the broker's time %d",
			ms, rules.BeforeMaxMs, rules.NowMs)
	default:
		return fmt.Sprintf("timestamp %d is more than %d ms (message.timestamp.after.max.ms) after the broker's time %d",
			ms, rules.AfterMaxMs, rules.NowMs)
	}
}
