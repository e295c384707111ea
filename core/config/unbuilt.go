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
	{"bus", "the HTTP publish gateway"},
	{"topics", "the HTTP publish gateway"},
	{"schema_override", "schema validation"},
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

// asksForNothing reports whether text, as the value at path, leaves an unbuilt feature off.
func asksForNothing(path, text string) bool {
	on, err := parseSwitch(text)
	return text == "" || err == nil && !on || path == "bus.type" && strings.EqualFold(text, "local")
}
