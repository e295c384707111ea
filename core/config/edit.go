package config

import (
	"fmt"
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

// ErrNotAList refuses an Append or a Subtract. It wraps kerr.InvalidConfig.
var ErrNotAList error = &SettingError{Name: "append or subtract", Reason: "this works only on a list"}

// Edit is one change to a layer of settings.
type Edit struct {
	Name  string
	Op    EditOp
	Value string
}

// EditOverrides returns a copy of a topic's overrides with the edits made. As in Kafka, values stay as they were
// spelled, and it is the result that must be checked. The error is a *SettingError.
func EditOverrides(overrides map[string]string, edits []Edit) (map[string]string, error) {
	next := make(map[string]string, len(overrides)+len(edits))
	maps.Copy(next, overrides)
	for _, e := range edits {
		switch e.Op {
		case Set:
			next[e.Name] = e.Value
		case Delete:
			delete(next, e.Name)
		default:
			if err := editList(next, e); err != nil {
				return nil, err
			}
		}
	}
	return next, nil
}

// EditDefaults is EditOverrides for a layer of Defaults, whose settings may go by their broker-level names.
func EditDefaults(defaults map[string]string, edits []Edit) (map[string]string, error) {
	var renamed []Edit
	for _, e := range edits {
		switch s, err := lookupDefault(e.Name); {
		case err == nil:
			renamed = append(renamed, Edit{Name: s.Name, Op: e.Op, Value: e.Value})
		case e.Op != Delete: // what cannot be set is gone already
			return nil, err
		}
	}
	next, err := EditOverrides(defaults, renamed)
	if err == nil {
		err = eachCanonical(next, func(s *Setting, canonical string) error {
			// Kafka lets a topic's list repeat an item, but not a broker's.
			if len(splitList(canonical)) < len(splitList(strings.TrimSpace(next[s.Name]))) {
				return &SettingError{Name: s.Name, Reason: "the list repeats an item"}
			}
			return nil
		})
	}
	return next, err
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

// editList compares items as Kafka does: with their spaces.
func editList(layer map[string]string, e Edit) error {
	s, err := lookupSetting(e.Name)
	if err != nil {
		return err
	}
	if s.Type != TypeList {
		return fmt.Errorf("%s: %w", s.Name, ErrNotAList)
	}
	current, set := layer[s.Name]
	if !set {
		current = s.Default
	}
	if len(e.Value) > maxValueBytes {
		return &SettingError{Name: s.Name, Reason: errTooLong.Error()}
	}
	items := strings.FieldsFunc(current, func(r rune) bool { return r == ',' })
	for given := range strings.SplitSeq(strings.TrimRight(e.Value, ","), ",") {
		if i := slices.Index(items, given); i < 0 && e.Op == Append {
			items = append(items, given)
		} else if i >= 0 && e.Op == Subtract {
			items = slices.Delete(items, i, i+1)
		}
	}
	layer[s.Name] = strings.Join(items, ",")
	return nil
}
