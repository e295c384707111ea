package config

import (
	"fmt"
	"math"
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
