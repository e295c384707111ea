package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ArchiveKind is the format of a topic's new archives.
type ArchiveKind string

// The archive kinds.
const (
	Flat    ArchiveKind = "FLAT"
	Parquet ArchiveKind = "PARQUET"
	Iceberg ArchiveKind = "ICEBERG"
)

// Granularity is the span of ingestion time that one directory of Parquet files covers.
type Granularity string

// The granularities.
const (
	Monthly Granularity = "MONTHLY"
	Daily   Granularity = "DAILY"
	Hourly  Granularity = "HOURLY"
)

// Archive holds a topic's archive settings.
type Archive struct {
	Kind                    ArchiveKind
	MinBytes                int64 // -1: no archives
	MaxBytes                int64
	CompleteDelayMs, IdleMs int64  // from 1 to maxDelayMs
	Catalog, Table          string // either may be set, and is unused, while Kind is not Iceberg
	Granularity             Granularity
	FetchSync               bool
	FollowRetention         bool
}

// The settings that depend on each other.
const (
	policySetting  = "cleanup.policy"
	kindSetting    = "bufstream.archive.kind"
	catalogSetting = "bufstream.archive.iceberg.catalog"
	tableSetting   = "bufstream.archive.iceberg.table"
)

// maxDelayMs is a century: as good as never, yet a time.Duration holds it with jitter added.
const maxDelayMs = 100 * 365 * dayMs

var archiveSettings = []*Setting{
	anyCaseSetting(kindSetting, string(Flat), string(Parquet), string(Iceberg)).honoured(
		"The format of new archives: FLAT, PARQUET or ICEBERG. A compacted topic can use only FLAT.",
		func(t *Topic, v string) { t.Archive.Kind = ArchiveKind(v) }),
	longSetting("bufstream.archive.min.bytes", 0, -1).honoured(
		"A new archive starts once this many bytes wait for one. -1 stops archives, but not the export of sealed segments.",
		func(t *Topic, v string) { t.Archive.MinBytes = whole(v) }),
	longSetting("bufstream.archive.max.bytes", 4_294_975_493, 1).honoured(
		"An archive is completed at this size.",
		func(t *Topic, v string) { t.Archive.MaxBytes = whole(v) }),
	longSetting("bufstream.archive.complete.delay.max.ms", int64(hour), 0).honoured(
		"An archive is completed this long after it starts, give or take 12.5% at random.",
		func(t *Topic, v string) { t.Archive.CompleteDelayMs = delayMs(v) }),
	longSetting("bufstream.archive.idle.max.ms", 5*int64(minute), 0).honoured(
		"An archive is completed once no record has arrived for this long.",
		func(t *Topic, v string) { t.Archive.IdleMs = delayMs(v) }),
	boolSetting("bufstream.archive.fetch.sync").onByDefault().honoured(
		"true archives a topic's partitions in step. false archives each on its own.",
		func(t *Topic, v string) { t.Archive.FetchSync = v == "true" }),
	anyCaseSetting("bufstream.archive.parquet.granularity", string(Daily), string(Monthly), string(Hourly)).honoured(
		"The span of ingestion time in one directory of Parquet files: MONTHLY, DAILY or HOURLY.",
		func(t *Topic, v string) { t.Archive.Granularity = Granularity(v) }),
	nameSetting(catalogSetting, parseCatalogName).honoured(
		"With ICEBERG, the table's catalog: local, or a name from iceberg.catalogs.",
		func(t *Topic, v string) { t.Archive.Catalog = v }),
	nameSetting(tableSetting, parseTableName).honoured(
		"With ICEBERG, the table, as namespace.table. It belongs to this topic alone.",
		func(t *Topic, v string) { t.Archive.Table = v }),
	boolSetting("penstock.iceberg.follow.retention").honoured(
		"true lets retention and the topic's deletion remove the table's rows too.",
		func(t *Topic, v string) { t.Archive.FollowRetention = v == "true" }),
}

func delayMs(canonical string) int64 {
	return min(max(whole(canonical), 1), maxDelayMs)
}

// Names of catalogs and tables become parts of paths and URLs, where these characters need no escaping.
var namePattern = regexp.MustCompile(`^[\w-]+$`)

const (
	nameCharacters = "ASCII letters, digits, _ and -"
	// maxNameBytes leaves room for a suffix within a file name's 255.
	maxNameBytes = 200
)

func parseCatalogName(text string) (string, error) {
	if len(text) > maxNameBytes || !namePattern.MatchString(text) {
		return "", fmt.Errorf("must be up to %d %s", maxNameBytes, nameCharacters)
	}
	return text, nil
}

func parseTableName(text string) (string, error) {
	parts := strings.Split(text, ".")
	switch {
	case len(parts) < 2 || slices.Contains(parts, ""):
		return "", errors.New("must be namespace.table, such as kafka.orders, with no empty part")
	case slices.ContainsFunc(parts, func(part string) bool { return !namePattern.MatchString(part) }):
		return "", fmt.Errorf("the parts between the dots may have only %s", nameCharacters)
	case len(text) > maxNameBytes:
		return "", fmt.Errorf("must have at most %d characters", maxNameBytes)
	}
	return text, nil
}

// inheritsFlat reports whether a topic is compacted and so passes over the defaults for its kind.
func (d Defaults) inheritsFlat(overrides map[string]string) bool {
	_, ownKind := overrides[kindSetting]
	return !ownKind && strings.Contains(d.inForce(policySetting, overrides), "compact")
}

// settleArchive applies the rules that hold between one topic's settings.
func (d Defaults) settleArchive(t *Topic, overrides map[string]string) error {
	a := &t.Archive
	if d.inheritsFlat(overrides) {
		a.Kind = Flat
	}
	if known, found := d.findCatalog(a.Catalog); found {
		a.Catalog = known
	}
	if t.Compact && a.Kind != Flat {
		return &SettingError{Name: kindSetting, Reason: fmt.Sprintf("a compacted topic can use only FLAT, not %s; change this or %s", a.Kind, policySetting)}
	}
	var missing []string
	if a.Catalog == "" {
		missing = append(missing, catalogSetting+" ("+d.catalogChoices()+")")
	}
	if a.Table == "" {
		missing = append(missing, tableSetting+" (namespace.table, for this topic alone)")
	}
	if a.Kind != Iceberg || missing == nil {
		return nil
	}
	reason := "ICEBERG needs " + strings.Join(missing, " and ")
	if _, ownKind := overrides[kindSetting]; !ownKind {
		reason += "; it is the cluster's default, so a topic must set what is missing or choose another kind"
	}
	return &SettingError{Name: kindSetting, Reason: reason}
}

// findCatalog takes a name in any letter case, and returns it as the configuration spells it.
func (d Defaults) findCatalog(name string) (known string, found bool) {
	known, err := oneOf(d.knownCatalogs()...)(name)
	return known, err == nil
}

func (d Defaults) knownCatalogs() []string {
	return append([]string{LocalCatalog}, d.Catalogs...)
}

func (d Defaults) catalogChoices() string {
	return "this broker has: " + strings.Join(d.knownCatalogs(), ", ")
}

// checkCatalog accepts a known name, or none.
func (d Defaults) checkCatalog(name string) error {
	if _, found := d.findCatalog(cmp.Or(name, LocalCatalog)); !found {
		return &SettingError{Name: catalogSetting, Reason: "iceberg.catalogs has no catalog of this name; " + d.catalogChoices()}
	}
	return nil
}
