package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *sequence) oneIn(n int) bool { return s.IntN(n) == 0 }

// slips reports whether to get something wrong this time.
func (s *sequence) slips() bool { return s.oneIn(s.faultOdds) }

func pick[T any](s *sequence, choices ...T) T { return choices[s.IntN(len(choices))] }

// mostly returns right, or on a slip one of wrong.
func mostly[T any](s *sequence, right T, wrong ...T) T {
	if s.slips() {
		return pick(s, wrong...)
	}
	return right
}

// weighted returns an index into weights.
func weighted(s *sequence, weights []int) int {
	total := 0
	for _, weight := range weights {
		total += weight
	}
	i := 0
	for left := s.IntN(total); left >= weights[i]; i++ {
		left -= weights[i]
	}
	return i
}

// some picks from one to most different choices, in any order. On a slip it picks
// none, or one of them twice.
func some[T any](s *sequence, most int, choices ...T) []T {
	picked := []T{}
	if len(choices) == 0 {
		return picked
	}
	for _, i := range s.Perm(len(choices))[:1+s.IntN(min(most, len(choices)))] {
		picked = append(picked, choices[i])
	}
	switch {
	case !s.slips():
		return picked
	case s.oneIn(2):
		return picked[:0]
	default:
		return append(picked, pick(s, picked...))
	}
}

// version picks one that the subject advertises: the newest, or any.
func (s *sequence) version(key kmsg.Key) int16 {
	return s.versionIn(key, 0, key.Request().MaxVersion())
}

func (s *sequence) versionIn(key kmsg.Key, from, to int16) int16 {
	const firstServedProduce = 3 // older ones are advertised, and refused
	served := s.peers[1].versions[key]
	if key == kmsg.Produce {
		served.min = firstServedProduce
	}
	from, to = max(from, served.min), min(to, served.max)
	if from >= to || s.oneIn(4) {
		return to
	}
	return from + int16(s.IntN(int(to-from)+1))
}

// unsupportedVersion picks one that neither broker serves.
func (s *sequence) unsupportedVersion(key kmsg.Key) int16 {
	served := s.peers[0].versions[key]
	switch {
	case key == kmsg.Produce && s.oneIn(2):
		return int16(s.IntN(3))
	case served.min > 0 && s.oneIn(2):
		return served.min - 1
	default:
		return served.max + 1
	}
}
