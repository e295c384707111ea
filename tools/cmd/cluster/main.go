// Command cluster runs three brokers, etcd, Valkey with two replicas, and MinIO on loopback, until it is interrupted.
// It is for trying a cluster out: make cluster runs it. Nothing that it starts outlives it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	brokers       = 3
	watchInterval = 200 * time.Millisecond
)

func main() {
	options := servers.ClusterOptions{Brokers: brokers, ValkeyReplicas: 2, WaitReplicas: 1}
	flag.StringVar(&options.Dir, "dir", "penstock-cluster", "the `directory` for data, configuration and logs")
	flag.IntVar(&options.KafkaPort, "kafka-port", 9092, "the first broker's Kafka `port`; the others take the next two, and 0 picks free ones")
	flag.IntVar(&options.HTTPPort, "http-port", 8080, "the first broker's HTTP `port`, likewise")
	flag.IntVar(&options.AdminPort, "admin-port", 9644, "the first broker's admin `port`, likewise")
	flag.IntVar(&options.Shards, "shards", max(1, runtime.NumCPU()/brokers), "the `number` of shards in each broker")
	flag.StringVar(&options.Binary, "binary", "", "the penstock `command` to run, by its absolute path (default: built from this tree)")
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(options); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(options servers.ClusterOptions) error {
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	err := errors.Join(checkFree(options.KafkaPort, "-kafka-port"), checkFree(options.HTTPPort, "-http-port"), checkFree(options.AdminPort, "-admin-port"))
	if err != nil {
		return err
	}
	fmt.Println("Starting. The first time, this installs etcd, Valkey and MinIO into .cache.")
	if err := servers.InstallCluster(ctx); err != nil {
		return fmt.Errorf("the servers are installed from conda-forge, with micromamba: %w", err)
	}
	cluster, err := servers.StartCluster(ctx, options)
	if err != nil {
		return err
	}
	describe(cluster)
	watch(ctx, cluster)

	release() // a second signal ends this process, and its children with it
	fmt.Println("\nStopping. Press Ctrl-C again to kill everything.")
	return stop(cluster)
}

// stop lets the brokers shut down, all at once, while the servers that they need still run. Those need no such care.
func stop(c *servers.Cluster) error {
	errs := make([]error, len(c.Brokers))
	var stopping sync.WaitGroup
	for i, broker := range c.Brokers {
		stopping.Go(func() { errs[i] = broker.Stop() })
	}
	stopping.Wait()
	return errors.Join(errors.Join(errs...), c.Kill())
}

// checkFree comes before any server starts, so that a second run does not touch the first one's directory.
func checkFree(firstPort int, flagName string) error {
	for i := 0; i < brokers && firstPort != 0; i++ {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(firstPort+i))
		if err != nil {
			return fmt.Errorf("%w; stop what listens there, or choose other ports with %s", err, flagName)
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}

func describe(c *servers.Cluster) {
	row := func(name string, p *servers.Process, detail string) {
		fmt.Printf("  %-9s pid %-8d %-16s %s\n", name, p.PID(), p.Addr, detail)
	}
	fmt.Println()
	for i, broker := range c.Brokers {
		row("broker "+strconv.Itoa(i+1), broker, "HTTP "+broker.HTTPAddr+", admin "+broker.AdminAddr)
	}
	row("etcd", c.Etcd, "metadata")
	for _, node := range c.Valkey.Processes {
		role := "replica"
		if node == c.Valkey.Primary() {
			role = "primary"
		}
		row("Valkey", node, role)
	}
	row("MinIO", c.MinIO, c.Store.Durable.Root)
	fmt.Printf(`
Connect:        kcat -L -b %s
Look:           bin/penstock cluster status --admin-addr %s
Lose a broker:  kill -9 %d

Data and logs are in %s, and the next run goes on from them. Ctrl-C stops everything.
`, strings.Join(c.Addrs(), ","), c.Brokers[0].AdminAddr, c.Brokers[brokers-1].PID(), c.Options.Dir)
}

// watch reports each server that exits, and leaves the others running, until ctx ends.
func watch(ctx context.Context, c *servers.Cluster) {
	running := slices.Concat(c.Brokers, c.Valkey.Processes, []*servers.Process{c.Etcd, c.MinIO})
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		<-ticker.C
		running = slices.DeleteFunc(running, reportExit)
	}
}

func reportExit(p *servers.Process) (exited bool) {
	if p.Running() == nil {
		return false
	}
	_ = p.Kill() // it says only that p has exited, which Stop would otherwise report as a failure
	fmt.Printf("\nProcess %d has exited; its log is %s. To run it again, in another terminal:\n  %s\n", p.PID(), p.LogPath(), shellLine(p.Command()))
	return true
}

func shellLine(argv []string) string {
	for i, word := range argv {
		if strings.ContainsAny(word, " \t\n'\"\\$&;|<>()*?`#") {
			argv[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(argv, " ")
}
