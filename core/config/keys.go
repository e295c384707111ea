package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// key is one thing that the file, a variable or a flag can set.
type key struct {
	path    string // as in the file, with dots between the sections
	value   value
	flag    Flag    // zero if it has none
	aliasOf string  // the path of the key that this is another name for
	notice  string  // logged at start if the key is set
	backend Backend // the only object store that has a use for it, if there is just one
}

// isSet reports whether a key that may be left empty has a value.
func (k key) isSet() bool {
	return k.value.show() != ""
}

// clear empties a key that may be left empty.
func (k key) clear() {
	if err := k.value.set(""); err != nil {
		panic("config: " + k.path + " cannot be empty")
	}
}

// sectionsValue is a list whose entries have keys of their own, the first of which is name.
func sectionsValue[T any](field *[]T, noun string, keys func(entry *T, prefix string) []key) value {
	return value{
		set: func(string) error {
			return fmt.Errorf(`must be a list in the file, with a "- name: ..." line for each %s`, noun)
		},
		addSection: func(prefix string) []key {
			var entry T
			*field = append(*field, entry)
			return keys(&(*field)[len(*field)-1], prefix)
		},
		show: func() string {
			var text strings.Builder
			for _, entry := range *field {
				text.WriteString("\n  - " + strings.Join(yamlLines(keys(&entry, "")), "\n    "))
			}
			return text.String()
		},
	}
}

// itemPath names one section in the list at path.
func itemPath(path string, index int) string {
	return fmt.Sprintf("%s[%d]", path, index)
}

// Flag is a command-line flag that sets a key.
type Flag struct {
	Name  string
	Usage string // the word in backquotes names the argument
}

const (
	kafkaListenKey = "kafka.listen_addr"
	adminAddrKey   = "admin.listen_addr"

	idleLicense = "license_key unlocks nothing, since nothing is locked."
)

// keys returns every key, bound to c's fields.
func (c *Config) keys() []key {
	general := slices.Concat([]key{
		{path: "data_dir", value: textValue(&c.DataDir, parseDirectory),
			flag: Flag{"data-dir", "`DIR` for metadata and, by default, the WAL"}},
		{path: "node_id", value: numberValue(&c.NodeID, 0, math.MaxInt32),
			flag: Flag{"node-id", "this broker's id, `N`"}},
		{path: "shards.count", value: numberValue(&c.Shards.Count, 0, maxCPUs),
			flag: Flag{"shards", "run `N` shards (default: from the machine)"}},
		{path: "shards.cpus", value: cpusValue(&c.Shards.CPUs),
			flag: Flag{"cpus", "`LIST` of CPUs to pin shards to, such as 0-3,8 (default: from the machine)"}},
		{path: kafkaListenKey, value: textValue(&c.Kafka.ListenAddr, parseListenAddr),
			flag: Flag{"kafka-addr", "`HOST:PORT` for Kafka clients"}},
		{path: "kafka.advertised_addr", value: textValue(&c.Kafka.AdvertisedAddr, optional(parseAdvertisedAddr))},
	}, c.Kafka.TLS.keys(kafkaPrefix+"tls."), []key{
		{path: "kafka.logins", value: loginsValue(&c.Kafka.Logins)},
		{path: listenersKey, value: sectionsValue(&c.Kafka.Listeners, "listener", (*Listener).keys)},
		{path: "kafka.auto_create_topics", value: switchValue(&c.Kafka.AutoCreateTopics)},
		{path: "kafka.group_initial_rebalance_delay_ms", value: numberValue(&c.Kafka.GroupInitialRebalanceDelayMs, 0, math.MaxInt32)},
		{path: "kafka.group_consumer_heartbeat_interval_ms", value: numberValue(&c.Kafka.GroupConsumerHeartbeatIntervalMs, 1, 15_000)},
		{path: "kafka.group_consumer_session_timeout_ms", value: numberValue(&c.Kafka.GroupConsumerSessionTimeoutMs, 1, math.MaxInt32)},
		{path: "kafka.offsets_retention_minutes", value: numberValue(&c.Kafka.OffsetsRetentionMinutes, 1, 100*365*24*60)},
		{path: "kafka.retention_check_interval_ms", value: numberValue(&c.Kafka.RetentionCheckIntervalMs, 1, math.MaxInt32)},
		{path: httpKey, value: textValue(&c.HTTPAddr, optional(parseListenAddr)),
			flag: Flag{"http-addr", "`HOST:PORT` for publishing and the schema registry; empty turns it off"}},
	}, c.HTTPTLS.keys(httpTLSPrefix), []key{
		{path: adminAddrKey, value: textValue(&c.Admin.ListenAddr, parseListenAddr),
			flag: Flag{"admin-addr", "`HOST:PORT` for health, metrics, profiles and the archive and cluster commands"}},
	}, c.Admin.TLS.keys(adminTLSPrefix), c.Auth.keys(), c.Limits.keys())
	keys := slices.Concat(general, c.storageKeys(), shownIf(c.Cluster.Enabled(), c.Cluster.keys()), []key{
		{path: catalogsKey, value: sectionsValue(&c.Catalogs, "catalog", (*Catalog).keys)},
	}, c.gatewayKeys(), []key{
		{path: "log.level", value: levelValue(&c.Log.Level)},
		{path: "log.format", value: textValue(&c.Log.Format, oneOf(string(LogText), string(LogJSON)))},
		{path: "license_key", value: anyText, notice: idleLicense},
	})
	for _, s := range settings {
		keys = append(keys, c.topicDefaultKeys(s)...)
	}
	return keys
}

// Flags returns the flags that Sources.Flags may name.
func Flags() []Flag {
	defaults := Default()
	var flags []Flag
	for _, k := range defaults.keys() {
		if k.flag.Name == "" {
			continue
		}
		if !strings.Contains(k.flag.Usage, "(default") {
			k.flag.Usage += " (default: " + strings.Trim(k.value.show(), `"`) + ")"
		}
		flags = append(flags, k.flag)
	}
	return flags
}

// YAML returns the values in force, one key to a line. Secrets are masked; but for that, it is itself a valid file.
func (c *Config) YAML() string {
	lines := yamlLines(c.keys())
	for _, name := range slices.Sorted(maps.Keys(c.TopicDefaults)) {
		lines = append(lines, topicDefaultsPrefix+name+": "+strconv.Quote(c.TopicDefaults[name]))
	}
	if c.Bus.Type != BusLocal {
		lines = slices.DeleteFunc(lines, func(line string) bool {
			path, _, _ := strings.Cut(line, ":")
			return slices.Contains(brokerSections, sectionOf(path))
		})
	}
	return strings.Join(lines, "\n") + "\n"
}

func yamlLines(keys []key) []string {
	var lines []string
	for _, k := range keys {
		if k.value.show != nil && k.isSet() {
			lines = append(lines, strings.Replace(k.path+": "+k.value.show(), " \n", "\n", 1))
		}
	}
	return lines
}
