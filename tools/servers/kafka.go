package servers

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// kafkaClusterID is fixed, so that a directory can be served again.
const kafkaClusterID = "cGVuc3RvY2stcGVlci0wMQ"

// shippedJVMFlags are the heap limit and the collector settings of Kafka's own
// start scripts. G1 must be named: on one core the JVM would choose SerialGC.
var shippedJVMFlags = []string{
	"-Xmx1g",
	"-server",
	"-XX:+UseG1GC",
	"-XX:MaxGCPauseMillis=20",
	"-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent",
	"-XX:MaxInlineLevel=15",
	"-Djava.awt.headless=true",
}

// KafkaOptions says how to run Apache Kafka. Only Dir is required.
type KafkaOptions struct {
	Dir        string            // the server's own directory; data already there is served
	CPUs       string            // a taskset list, such as "0-1", for the whole process
	Properties map[string]string // added to server.properties, replacing what is there
	JVMFlags   []string          // come after Kafka's own, so they win: "-Xmx2g"
}

// StartKafka runs Apache Kafka as one KRaft node with id 1, and returns once
// it answers ApiVersions. It needs Java and, the first time, Maven. ctx bounds
// the start, not the broker's life.
func StartKafka(ctx context.Context, opts KafkaOptions) (*Process, error) {
	p, err := newBroker(opts.Dir)
	if err != nil {
		return nil, err
	}
	properties, err := writeKafkaProperties(p, opts.Properties)
	if err != nil {
		return nil, err
	}
	classpath, err := KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	format := classpath.Command(ctx, "kafka.tools.StorageTool", "format", "--ignore-formatted", "--cluster-id", kafkaClusterID, "--config", properties)
	if _, err := output(format); err != nil {
		return nil, fmt.Errorf("formatting Kafka's storage: %w", err)
	}

	p.argv = pinned(opts.CPUs, classpath.argv(slices.Concat(shippedJVMFlags, opts.JVMFlags), "kafka.Kafka", properties))
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

func writeKafkaProperties(p *Process, overrides map[string]string) (path string, err error) {
	controllerAddr, err := ReserveAddr()
	if err != nil {
		return "", err
	}
	properties := map[string]string{
		"node.id":                   "1",
		"process.roles":             "broker,controller",
		"log.dirs":                  p.DataDir,
		"listeners":                 "PLAINTEXT://" + p.Addr + ",CONTROLLER://" + controllerAddr,
		"advertised.listeners":      "PLAINTEXT://" + p.Addr,
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  "1@" + controllerAddr,

		"group.initial.rebalance.delay.ms":                 "0",
		"offsets.topic.replication.factor":                 "1",
		"transaction.state.log.replication.factor":         "1",
		"transaction.state.log.min.isr":                    "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
	}
	maps.Copy(properties, overrides)

	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&file, "%s=%s\n", name, properties[name])
	}
	path = filepath.Join(p.Dir, "server.properties")
	return path, os.WriteFile(path, []byte(file.String()), 0o600)
}
