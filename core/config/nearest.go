package config

import (
	"fmt"
	"math"
	"strings"
)

// maxComparedBytes bounds the work that an absurdly long name can cause.
const maxComparedBytes = 80

// misplacedDistance ranks the right key in the wrong section behind a slip of one or two letters.
const misplacedDistance = 3

// nearest returns the candidate that name was most likely meant to be.
func nearest(name string, candidates []string) string {
	name = strings.ToLower(name[:min(len(name), maxComparedBytes)])
	best, bestDistance := "", math.MaxInt
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := editDistance(name, lower)
		if strings.HasSuffix(lower, "."+name) || strings.HasSuffix(name, "."+lower) {
			distance = min(distance, misplacedDistance)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// editDistance is the number of bytes to insert, delete or replace to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func notOneOf(word string, choices []string) error {
	return fmt.Errorf("must be one of %s; the nearest is %s", strings.Join(choices, ", "), nearest(word, choices))
}
