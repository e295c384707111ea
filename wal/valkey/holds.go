package valkey

// Holds reports whether Read is likely to find offset, and soon. It is for the shard.
func (s *Stream) Holds(offset int64) bool { return !s.stalled && offset >= s.first.Load().offset }
