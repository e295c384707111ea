package config

import (
	"slices"
	"strings"
)

// unbuiltFeature is a section of the file that configures something this build does not have. It is refused rather
// than ignored: an operator who configures TLS must not get plain text.
type unbuiltFeature struct {
	path string
	name string
}

var unbuiltFeatures = []unbuiltFeature{
	{"kafka.tls", "TLS"},
	{"auth", "authentication"},
}

func lacks(feature string) string {
	return "this build does not have " + feature
}

// findUnbuilt returns the feature that path names or lies within.
func findUnbuilt(path string) (unbuiltFeature, bool) {
	i := slices.IndexFunc(unbuiltFeatures, func(f unbuiltFeature) bool { return strings.HasPrefix(path+".", f.path+".") })
	if i < 0 {
		return unbuiltFeature{}, false
	}
	return unbuiltFeatures[i], true
}

// asksForNothing reports whether a value leaves an unbuilt feature off.
func asksForNothing(text string) bool {
	on, err := parseSwitch(text)
	return text == "" || err == nil && !on
}
