package differential

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

const (
	nodeID int32 = 1

	// patience bounds every wait for something that must happen.
	patience     = time.Minute
	patienceMs   = int32(patience / time.Millisecond)
	pollInterval = 2 * time.Millisecond

	fenceTopic   = "fence"
	fenceSetting = "retention.ms"
)

// PenstockConfig is the configuration under which Penstock can be compared: no
// record or member goes away by the clock.
const PenstockConfig = "kafka: {retention_check_interval_ms: 86400000, group_consumer_session_timeout_ms: 86400000}\n"

// KafkaProperties are the settings under which Kafka can be compared.
func KafkaProperties() map[string]string {
	return map[string]string{
		// No record, group or member goes away by the clock, nor does the broker.
		"group.consumer.session.timeout.ms":     "86400000",
		"group.consumer.max.session.timeout.ms": "86400000",
		"broker.session.timeout.ms":             "86400000",
		"log.initial.task.delay.ms":             "0",
		"log.retention.check.interval.ms":       "86400000",
		"offsets.retention.check.interval.ms":   "86400000",
		"log.cleaner.enable":                    "false",
		// Requests are handled in the order they arrive, whatever their connection.
		"num.network.threads":       "1",
		"num.io.threads":            "1",
		"group.coordinator.threads": "1",
		// A heartbeat that needs a new assignment computes it, there and then.
		"group.consumer.assignment.interval.ms":  "0",
		"group.consumer.assignor.offload.enable": "false",
		// A fetch session is never refused for those that earlier sequences left.
		"max.incremental.fetch.session.cache.slots": "1000000",
		// Nothing lingers.
		"group.coordinator.append.linger.ms": "0",
		"controller.quorum.append.linger.ms": "0",
	}
}

// Broker is one of the two brokers of a run. Its node id must be 1.
type Broker struct {
	Name, Addr string
	// Kafka says that this is Apache Kafka, where a change goes on after its answer.
	Kafka bool
}

// versionRange is the versions of an API that a broker advertises.
type versionRange struct{ min, max int16 }

// peer is a Broker that is ready for sequences, which share it.
type peer struct {
	Broker
	clusterID string
	versions  map[kmsg.Key]versionRange

	fencesBegun atomic.Int64
	mu          sync.Mutex // held during a fence
	conn        *wire.Conn
}

// prepare connects to b, and returns once its coordinators have loaded.
func prepare(b Broker) (*peer, error) {
	conn, err := wire.Dial(b.Addr)
	if err != nil {
		return nil, err
	}
	p := &peer{Broker: b, conn: conn, versions: make(map[kmsg.Key]versionRange)}
	steps := []func() error{p.identify, p.loadCoordinators}
	if b.Kafka {
		steps = append(steps, p.dropReplicaDefaults, p.createFenceTopic, p.settle)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("preparing %s: %w", b.Name, err), conn.Close())
		}
	}
	return p, nil
}

func (p *peer) identify() error {
	advertised, err := demand[*kmsg.ApiVersionsResponse](p.conn, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return err
	}
	for _, api := range advertised.ApiKeys {
		p.versions[kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
	}
	cluster, err := demand[*kmsg.MetadataResponse](p.conn, &kmsg.MetadataRequest{Version: 2, Topics: []kmsg.MetadataRequestTopic{}})
	if err == nil {
		p.clusterID = *cluster.ClusterID
	}
	return err
}

func (p *peer) loadCoordinators() error {
	// Keys that differ by one in their last character go to neighbouring partitions.
	const internalPartitions = 50
	offsets, transactions := &kmsg.OffsetFetchRequest{Version: 8}, new(kmsg.DescribeTransactionsRequest)
	for i := range rune(internalPartitions) {
		offsets.Groups = append(offsets.Groups, kmsg.OffsetFetchRequestGroup{Group: string('A' + i)})
		transactions.TransactionalIDs = append(transactions.TransactionalIDs, string('A'+i))
	}
	for _, req := range []kmsg.Request{
		&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: groupCoordinator, CoordinatorKey: "A"},
		&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: transactionCoordinator, CoordinatorKey: "A"},
		offsets, transactions, kmsg.NewPtrInitProducerIDRequest(),
	} {
		if _, err := askWhile(p.conn, req, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator); err != nil {
			return err
		}
	}
	return nil
}

// dropReplicaDefaults turns off eligible leader replicas, for whose sake Kafka
// pins a cluster default for min.insync.replicas.
func (p *peer) dropReplicaDefaults() error {
	const safeDowngrade = 2
	_, err := demand[kmsg.Response](p.conn, &kmsg.UpdateFeaturesRequest{
		Version: 1, TimeoutMillis: patienceMs,
		FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "eligible.leader.replicas.version", UpgradeType: safeDowngrade}},
	})
	return cmp.Or(err, clearClusterDefaults(p.conn))
}

func clearClusterDefaults(conn *wire.Conn) error {
	_, err := demand[kmsg.Response](conn, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker},
	}})
	return err
}

func (p *peer) createFenceTopic() error {
	_, err := p.conn.Do(&kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: patienceMs,
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: fenceTopic, NumPartitions: 1, ReplicationFactor: 1}},
	})
	return err
}

// settle returns once every metadata change so far has taken its full effect.
// Kafka applies changes in batches, one batch after the other, and shows each
// before it acts on it. So a change is done when one in a later batch shows,
// which is true of the second fence after it. Callers share fences.
func (p *peer) settle() error {
	if !p.Kafka {
		return nil
	}
	enough := p.fencesBegun.Load() + 2
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.fencesBegun.Load() < enough {
		p.fencesBegun.Add(1)
		if err := p.fence(); err != nil {
			return fmt.Errorf("waiting for %s's metadata: %w", p.Name, err)
		}
	}
	return nil
}

// fence changes the metadata, and waits until the change shows.
func (p *peer) fence() error {
	mark := strconv.FormatInt(time.Now().UnixNano(), 10)
	_, err := demand[kmsg.Response](p.conn, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: fenceTopic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: fenceSetting, Value: &mark}},
	}}})
	if err != nil {
		return err
	}
	describe := &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: fenceTopic, ConfigNames: []string{fenceSetting}},
	}}
	_, err = askUntil(p.conn, describe, func(resp kmsg.Response) bool {
		shown := all[kmsg.DescribeConfigsResponseResourceConfig](resp)
		return len(shown) == 1 && *shown[0].Value == mark
	})
	return err
}

// demand sends a request that must succeed.
func demand[Resp kmsg.Response](conn *wire.Conn, req kmsg.Request) (none Resp, err error) {
	resp, err := conn.Do(req)
	if err != nil {
		return none, err
	}
	if slices.ContainsFunc(errorCodes(resp), func(code int16) bool { return code != 0 }) {
		return none, fmt.Errorf("%s was refused: %s", kmsg.NameForKey(req.Key()), render(resp))
	}
	return resp.(Resp), nil
}

// askUntil repeats req until its answer is final.
func askUntil(conn *wire.Conn, req kmsg.Request, final func(kmsg.Response) bool) (kmsg.Response, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		resp, err := conn.Do(req)
		if err != nil || final(resp) {
			return resp, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("after %v, %s is still answered with %s", patience, kmsg.NameForKey(req.Key()), render(resp))
		}
	}
}

// askWhile repeats req while its answer has one of the transient codes.
func askWhile(conn *wire.Conn, req kmsg.Request, transient ...*kerr.Error) (kmsg.Response, error) {
	return askUntil(conn, req, func(resp kmsg.Response) bool { return !hasCode(resp, transient...) })
}

func hasCode(resp kmsg.Response, wanted ...*kerr.Error) bool {
	codes := errorCodes(resp)
	return slices.ContainsFunc(wanted, func(e *kerr.Error) bool { return slices.Contains(codes, e.Code) })
}
