package config

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	extraPrefix = "extra."

	serversName     = "bootstrap_servers"
	compressionName = extraPrefix + "compression.type"
	idempotenceName = extraPrefix + "enable.idempotence"
	protocolName    = extraPrefix + "security.protocol"
	inFlightName    = extraPrefix + "max.in.flight.requests.per.connection"

	maxWaitMs     = 10_000 // of a batch for more records, while their senders wait for an answer
	maxTimeoutMs  = 900_000
	maxKafkaBytes = 100_000_000
)

// otherNames are librdkafka's further names for a tuning key.
var otherNames = map[string][]string{
	"acks":                          {"acks", "request.required.acks"},
	"linger_ms":                     {"linger.ms", "queue.buffering.max.ms"},
	"batch_size":                    {"batch.size"},
	serversName:                     {"bootstrap.servers", "metadata.broker.list"},
	compressionName:                 {"compression.codec"},
	inFlightName:                    {"max.in.flight"},
	extraPrefix + "retries":         {"message.send.max.retries"},
	extraPrefix + "sasl.mechanisms": {"sasl.mechanism"},

	extraPrefix + "message.timeout.ms": {"delivery.timeout.ms"},
}

// keys returns the keys that the bus and each topic share, bound to t's fields. Their paths start at that section.
func (t *Tuning) keys() []key {
	return append([]key{
		{path: "acks", value: acksValue(&t.Acks)},
		{path: "linger_ms", value: amountValue(&t.Linger, time.Millisecond, 0, maxWaitMs)},
		{path: "batch_size", value: numberValue(&t.BatchBytes, 1, maxKafkaBytes)},
		{path: serversName, value: serversValue(&t.BootstrapServers)},
		{path: "message_count_threshold", value: numberValue(&t.MessageCountThreshold, 1, 1000)},
		{path: "byte_threshold", value: numberValue(&t.ByteThreshold, 1, 10<<20)},
		{path: "delay_threshold_ms", value: millisecondsValue(&t.DelayThreshold, 0, maxWaitMs)},
	}, within(extraPrefix, t.Extra.keys())...)
}

func (e *Extra) keys() []key {
	inFlight := numberValue(new(int), 1, 1_000_000)
	inFlight.show = nil
	return []key{
		{path: "client.id", value: textValue(&e.ClientID, parseClientID)},
		{path: "compression.type", value: textValue(&e.Compression, oneOf("none", "gzip", "snappy", "lz4", "zstd"))},
		{path: "enable.idempotence", value: switchValue(&e.Idempotence)},
		{path: "message.max.bytes", value: numberValue(&e.MessageMaxBytes, 1000, maxKafkaBytes)},
		{path: "message.timeout.ms", value: millisecondsValue(&e.MessageTimeout, 0, math.MaxInt32)},
		{path: "request.timeout.ms", value: millisecondsValue(&e.RequestTimeout, 100, maxTimeoutMs)},
		{path: "socket.timeout.ms", value: millisecondsValue(&e.SocketTimeout, 100, maxTimeoutMs)},
		{path: "socket.connection.setup.timeout.ms", value: millisecondsValue(&e.ConnectTimeout, 100, maxTimeoutMs)},
		{path: "retries", value: numberValue(&e.Retries, 0, math.MaxInt32)},
		{path: "retry.backoff.ms", value: millisecondsValue(&e.RetryBackoff, 1, maxTimeoutMs)},
		{path: "retry.backoff.max.ms", value: millisecondsValue(&e.RetryBackoffMax, 1, maxTimeoutMs)},
		{path: "metadata.max.age.ms", value: millisecondsValue(&e.MetadataMaxAge, 1000, 3_600_000)},
		{path: "queue.buffering.max.messages", value: numberValue(&e.MaxBufferedMessages, 1, math.MaxInt32)},
		{path: "queue.buffering.max.kbytes", value: numberValue(&e.MaxBufferedKiB, 1, math.MaxInt32)},
		{path: "max.in.flight.requests.per.connection", value: inFlight, notice: idleInFlight},
		{path: "security.protocol", value: textValue(&e.SecurityProtocol, oneOf("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"))},
		{path: "sasl.mechanisms", value: optionalValue(&e.SASLMechanism, oneOf("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"))},
		{path: "sasl.username", value: optionalValue(&e.SASLUsername, parseLine)},
		{path: "sasl.password", value: secretValue(&e.SASLPassword, parseLine)},
		{path: "ssl.ca.location", value: credentialsPathValue(&e.TLS.CAFile)},
		{path: "ssl.certificate.location", value: credentialsPathValue(&e.TLS.CertFile)},
		{path: "ssl.key.location", value: credentialsPathValue(&e.TLS.KeyFile)},
	}
}

const idleInFlight = "max.in.flight.requests.per.connection has nothing to do: the producer chooses as many as keep records in order."

// within moves keys into the section that prefix names.
func within(prefix string, keys []key) []key {
	for i := range keys {
		keys[i].path = prefix + keys[i].path
		if keys[i].aliasOf != "" {
			keys[i].aliasOf = prefix + keys[i].aliasOf
		}
	}
	return keys
}

// withOtherNames adds an alias to the tuning keys for each of otherNames.
func withOtherNames(keys []key) []key {
	for _, k := range keys {
		for _, name := range otherNames[k.path] {
			alias := k
			alias.path, alias.aliasOf, alias.value.show = extraPrefix+name, k.path, nil
			keys = append(keys, alias)
		}
	}
	return keys
}

// uses reports whether the bus has a use for a tuning key.
func (b BusType) uses(name string) bool {
	if b == BusLocal {
		return slices.Contains([]string{"acks", "linger_ms", "batch_size", compressionName}, name)
	}
	return strings.Contains(name, "_threshold") == (b == BusPubSub)
}

// shownKeys is keys for Config.YAML, which leaves out what bus has no use for and the extras that are as inherited.
func (t *Tuning) shownKeys(bus BusType, inherited Tuning) []key {
	keys, inheritedKeys := t.keys(), inherited.keys()
	for i, k := range keys {
		isExtra := strings.HasPrefix(k.path, extraPrefix)
		if k.value.show == nil || isExtra && k.value.show() == inheritedKeys[i].value.show() || !isExtra && !bus.uses(k.path) {
			keys[i].value.show = nil
		}
	}
	return keys
}

func acksValue(field *int16) value {
	return value{
		set: func(text string) error {
			choice, err := oneOf("all", "-1", "0", "1")(text)
			if err != nil {
				return errors.New("must be all, 1 or 0")
			}
			*field = int16(whole(strings.Replace(choice, "all", "-1", 1)))
			return nil
		},
		show: func() string { return strconv.Quote(strings.Replace(strconv.Itoa(int(*field)), "-1", "all", 1)) },
	}
}

func serversValue(field *[]string) value {
	setList := func(servers []string) error {
		*field = nil
		for i, text := range servers {
			addr, err := parseServerAddr(text, "9092")
			if err != nil {
				return inEntry(i, len(servers), errors.New("must be host:port with no scheme, with commas between several"))
			}
			*field = append(*field, addr)
		}
		return nil
	}
	v := urlsValue(setList, func() []string { return *field })
	v.setList, v.show = commaJoined(v.set), unlessItShows("[]", v.show)
	return v
}

// checkProducer holds the settings of one Kafka producer against each other. at is its section, and prefix names that.
// An operator who names a certificate or a login must not get a connection without it, so that is an error.
func (l *loader) checkProducer(t *Tuning, prefix string, at origin) {
	e := t.Extra
	fail := func(name, problem string) {
		where, isSet := l.origins[prefix+name]
		if !isSet {
			where = at
		}
		l.fail(where, "%s%s %s", prefix, name, problem)
	}
	// A topic may turn off the security that it inherits, for another cluster.
	names := func(start string) bool {
		return slices.ContainsFunc(t.keys(), func(k key) bool {
			return strings.HasPrefix(k.path, extraPrefix+start) && k.isSet() && l.isSet(prefix+k.path)
		})
	}
	switch {
	case e.UsesSASL() && (e.SASLMechanism == "" || e.SASLUsername == "" || e.SASLPassword == ""):
		fail(protocolName, "asks for SASL, which needs sasl.mechanisms, sasl.username and sasl.password")
	case !e.UsesSASL() && names("sasl."):
		fail(protocolName, "must be sasl_ssl or sasl_plaintext for the sasl properties to have a use")
	case !e.UsesTLS() && names("ssl."):
		fail(protocolName, "must be ssl or sasl_ssl for the ssl properties to have a use")
	case (e.TLS.CertFile == "") != (e.TLS.KeyFile == ""):
		fail(extraPrefix+"ssl.certificate.location", "and ssl.key.location need each other")
	case e.MessageTimeout != 0 && e.MessageTimeout <= t.Linger:
		fail(extraPrefix+"message.timeout.ms", "must exceed linger_ms")
	}
	if e.Idempotence && t.Acks != AcksAll && l.isSet(prefix+idempotenceName) {
		l.notice(prefix + idempotenceName + " has nothing to do unless acks is all.")
	}
}
