package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/core/meta"
)

// The registry's entries. The field names of what they hold are part of the stored format.
const (
	allEntries     = "registry/"
	lastIDEntry    = allEntries + "last_id"       // the highest id that was ever given out, in decimal
	levelEntry     = allEntries + "compatibility" // the global level, if one was set
	schemaEntries  = allEntries + "schemas/"      // by id: a Schema as JSON, for as long as some version has it
	subjectEntries = allEntries + "subjects/"     // by name: a subject as JSON
)

// Limits. The first two keep every change within one transaction of any store.
const (
	maxSchemaBytes  = 512 << 10 // as it is stored
	maxVersions     = 1000      // of one subject, with the softly deleted
	maxSubjectBytes = 512       // of its name
	maxTotalBytes   = 16 << 20
	maxEntries      = 20_000
)

// catalog is the registry's entries, decoded. It is immutable.
type catalog struct {
	entries    meta.Entries
	count      int
	totalBytes int

	lastID   int32
	level    level
	schemas  map[int32]*storedSchema
	subjects map[string]subject
}

// subject has no versions if only its level was set.
type subject struct {
	Versions []version `json:"versions,omitempty"` // in order
	Level    level     `json:"compatibility,omitempty"`

	value string // of its entry
}

type version struct {
	Number  int   `json:"version"`
	ID      int32 `json:"id"`
	Deleted bool  `json:"deleted,omitempty"`
}

// reindex returns the catalog of entries, and decodes only those that differ from c's.
func (c *catalog) reindex(entries meta.Entries) (*catalog, error) {
	next := &catalog{
		entries: entries, level: level(entries.Get(levelEntry)),
		schemas: make(map[int32]*storedSchema, len(c.schemas)), subjects: make(map[string]subject, len(c.subjects)),
	}
	for name, value := range entries.Under(allEntries) {
		next.count++
		next.totalBytes += len(name) + len(value)
		if err := next.take(name, value, c); err != nil {
			return nil, fmt.Errorf("the metadata entry %q is damaged: %w", name, err)
		}
	}
	for name, s := range next.subjects {
		if slices.ContainsFunc(s.Versions, func(v version) bool { return next.schemas[v.ID] == nil }) {
			return nil, fmt.Errorf("the metadata lacks a schema of the subject %q", name)
		}
	}
	return next, nil
}

func (c *catalog) take(name, value string, previous *catalog) (err error) {
	if subjectName, ok := strings.CutPrefix(name, subjectEntries); ok {
		s := previous.subjects[subjectName]
		if s.value != value {
			s, err = decodeSubject(value)
		}
		c.subjects[subjectName] = s
	} else if idText, ok := strings.CutPrefix(name, schemaEntries); ok {
		id, err := parseID(idText)
		if c.schemas[id] = previous.schemas[id]; err == nil && c.schemas[id] == nil {
			c.schemas[id], err = decodeSchema(value)
		}
		return err
	} else if name == lastIDEntry {
		c.lastID, err = parseID(value)
	}
	return err
}

func decodeSubject(value string) (subject, error) {
	s := subject{value: value}
	err := json.Unmarshal([]byte(value), &s)
	return s, err
}

func parseID(text string) (int32, error) {
	id, err := strconv.ParseInt(text, 10, 32)
	return int32(id), err
}

// visibility is which versions a request is about.
type visibility struct{ live, deleted bool }

var (
	liveOnly    = visibility{live: true}
	deletedOnly = visibility{deleted: true}
	everything  = visibility{live: true, deleted: true}
)

func (to visibility) shows(deleted bool) bool { return deleted && to.deleted || !deleted && to.live }

func (s subject) visible(to visibility) []version {
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v version) bool { return !to.shows(v.Deleted) })
}

// latest stands for the number of a subject's newest version.
const latest = -1

// versions refuses a subject that has none.
func (c *catalog) versions(subjectName string, to visibility) ([]version, error) {
	versions := c.subjects[subjectName].visible(to)
	if len(versions) == 0 {
		return nil, refuse(subjectNotFound, "Subject '%s' not found.", subjectName)
	}
	return versions, nil
}

func (c *catalog) version(subjectName string, number int, to visibility) (version, error) {
	versions, err := c.versions(subjectName, to)
	for _, v := range slices.Backward(versions) {
		if number == latest || number == v.Number {
			return v, nil
		}
	}
	if err == nil {
		err = refuse(versionNotFound, "Version %d not found.", number)
	}
	return version{}, err
}

// usage is a version in its subject.
type usage struct {
	subject string
	version
}

// usages returns the wanted versions, by subject and number.
func (c *catalog) usages(to visibility, wanted func(usage) bool) (found []usage) {
	for _, name := range slices.Sorted(maps.Keys(c.subjects)) {
		for _, v := range c.subjects[name].visible(to) {
			if u := (usage{name, v}); wanted(u) {
				found = append(found, u)
			}
		}
	}
	return found
}

// edits are a meta.Change's entries.
type edits map[string]string

func (e edits) putSubject(name string, s subject) {
	e[subjectEntries+name] = ""
	if len(s.Versions) > 0 || s.Level != "" {
		e[subjectEntries+name] = encode(s)
	}
}

func schemaEntry(id int32) string { return fmt.Sprint(schemaEntries, id) }

// checkRoom is for edits that add. Those that delete must work in a full registry.
func (c *catalog) checkRoom(planned edits) error {
	count, totalBytes := c.count, c.totalBytes
	for name, value := range planned {
		old := c.entries.Get(name)
		if totalBytes += len(value) - len(old); old == "" {
			count, totalBytes = count+1, totalBytes+len(name)
		}
	}
	if count > maxEntries || totalBytes > maxTotalBytes {
		return refuse(notPermitted, "The registry is full: it holds at most %d schemas and subjects, and %d MiB. Delete some permanently.",
			maxEntries, maxTotalBytes>>20)
	}
	return nil
}

// encode is for values that are made of only strings, numbers and booleans, and so cannot fail to encode.
func encode[Plain any](value Plain) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
