package servers

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// SinkVersion is the release of Iceberg that sink-pom.xml names.
const SinkVersion = "1.12.0"

//go:embed sink-pom.xml
var sinkPOM []byte

// SinkOptions says how to run Iceberg's Kafka Connect sink.
type SinkOptions struct {
	Dir  string // the worker's own directory
	CPUs string // a taskset list, such as "0-1", for the whole process
	// Worker and Connector are the two properties files. The worker's listener and offsets file are added.
	Worker, Connector string
}

// StartSink runs a standalone worker of ConnectVersion, with the 2 GiB heap and the collector of its start scripts, and
// returns at once. It needs Java and, the first time, Maven.
func StartSink(ctx context.Context, opts SinkOptions) (*Process, error) {
	classpath, err := release{version: ConnectVersion, pom: sinkPOM}.classpath(ctx)
	if err != nil {
		return nil, err
	}
	p, err := newProcess(opts.Dir)
	if err != nil {
		return nil, err
	}
	restAddr, err := ReserveAddr()
	if err != nil {
		return nil, err
	}
	const workerFile, connectorFile = "worker.properties", "connector.properties"
	worker := fmt.Sprintf("%s\nlisteners=http://%s\noffset.storage.file.filename=offsets\n", opts.Worker, restAddr)
	for name, text := range map[string]string{workerFile: worker, connectorFile: opts.Connector} {
		if err := os.WriteFile(filepath.Join(p.Dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	flags := slices.Concat(shippedJVMFlags, []string{"-Xms2g", "-Xmx2g", "-XX:+AlwaysPreTouch", "-Djava.io.tmpdir=" + p.Dir})
	p.argv = pinned(opts.CPUs, classpath.argv(flags, "org.apache.kafka.connect.cli.ConnectStandalone", workerFile, connectorFile))
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}
