package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	topicsKey = "topics"

	maxRoutes         = 10_000
	maxRequiredFields = 100

	idleKeyTTL = "ordering.idle_ttl_secs has no effect: the gateway forgets a key as soon as no request with it is waiting."
)

var (
	// A route's name is part of a URL and of a schema file's name, and is the default target.
	parseRouteName = matching(`^(\.{0,2}[\w-][\w.-]{0,246})$`, "ASCII letters, digits, _, - and dots, up to 247 of them")

	parseKafkaTarget  = matching(`^[\w.-]{1,249}$`, "a Kafka topic's name: up to 249 ASCII letters, digits, _, - and dots")
	parsePubSubTarget = matching(`^(projects/[\w.:-]+/topics/)?[A-Za-z][\w.~+%-]{2,254}$`,
		"a Pub/Sub topic's id, which starts with a letter and has 3 to 255 letters, digits and -_.~+%, or projects/PROJECT/topics/ID")
	parseHeaderName = inLowerCase(matching("^[\\w!#$%&'*+.^`|~-]{1,200}$", "an HTTP header's name, with no colon or spaces"))
)

// routeDraft is an entry of topics as the file has it. Its tuning waits as text until the bus's is known.
type routeDraft struct {
	Route
	at     origin
	tuning map[string]string // by the key's name
}

func (r *routeDraft) prefix() string { return topicsKey + "." + r.Name + "." }

// keys returns a route's keys but for its tuning, bound to r's fields.
func (r *Route) keys() []key {
	return slices.Concat(
		[]key{{path: "target", value: optionalValue(&r.Target, parseWord)}},
		shownIf(r.Validation.Enabled, []key{
			{path: "validation.enabled", value: switchValue(&r.Validation.Enabled)},
			{path: "validation.required_fields", value: fieldsValue(&r.Validation.RequiredFields)},
			{path: "validation.message", value: optionalValue(&r.Validation.Message, parseWord)},
		}),
		shownIf(r.Ordering.Enabled, []key{
			{path: "ordering.enabled", value: switchValue(&r.Ordering.Enabled)},
			{path: "ordering.partition_key_header", value: textValue(&r.Ordering.Header, parseHeaderName)},
			{path: "ordering.idle_ttl_secs", value: value{set: amountValue(new(time.Duration), time.Second, 0.001, 86_400).set}, notice: idleKeyTTL},
		}),
	)
}

func fieldsValue(field *[]string) value {
	setList := func(names []string) error {
		if len(names) > maxRequiredFields {
			return fmt.Errorf("may have at most %d entries", maxRequiredFields)
		}
		for i, name := range names {
			if _, err := parseLine(name); err != nil || name == "" {
				return inEntry(i, len(names), errors.New("must be a field's name, on one line"))
			}
		}
		*field = withoutRepeats(names)
		return nil
	}
	return value{
		set:     func(text string) error { return setList(splitList(text)) },
		setList: setList,
		show:    unlessItShows("[]", func() string { return quotedList(*field) }),
	}
}

// routesValue stands for the whole of topics, which readRoutes reads.
func routesValue(c *Config) value {
	return value{
		set: func(string) error {
			return errors.New(`must be a section in the file, with a "name:" line for each topic`)
		},
		show: func() string {
			var text strings.Builder
			for _, name := range slices.Sorted(maps.Keys(c.Topics)) {
				r := c.Topics[name]
				keys := append(r.keys(), shownIf(r.Tuned, r.Tuning.shownKeys(r.busType(c.Bus.Type), c.Bus.Tuning))...)
				text.WriteString("\n  " + strconv.Quote(name) + ":\n    " + strings.Join(yamlLines(keys), "\n    "))
			}
			return text.String()
		},
	}
}

// busType returns the bus that the route's records go through, given the configured one.
func (r *Route) busType(configured BusType) BusType {
	if configured == BusLocal && len(r.Tuning.BootstrapServers) > 0 {
		return BusKafka
	}
	return configured
}

// readRoutes reads the mapping under topics. A name may have dots, so each entry is read with keys of its own.
func (f fileReader) readRoutes(section *yaml.Node) {
	for entry := range slices.Chunk(section.Content, 2) {
		at, body := f.at(entry[0]), cmp.Or(entry[1].Alias, entry[1])
		name, err := parseRouteName(strings.TrimSpace(entry[0].Value))
		switch earlier := f.routes[name]; {
		case err != nil:
			f.fail(at, "a name under %s %v", topicsKey, err)
		case earlier != nil:
			f.fail(at, "%s.%s is already set at %s", topicsKey, name, earlier.at.place)
		case len(f.routes) == maxRoutes:
			f.fail(at, "%s may have at most %d entries", topicsKey, maxRoutes)
			return
		case body.Kind != yaml.MappingNode && !isNull(body):
			f.fail(at, "%s.%s must be empty or a section, with keys such as target", topicsKey, name)
		default:
			r := &routeDraft{at: at, tuning: map[string]string{}}
			r.Name, r.Ordering = name, Ordering{Header: "x-partition-key"}
			f.routes[name] = r
			f.item = r.prefix()
			f.keys = within(f.item, append(r.keys(), withOtherNames(r.tuningKeys())...))
			f.readSection(f.item, body)
		}
	}
}

// tuningKeys returns keys that check a value, and keep its text.
func (r *routeDraft) tuningKeys() []key {
	keys := new(Tuning).keys()
	for i, k := range keys {
		keys[i].value.set = func(text string) error {
			r.tuning[k.path] = text
			return k.value.set(text)
		}
		if k.value.setList != nil {
			keys[i].value.setList = commaJoined(keys[i].value.set)
		}
	}
	return keys
}

// settleRoutes fills in Config.Topics. It reports whether any route leaves the local bus for a Kafka cluster.
func (l *loader) settleRoutes() (forwards bool) {
	for _, name := range slices.Sorted(maps.Keys(l.routes)) {
		r := l.routes[name]
		bus := l.cfg.Bus.Type
		if bus == BusLocal && r.tuning[serversName] != "" {
			bus, forwards = BusKafka, true
		}
		l.settleTarget(r, bus)
		l.settleTuning(r, bus)
		l.settleBlock(r, "validation", &r.Validation.Enabled)
		l.settleBlock(r, "ordering", &r.Ordering.Enabled)
		if l.cfg.Topics == nil {
			l.cfg.Topics = map[string]Route{}
		}
		l.cfg.Topics[name] = r.Route
	}
	return forwards
}

func (l *loader) settleTarget(r *routeDraft, bus BusType) {
	parse := parseKafkaTarget
	if bus == BusPubSub {
		parse = parsePubSubTarget
	}
	r.Target = cmp.Or(r.Target, r.Name)
	if _, err := parse(r.Target); err != nil {
		l.fail(cmp.Or(l.origins[r.prefix()+"target"], r.at), "%starget, which defaults to the name, %v", r.prefix(), err)
	}
}

// settleTuning lays the route's own tuning over the bus's.
func (l *loader) settleTuning(r *routeDraft, bus BusType) {
	r.Tuning = l.cfg.Bus.Tuning
	for _, k := range r.Tuning.keys() {
		switch text, isOwn := r.tuning[k.path]; {
		case !isOwn || k.path == serversName && text == "":
		case !bus.uses(k.path):
			l.ignore(r.prefix()+k.path, bus)
		default:
			r.Tuned = true
			if err := k.value.set(text); err != nil {
				panic("config: a value that was checked does not parse: " + k.path)
			}
		}
	}
	if r.Tuned && bus == BusKafka {
		l.checkProducer(&r.Tuning, r.prefix(), r.at)
	}
}

// settleBlock turns validation or ordering on if the route has that block, unless its enabled key says otherwise.
func (l *loader) settleBlock(r *routeDraft, block string, enabled *bool) {
	path := r.prefix() + block
	if !l.isSet(path + ".enabled") {
		*enabled = l.sections[path] || slices.ContainsFunc(r.keys(), func(k key) bool {
			return sectionOf(k.path) == block && l.isSet(r.prefix()+k.path)
		})
	}
}
