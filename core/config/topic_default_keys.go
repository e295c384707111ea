package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	topicDefaultsPrefix = "topic_defaults."

	sharedTable = topicDefaultsPrefix + tableSetting + " can serve one ICEBERG topic only, since a table belongs to one topic. " +
		"Every other must name its own."
	icebergByDefault = topicDefaultsPrefix + kindSetting + " is ICEBERG, so a topic that is not compacted needs a catalog and " +
		"a table of its own, or another kind. One without cannot be created, automatically or otherwise."
)

// topicDefaultKeys returns the keys that set the cluster's default for s: its own name and its broker-level ones.
func (c *Config) topicDefaultKeys(s *Setting) []key {
	own := key{path: topicDefaultsPrefix + s.Name}
	own.value.set = func(text string) error {
		canonical, err := s.check(asKafkaSpellsIt(s, text))
		if err == nil {
			c.TopicDefaults[s.Name] = canonical
		}
		return err
	}
	if s.Type == TypeList {
		own.value.setList = commaJoined(own.value.set)
	}
	if s.Support == NoMeaning {
		own.notice = fmt.Sprintf("%s has no meaning in Penstock: %s.", own.path, s.doc)
	}
	keys := []key{own}
	addAlias := func(name string, v value) {
		keys = append(keys, key{path: topicDefaultsPrefix + name, value: v, aliasOf: own.path, notice: own.notice})
	}
	if cmp.Or(s.Synonym, s.Name) != s.Name {
		addAlias(s.Synonym, own.value)
	}
	for _, name := range slices.Sorted(maps.Keys(s.aliases)) {
		addAlias(name, inUnits(s.aliases[name], own.value.set))
	}
	return keys
}

// inUnits passes a count of hours or minutes on as milliseconds. -1, for no limit, stays -1.
func inUnits(unit millisecondsEach, setMs func(string) error) value {
	return value{set: func(text string) error {
		count, err := parseWhole(withoutDigitSeparators(text), -1, math.MaxInt64/int64(unit))
		if err != nil {
			return err
		}
		return setMs(strconv.FormatInt(max(count*int64(unit), -1), 10))
	}}
}

// asKafkaSpellsIt gives topic_defaults the freedom of the rest of the file, which Kafka's admin API does not allow.
// Text that it cannot place comes back as it is, for the setting to refuse.
func asKafkaSpellsIt(s *Setting, text string) string {
	switch {
	case s.Type == TypeInt || s.Type == TypeLong:
		return withoutDigitSeparators(text)
	case s.Type == TypeBoolean:
		if on, err := parseSwitch(text); err == nil {
			return strconv.FormatBool(on)
		}
	case s.choices != nil:
		words := splitList(text)
		for i, word := range words {
			if choice, err := oneOf(s.choices...)(word); err == nil {
				words[i] = choice
			}
		}
		return strings.Join(words, ",")
	}
	return text
}

func (l *loader) checkTopicDefaults() {
	defaults := Defaults{File: l.cfg.TopicDefaults, Catalogs: l.cfg.CatalogNames()}
	if conflict, ok := errors.AsType[*SettingError](defaults.Check()); ok {
		l.fail(l.origins[topicDefaultsPrefix+conflict.Name], "%s%v", topicDefaultsPrefix, conflict)
	}
	if defaults.File[kindSetting] == string(Iceberg) {
		l.notice(icebergByDefault)
	}
	if defaults.File[tableSetting] != "" {
		l.notice(sharedTable)
	}
}
