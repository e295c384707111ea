package compare

import "testing"

func TestCeilingIsTheHighestBucketThatAnyShardUsed(t *testing.T) {
	stalls := readings{
		`stall_bucket{shard="0",le="0.001"}`: 9, `stall_bucket{shard="1",le="0.001"}`: 4,
		`stall_bucket{shard="0",le="0.005"}`: 9, `stall_bucket{shard="1",le="0.005"}`: 5,
		`stall_bucket{shard="0",le="0.01"}`: 9, `stall_bucket{shard="1",le="0.01"}`: 5,
		`stall_bucket{shard="0",le="+Inf"}`: 9, `stall_bucket{shard="1",le="+Inf"}`: 5,
		`stall_count{shard="0"}`: 9, `stall_count{shard="1"}`: 5,
	}
	if got, err := stalls.ceiling("stall"); got != 0.005 || err != nil {
		t.Errorf("the ceiling is %v, %v; want 0.005", got, err)
	}
	if got := stalls.sum("stall_count"); got != 14 {
		t.Errorf("the sum is %v, want 14", got)
	}
	stalls[`stall_bucket{shard="0",le="+Inf"}`]++
	if got, err := stalls.ceiling("stall"); err == nil {
		t.Errorf("a value beyond the last bucket gave the ceiling %v", got)
	}
}
