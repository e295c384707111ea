package assignor

// Range cuts each topic into one run of partitions for each subscriber, in the order of the
// members; the first runs are the longer ones. Topics of one size with the same subscribers are cut
// alike, which is what a consumer that joins them by key relies on. Partitions stay where they are
// for as long as the members and their order do.
func Range(topics []Topic, members []Member) [][]Partition {
	assigned := make([][]Partition, len(members))
	for t, takers := range subscribers(topics, members) {
		total, next := int(topics[t].Partitions), int32(0)
		for rank, m := range takers {
			length := total / len(takers)
			if rank < total%len(takers) {
				length++
			}
			for range length {
				assigned[m] = append(assigned[m], Partition{topics[t].ID, next})
				next++
			}
		}
	}
	return assigned
}
