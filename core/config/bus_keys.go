package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	busPrefix  = "bus."
	busTypeKey = busPrefix + "type"
	httpKey    = "listen_addr"

	noRoutes   = "The file names no topics, so nothing can be published to this outside bus."
	idleRoutes = httpKey + " is empty, so nothing can be published to the names under topics."
)

var (
	parseClientID  = matching(`^[ -~]{1,255}$`, "1 to 255 printable ASCII characters")
	parseProjectID = matching(`^[\w.:-]{1,100}$`, "a project's id alone, such as my-project")
)

// brokerSections are what an outside bus, which starts no broker, has no use for.
var brokerSections = []string{"data_dir", "node_id", "shards", "kafka", "storage", "cluster", "iceberg", "topic_defaults"}

func sectionOf(path string) string {
	section, _, _ := strings.Cut(path, ".")
	return section
}

// keys returns the keys under bus but for its tuning, bound to b's fields.
func (b *Bus) keys() []key {
	return within(busPrefix, slices.Concat([]key{
		{path: "type", value: textValue(&b.Type, oneOf(string(BusLocal), string(BusKafka), string(BusPubSub)))},
		{path: "schema_registry_url", value: optionalValue(&b.SchemaRegistryURL, parseBaseURL)},
		{path: "schema_registry_username", value: optionalValue(&b.SchemaRegistryAuth.Username, parseLine)},
		{path: "schema_registry_password", value: secretValue(&b.SchemaRegistryAuth.Password, parseLine)},
	}, b.pubSubKeys()))
}

func (b *Bus) pubSubKeys() []key {
	return []key{
		{path: "project_id", value: optionalValue(&b.ProjectID, parseProjectID)},
		{path: "credentials_file", value: credentialsPathValue(&b.CredentialsFile)},
		{path: "endpoint", value: optionalValue(&b.Endpoint, parseEmulatorAddr)},
	}
}

func parseEmulatorAddr(text string) (string, error) {
	addr, err := parseAdvertisedAddr(strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/"))
	if err != nil {
		return "", errors.New("must be an emulator's host:port, such as 127.0.0.1:8085; leave it out for Google's own service")
	}
	return addr, nil
}

// gatewayKeys returns the keys of the HTTP gateway.
func (c *Config) gatewayKeys() []key {
	return slices.Concat(
		c.Bus.keys(),
		within(busPrefix, withOtherNames(c.Bus.Tuning.shownKeys(c.Bus.Type, DefaultTuning()))),
		[]key{
			{path: "schema_override.schemas_dir", value: optionalValue(&c.SchemasDir, parsePath)},
			{path: topicsKey, value: routesValue(c)},
		},
	)
}

// checkGateway holds the bus and the topics against each other, and fills in what topics inherit.
func (l *loader) checkGateway() {
	b := &l.cfg.Bus
	l.needs(b.keys(), busPrefix, "schema_registry_username", "schema_registry_password")
	l.needs(b.keys(), busPrefix, "schema_registry_password", "schema_registry_username")
	l.needs(b.keys(), busPrefix, "schema_registry_username", "schema_registry_url")
	if b.SchemaRegistryAuth.Password != "" && isInTheClear(b.SchemaRegistryURL) {
		l.notice("The schema registry's password crosses the network unencrypted; use https.")
	}
	l.checkBusType()
	if b.Type != BusKafka {
		b.Tuning.BootstrapServers = nil // or every topic would inherit them, and so leave this bus
	}
	forwards := l.settleRoutes()
	for _, k := range b.Tuning.keys() {
		isInherited := forwards && k.path != serversName && BusKafka.uses(k.path)
		if l.isSet(busPrefix+k.path) && !b.Type.uses(k.path) && !isInherited {
			l.ignore(busPrefix+k.path, b.Type)
		}
	}
	if b.Type == BusKafka || forwards {
		l.checkProducer(&b.Tuning, busPrefix, l.origins[busTypeKey])
	}
	switch {
	case b.Type != BusLocal && l.cfg.HTTPAddr == "":
		l.fail(l.origins[httpKey], "%s is empty and the bus %s starts no broker, which leaves nothing to serve", httpKey, b.Type)
	case b.Type != BusLocal && l.cfg.Topics == nil:
		l.notice(noRoutes)
	case l.cfg.HTTPAddr == "" && l.cfg.Topics != nil:
		l.notice(idleRoutes)
	}
}

// checkBusType makes sure that the bus has the keys that its type needs.
func (l *loader) checkBusType() {
	b := &l.cfg.Bus
	switch at := l.origins[busTypeKey]; {
	case b.Type == BusKafka && len(b.Tuning.BootstrapServers) == 0:
		l.fail(at, "the bus kafka needs %s%s", busPrefix, serversName)
	case b.Type == BusPubSub && b.ProjectID == "":
		l.fail(at, "the bus pubsub needs %sproject_id", busPrefix)
	case b.Type == BusPubSub && b.Endpoint != "" && b.CredentialsFile != "":
		l.notice(busPrefix + "credentials_file is ignored: " + busPrefix + "endpoint is taken for an emulator, which gets no credentials.")
	}
	for _, k := range b.pubSubKeys() {
		if b.Type != BusPubSub && k.isSet() {
			l.ignore(busPrefix+k.path, b.Type)
			k.clear()
		}
	}
}

func (l *loader) ignore(path string, bus BusType) {
	l.notice(fmt.Sprintf("%s is ignored: the bus %s has no use for it.", path, bus))
}

// noteBrokerSections is for an outside bus.
func (l *loader) noteBrokerSections() {
	for _, section := range brokerSections {
		if l.isSet(section) || l.setsAnyOf(section+".") {
			l.notice(fmt.Sprintf("%s is ignored: the bus %s starts no broker.", section, l.cfg.Bus.Type))
		}
	}
}
