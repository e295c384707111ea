package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These constructors give a setting its type, default and validator.

func longSetting(name string, byDefault, least int64) *Setting {
	return wholeSetting(name, TypeLong, byDefault, least, math.MaxInt64)
}

func intSetting(name string, byDefault, least, most int64) *Setting {
	return wholeSetting(name, TypeInt, byDefault, least, most)
}

func wholeSetting(name string, kind SettingType, byDefault, least, most int64) *Setting {
	parse := func(value string) (string, error) {
		number, err := parseWhole(value, least, most)
		return strconv.FormatInt(number, 10), err
	}
	return &Setting{Name: name, Type: kind, Default: strconv.FormatInt(byDefault, 10), parse: parse}
}

func parseWhole(text string, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && least <= number && number <= most:
		return number, nil
	case most < math.MaxInt64:
		return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
	case least > math.MinInt64:
		return 0, fmt.Errorf("must be a 64-bit whole number, at least %d", least)
	default:
		return 0, errors.New("must be a 64-bit whole number")
	}
}

// gzipLevelSetting has a hole in its range: -1 is zlib's default level, and 0 is not a level.
func gzipLevelSetting(name string) *Setting {
	s := intSetting(name, -1, -1, 9)
	inRange := s.parse
	s.parse = func(value string) (string, error) {
		level, err := inRange(value)
		if err != nil || level == "0" {
			return "", errors.New("must be a whole number from 1 to 9, or -1")
		}
		return level, nil
	}
	return s
}

// boolSetting is off by default, as all of Kafka's are.
func boolSetting(name string) *Setting {
	parse := func(value string) (string, error) {
		if value = strings.ToLower(value); value != "true" && value != "false" {
			return "", errors.New("must be true or false")
		}
		return value, nil
	}
	return &Setting{Name: name, Type: TypeBoolean, Default: "false", parse: parse}
}

// wordSetting takes one of choices, the first by default.
func wordSetting(name string, choices ...string) *Setting {
	parse := func(value string) (string, error) {
		if !slices.Contains(choices, value) {
			return "", notOneOf(value, choices)
		}
		return value, nil
	}
	return &Setting{Name: name, Type: TypeString, Default: choices[0], parse: parse, choices: choices}
}

// anyCaseSetting is wordSetting in any letter case, which Kafka does not allow for its own words.
func anyCaseSetting(name string, choices ...string) *Setting {
	s := wordSetting(name, choices...)
	s.parse = oneOf(choices...)
	return s
}

// nameSetting takes what parse does, or nothing, which is its default.
func nameSetting(name string, parse func(string) (string, error)) *Setting {
	return &Setting{Name: name, Type: TypeString, parse: optional(parse)}
}

// wordsSetting takes any of choices, or none; the first by default.
func wordsSetting(name string, choices ...string) *Setting {
	parse := func(value string) (string, error) {
		words := withoutRepeats(splitList(value))
		for _, word := range words {
			if !slices.Contains(choices, word) {
				return "", notOneOf(word, choices)
			}
		}
		return strings.Join(words, ","), nil
	}
	return &Setting{Name: name, Type: TypeList, Default: choices[0], parse: parse, choices: choices}
}

var replicaPattern = regexp.MustCompile(`^(\d+:\d+)?$`)

func replicasSetting(name string) *Setting {
	parse := func(value string) (string, error) {
		replicas := splitList(value)
		if value != "*" && slices.ContainsFunc(replicas, func(r string) bool { return !replicaPattern.MatchString(r) }) {
			return "", errors.New("must be * or a list of partition:broker pairs")
		}
		return strings.Join(replicas, ","), nil
	}
	return &Setting{Name: name, Type: TypeList, parse: parse}
}

func ratioSetting(name string, byDefault float64) *Setting {
	parse := func(value string) (string, error) {
		if end := len(value) - 1; end > 0 && strings.ContainsRune("fFdD", rune(value[end])) {
			value = value[:end] // as a Java literal may end
		}
		ratio, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
			return "", errors.New("must be a number from 0 to 1")
		}
		return formatRatio(ratio), nil
	}
	return &Setting{Name: name, Type: TypeDouble, Default: formatRatio(byDefault), parse: parse}
}

// formatRatio prints a number from 0 to 1 as Java does: always with a fraction, and below 0.001 with an exponent.
func formatRatio(ratio float64) string {
	digits, exponent := strconv.FormatFloat(ratio, 'f', -1, 64), ""
	if 0 < ratio && ratio < 1e-3 {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(ratio, 'E', -1, 64), "E-")
		exponent = "E-" + strings.TrimLeft(exponent, "0")
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}

// splitList returns the items of a comma-separated list, trimmed.
func splitList(list string) []string {
	if list == "" {
		return nil
	}
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func withoutRepeats(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item string) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
