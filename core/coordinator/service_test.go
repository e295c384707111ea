package coordinator

import "testing"

func TestKeysHashToKafkasPartitions(t *testing.T) {
	for key, want := range map[string]int{
		"":                   0,
		"hello":              99162322 % 50,
		"hello, world":       640608884 % 50, // a negative hash code
		"polygenelubricants": 0,              // the smallest one
		"😀":                  1772899 % 50,   // two UTF-16 units
	} {
		if got := hashTo(key, 50); got != want {
			t.Errorf("%q is in partition %d, want %d", key, got, want)
		}
	}
}
