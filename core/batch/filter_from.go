package batch

// From returns b without its records below offset. The result is valid until the filter's next call.
func (f *Filter) From(b Batch, offset int64) (Batch, error) {
	if b.BaseOffset() >= offset {
		return b, nil
	}
	b, _, err := f.Apply(b, 0, func(record *Record) Verdict {
		if record.Offset < offset {
			return Drop
		}
		return Keep
	})
	return b, err
}
