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

// SettingType is a setting's type. The values are those of DescribeConfigs' ConfigType field.
type SettingType int8

// The types that topic settings have.
const (
	TypeBoolean SettingType = 1
	TypeString  SettingType = 2
	TypeInt     SettingType = 3
	TypeLong    SettingType = 5
	TypeDouble  SettingType = 6
	TypeList    SettingType = 7
)

// Support says what Penstock does with a topic setting.
type Support int8

const (
	// Honoured settings take effect, and Kafka's own work as they do there.
	Honoured Support = iota
	// NoMeaning settings tune something that Penstock does not have. A valid value is kept and shown, and does nothing.
	NoMeaning
	// DefaultOnly settings are refused at any value but their default.
	DefaultOnly
)

// maxValueBytes is Kafka's bound.
const maxValueBytes = math.MaxInt16

var errTooLong = fmt.Errorf("a value has at most %d bytes", maxValueBytes)

// Setting describes one topic setting. Settings are shared and must not be changed.
type Setting struct {
	Name        string
	Type        SettingType
	Default     string // in canonical form
	Synonym     string // the name of the cluster's default in a Kafka broker's configuration; empty if it has none
	Support     Support
	ClusterOnly bool // a cluster default that no topic can override; describe it with the broker, not with topics
	Internal    bool // has no default, and is described only where it is set

	doc     string // what an Honoured setting does; for the others, the reason
	parse   func(value string) (canonical string, err error)
	choices []string                    // the words that it takes, if it takes words
	apply   func(*Topic, string)        // stores a canonical value; nil unless Honoured
	aliases map[string]millisecondsEach // further broker-level names
}

// millisecondsEach is the unit of an alias such as log.retention.hours.
type millisecondsEach int64

// Documentation returns the text for DescribeConfigs' documentation field.
func (s *Setting) Documentation() string {
	switch s.Support {
	case NoMeaning:
		return "Accepted, but has no meaning in Penstock: " + s.doc + "."
	case DefaultOnly:
		return "Only " + s.Default + " is accepted: " + s.doc + "."
	default:
		return s.doc
	}
}

// Canonical checks value as Kafka does and returns it as Kafka would show it. The error is a *SettingError.
func (s *Setting) Canonical(value string) (string, error) {
	canonical, err := s.check(value)
	if err != nil {
		return "", &SettingError{Name: s.Name, Reason: fmt.Sprintf("invalid value %.100q: %v", value, err)}
	}
	return canonical, nil
}

// check is Canonical with an error that does not repeat the value.
func (s *Setting) check(value string) (string, error) {
	if len(value) > maxValueBytes {
		return "", errTooLong
	}
	canonical, err := s.parse(strings.TrimSpace(value))
	if err == nil && s.Support == DefaultOnly && canonical != s.Default {
		return "", fmt.Errorf("only %s is accepted: %s", s.Default, s.doc)
	}
	return canonical, err
}

// The constructors below give a setting its type, default and validator.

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

// The methods below complete a setting in the table.

func (s *Setting) honoured(doc string, apply func(*Topic, string)) *Setting {
	s.Support, s.doc, s.apply = Honoured, doc, apply
	return s
}

func (s *Setting) noMeaning(reason string) *Setting {
	s.Support, s.doc = NoMeaning, reason
	return s
}

func (s *Setting) defaultOnly(reason string) *Setting {
	s.Support, s.doc = DefaultOnly, reason
	return s
}

func (s *Setting) synonym(name string) *Setting {
	s.Synonym = name
	return s
}

// sameSynonym is for a setting whose broker-level name is its own.
func (s *Setting) sameSynonym() *Setting {
	return s.synonym(s.Name)
}

func (s *Setting) alias(name string, unit millisecondsEach) *Setting {
	if s.aliases == nil {
		s.aliases = map[string]millisecondsEach{}
	}
	s.aliases[name] = unit
	return s
}

func (s *Setting) onByDefault() *Setting {
	s.Default = "true"
	return s
}

func (s *Setting) clusterOnly() *Setting {
	s.ClusterOnly = true
	return s
}

func (s *Setting) internal() *Setting {
	s.Internal, s.Default = true, ""
	return s
}
