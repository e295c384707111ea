package config

import (
	"maps"
	"slices"
	"strings"
)

// EditOp is what an Edit does. The values are those of IncrementalAlterConfigs.
type EditOp int8

// Append and Subtract work on lists, and start from the built-in default if the setting has no value yet.
const (
	Set EditOp = iota
	Delete
	Append
	Subtract
)

// Edit is one change to a layer of settings.
type Edit struct {
	Name  string
	Op    EditOp
	Value string
}

// EditOverrides returns a copy of a topic's overrides with the edits made. The error is a *SettingError.
func EditOverrides(overrides map[string]string, edits []Edit) (map[string]string, error) {
	return edited(overrides, edits, LookupSetting)
}

// EditDefaults is EditOverrides for a layer of Defaults, whose settings may go by their broker-level names.
func EditDefaults(defaults map[string]string, edits []Edit) (map[string]string, error) {
	return edited(defaults, edits, lookupDefault)
}

func lookupDefault(name string) (*Setting, error) {
	for _, s := range settings {
		switch {
		case s.aliases[name] != 0:
			return nil, &SettingError{Name: name, Reason: "this cannot change while the broker runs; set " + s.Synonym}
		case s.Name != name && (s.Synonym != name || name == ""):
		case s.ClusterOnly:
			return nil, &SettingError{Name: name, Reason: "this cannot change while the broker runs; set it in topic_defaults"}
		default:
			return s, nil
		}
	}
	return nil, &SettingError{Name: name, Reason: "of a broker's settings, only the defaults for topics can be changed"}
}

func edited(layer map[string]string, edits []Edit, lookup func(string) (*Setting, error)) (map[string]string, error) {
	next := make(map[string]string, len(layer)+len(edits))
	maps.Copy(next, layer)
	for _, e := range edits {
		s, err := lookup(e.Name)
		switch {
		case e.Op == Delete && err != nil: // what cannot be set is gone already
		case e.Op == Delete:
			delete(next, s.Name)
		case err != nil:
			return nil, err
		default:
			if next[s.Name], err = s.edit(next, e); err != nil {
				return nil, err
			}
		}
	}
	return next, nil
}

func (s *Setting) edit(layer map[string]string, e Edit) (string, error) {
	if e.Op == Set {
		return s.Canonical(e.Value)
	}
	if s.Type != TypeList {
		return "", &SettingError{Name: s.Name, Reason: "only a list can be appended to or subtracted from"}
	}
	current, set := layer[s.Name]
	if !set {
		current = s.Default
	}
	items, given := splitList(current), splitList(e.Value)
	if e.Op == Append {
		items = append(items, given...)
	} else {
		items = slices.DeleteFunc(items, func(item string) bool { return slices.Contains(given, item) })
	}
	return s.Canonical(strings.Join(items, ","))
}
