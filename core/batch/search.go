package batch

// FindTime returns b's first record among the offsets [from, to) whose time is ms or later. It decodes nothing if
// the header rules that out.
func (r *Reader) FindTime(b Batch, from, to, ms int64) (offset, timestampMs int64, ok bool, err error) {
	if b.MaxTimestamp() < ms {
		return 0, 0, false, nil
	}
	err = r.Each(b, func(record *Record) bool {
		if ok = from <= record.Offset && record.Offset < to && record.TimestampMs >= ms; ok {
			offset, timestampMs = record.Offset, record.TimestampMs
		}
		return !ok && record.Offset < to
	})
	return offset, timestampMs, ok, err
}

// MaxTime returns the greatest time of b's records among the offsets [from, to), or -1. It decodes the records
// only if the range cuts the batch.
func (r *Reader) MaxTime(b Batch, from, to int64) (ms int64, err error) {
	if b.Count() > 0 && from <= b.BaseOffset() && b.NextOffset() <= to {
		return b.MaxTimestamp(), nil
	}
	ms = noTimestamp
	err = r.Each(b, func(record *Record) bool {
		if from <= record.Offset && record.Offset < to {
			ms = max(ms, record.TimestampMs)
		}
		return record.Offset < to
	})
	return ms, err
}
