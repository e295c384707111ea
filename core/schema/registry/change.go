package registry

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
)

// register returns the subject's version that has the candidate, and plans one if there is none.
func (c *catalog) register(ctx context.Context, planned edits, subjectName string, n candidate) (version, error) {
	if v, ok := c.find(subjectName, n, liveOnly); ok {
		return v, nil
	}
	if err := c.admit(ctx, subjectName, n); err != nil {
		return version{}, err
	}
	id, err := c.identify(planned, n)
	if err != nil {
		return version{}, err
	}
	s, added := c.subjects[subjectName], version{Number: 1, ID: id}
	if len(s.Versions) > 0 {
		added.Number += s.Versions[len(s.Versions)-1].Number
	}
	s.Versions = append(slices.Clip(s.Versions), added)
	planned.putSubject(subjectName, s)
	return added, c.checkRoom(planned)
}

// admit decides whether a subject may have the candidate as its next version.
func (c *catalog) admit(ctx context.Context, subjectName string, n candidate) error {
	if len(c.subjects[subjectName].Versions) >= maxVersions {
		return refuse(notPermitted, "A subject may have at most %d versions. Delete some permanently.", maxVersions)
	}
	for _, reference := range n.References {
		if _, err := c.version(reference.Subject, reference.Version, liveOnly); err != nil {
			return refuse(invalidSchema, "Invalid schema: the reference %.200q: %v", reference.Name, err)
		}
	}
	l := c.levelOf(subjectName)
	reasons, err := c.clashes(ctx, n, l, c.rivals(subjectName))
	if len(reasons) > 0 {
		return refuse(incompatible, "Schema being registered is incompatible with an earlier schema for subject %q, whose level is %s: %s",
			subjectName, l, strings.Join(reasons, "; "))
	}
	return err
}

// identify returns the lowest id that has the candidate, and plans a new one if none has.
func (c *catalog) identify(planned edits, n candidate) (id int32, _ error) {
	for known, s := range c.schemas {
		if (id == 0 || known < id) && n.is(s) {
			id = known
		}
	}
	if id != 0 {
		return id, nil
	}
	value := encode(n.Schema)
	switch {
	case len(value) > maxSchemaBytes:
		return 0, refuse(schemaTooLarge, "The schema has %d bytes, and the limit is %d.", len(value), maxSchemaBytes)
	case c.lastID == math.MaxInt32:
		return 0, refuse(notPermitted, "Every schema id has been used.")
	}
	// From now on the canonical text is all that there is.
	if _, err := c.compile(n.Schema); err != nil {
		return 0, err
	}
	id = c.lastID + 1
	planned[lastIDEntry], planned[schemaEntry(id)] = fmt.Sprint(id), value
	return id, nil
}

// deleteSubject returns the versions that go. As in Confluent's registry, the subject's level goes too.
func (c *catalog) deleteSubject(planned edits, subjectName string, permanent bool) ([]version, error) {
	doomed, err := c.versions(subjectName, everything)
	s := c.subjects[subjectName]
	switch live := s.visible(liveOnly); {
	case err != nil:
		return nil, err
	case permanent && len(live) > 0:
		return nil, refuse(subjectNotSoftDeleted, "Subject '%s' was not deleted first before being permanently deleted", subjectName)
	case !permanent && len(live) == 0:
		return nil, refuse(subjectSoftDeleted, "Subject '%s' was soft deleted. Set permanent=true to delete permanently", subjectName)
	case !permanent:
		doomed = live
	}
	s.Level = ""
	return doomed, c.remove(planned, subjectName, s, doomed, permanent)
}

func (c *catalog) deleteVersion(planned edits, subjectName string, number int, permanent bool) (version, error) {
	to := everything
	if number == latest && !permanent {
		to = liveOnly
	}
	v, err := c.version(subjectName, number, to)
	switch {
	case err != nil:
		return v, err
	case permanent && !v.Deleted:
		return v, refuse(versionNotSoftDeleted, "Subject '%s' Version %d was not deleted first before being permanently deleted", subjectName, v.Number)
	case !permanent && v.Deleted:
		return v, refuse(versionSoftDeleted, "Subject '%s' Version %d was soft deleted. Set permanent=true to delete permanently", subjectName, v.Number)
	}
	return v, c.remove(planned, subjectName, c.subjects[subjectName], []version{v}, permanent)
}

// referredError keeps a version from being deleted.
type referredError struct {
	to   Reference
	from usage
}

func (e *referredError) Error() string {
	return fmt.Sprintf("One or more references exist to version %d of subject '%s'", e.to.Version, e.to.Subject)
}

// remove plans to store s with the doomed versions deleted. A softly deleted schema still decodes old records, so what
// it refers to can be deleted softly, but not permanently.
func (c *catalog) remove(planned edits, subjectName string, s subject, doomed []version, permanent bool) error {
	goes := make(map[int]bool, len(doomed))
	for _, v := range doomed {
		goes[v.Number] = true
	}
	inUse := map[int32]bool{}
	for _, u := range c.usages(visibility{live: true, deleted: permanent}, func(u usage) bool { return u.subject != subjectName || !goes[u.Number] }) {
		inUse[u.ID] = true
		for _, reference := range c.schemas[u.ID].References {
			if reference.Subject == subjectName && goes[reference.Version] {
				return &referredError{to: reference, from: u}
			}
		}
	}
	var kept []version
	for _, v := range s.Versions {
		switch {
		case !permanent || !goes[v.Number]:
			v.Deleted = v.Deleted || goes[v.Number]
			kept = append(kept, v)
		case !inUse[v.ID]:
			planned[schemaEntry(v.ID)] = ""
		}
	}
	s.Versions = kept
	planned.putSubject(subjectName, s)
	return nil
}
