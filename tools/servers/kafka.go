package servers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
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
	TLSAddr    string            // for a single node: one more listener, named SSL, whose ssl.* settings go in Properties
}

// StartKafka runs Apache Kafka as one KRaft node with id 1, and returns once
// it answers ApiVersions. It needs Java and, the first time, Maven. ctx bounds
// the start, not the broker's life.
func StartKafka(ctx context.Context, opts KafkaOptions) (*Process, error) {
	nodes, err := startKafkaNodes(ctx, opts, []string{opts.Dir})
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

// StartKafkaCluster is StartKafka for several nodes, each a broker and a
// controller, with ids from 1. By default a topic has a replica on every node,
// and a write needs a majority of them.
func StartKafkaCluster(ctx context.Context, opts KafkaOptions, count int) ([]*Process, error) {
	if opts.Dir == "" {
		return nil, errors.New("a cluster needs a Dir")
	}
	var dirs []string
	for i := range count {
		dirs = append(dirs, filepath.Join(opts.Dir, "kafka-"+strconv.Itoa(i+1)))
	}
	return startKafkaNodes(ctx, opts, dirs)
}

// startKafkaNodes starts them all at once, since none answers before a majority runs.
func startKafkaNodes(ctx context.Context, opts KafkaOptions, dirs []string) ([]*Process, error) {
	classpath, err := KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	nodes, controllerAddrs := make([]*Process, len(dirs)), make([]string, len(dirs))
	for i, dir := range dirs {
		if nodes[i], err = newBroker(dir); err != nil {
			return nil, err
		}
		if controllerAddrs[i], err = ReserveAddr(); err != nil {
			return nil, err
		}
	}
	starting, ctx := errgroup.WithContext(ctx)
	for i, p := range nodes {
		properties := kafkaProperties(p, i, controllerAddrs)
		maps.Copy(properties, opts.Properties)
		if opts.TLSAddr != "" {
			properties["listeners"] += ",SSL://" + opts.TLSAddr
			properties["advertised.listeners"] += ",SSL://" + opts.TLSAddr
			properties["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"
		}
		starting.Go(func() error { return startKafkaNode(ctx, p, classpath, properties, opts) })
	}
	if err = starting.Wait(); err == nil {
		return nodes, nil
	}
	for _, p := range nodes {
		if p.current != nil {
			err = errors.Join(err, p.Kill())
		}
	}
	return nil, err
}

func startKafkaNode(ctx context.Context, p *Process, classpath Classpath, properties map[string]string, opts KafkaOptions) error {
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&file, "%s=%s\n", name, properties[name])
	}
	path := filepath.Join(p.Dir, "server.properties")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		return err
	}
	format := classpath.Command(ctx, "kafka.tools.StorageTool", "format", "--ignore-formatted", "--cluster-id", kafkaClusterID, "--config", path)
	if _, err := output(format); err != nil {
		return fmt.Errorf("formatting Kafka's storage: %w", err)
	}
	p.argv = pinned(opts.CPUs, classpath.argv(slices.Concat(shippedJVMFlags, opts.JVMFlags), "kafka.Kafka", path))
	return p.start(ctx)
}

// kafkaProperties are those of the node whose controller listens at controllerAddrs[index].
func kafkaProperties(p *Process, index int, controllerAddrs []string) map[string]string {
	var voters []string
	for i, addr := range controllerAddrs {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, addr))
	}
	all, majority := strconv.Itoa(len(voters)), strconv.Itoa(len(voters)/2+1)
	properties := map[string]string{
		"node.id":                   strconv.Itoa(index + 1),
		"process.roles":             "broker,controller",
		"log.dirs":                  p.DataDir,
		"listeners":                 "PLAINTEXT://" + p.Addr + ",CONTROLLER://" + controllerAddrs[index],
		"advertised.listeners":      "PLAINTEXT://" + p.Addr,
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  strings.Join(voters, ","),

		"group.initial.rebalance.delay.ms":                 "0",
		"offsets.topic.replication.factor":                 all,
		"transaction.state.log.replication.factor":         all,
		"transaction.state.log.min.isr":                    majority,
		"share.coordinator.state.topic.replication.factor": all,
		"share.coordinator.state.topic.min.isr":            majority,
	}
	if len(voters) > 1 { // a single node reports these two as Kafka's defaults
		properties["default.replication.factor"], properties["min.insync.replicas"] = all, majority
	}
	return properties
}
