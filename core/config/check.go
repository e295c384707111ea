package config

import (
	"slices"
	"strings"
)

// checkTogether finds values that are valid alone but not together.
func (l *loader) checkTogether() {
	l.checkGateway()
	l.checkAuth()
	l.checkListeners()
	l.checkLimits()
	if l.cfg.Bus.Type != BusLocal {
		l.noteBrokerSections()
		return
	}
	l.checkKafkaListeners()
	l.checkHeartbeat()
	l.checkStorage()
	l.checkBuffer()
	l.checkCluster()
	l.checkCatalogs()
	l.checkTopicDefaults()
}

// checkHeartbeat refuses a session that would end between two heartbeats.
func (l *loader) checkHeartbeat() {
	const session, interval = "kafka.group_consumer_session_timeout_ms", "kafka.group_consumer_heartbeat_interval_ms"
	if k := l.cfg.Kafka; k.GroupConsumerSessionTimeoutMs <= k.GroupConsumerHeartbeatIntervalMs {
		l.fail(l.origins[session], "%s must exceed %s", session, interval)
	}
}

// needs refuses the key prefix+name if it is set and prefix+partner is not.
func (l *loader) needs(keys []key, prefix, name, partner string) {
	isSet := func(name string) bool {
		return slices.ContainsFunc(keys, func(k key) bool { return k.path == prefix+name && k.isSet() })
	}
	if isSet(name) && !isSet(partner) {
		l.fail(l.origins[prefix+name], "%s%s needs %s beside it, which is missing or empty", prefix, name, partner)
	}
}

// isSet reports whether any source has given the key at path a value.
func (l *loader) isSet(path string) bool {
	_, isSet := l.origins[path]
	return isSet
}

// setsAnyOf reports whether any source has named a key that starts with prefix.
func (l *loader) setsAnyOf(prefix string) bool {
	for path := range l.origins {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	return false
}
