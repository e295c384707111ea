package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/kafka"
	"github.com/penstock-io/penstock/core/gateway/bus/pubsub"
	"github.com/penstock-io/penstock/core/schema/source"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// services has a probe for each that is configured.
func (e *exam) services() (probes []probe) {
	cfg := e.config
	if e.isBroker() {
		probes = e.brokerServices()
	}
	if url := cfg.Bus.SchemaRegistryURL; url != "" {
		probes = append(probes, asking("schema_registry", "bus.schema_registry_url", "the keys bus.schema_registry_*", func(ctx context.Context, f Finding) (Finding, error) {
			subjects, err := source.ProbeRegistry(ctx, url, cfg.Bus.SchemaRegistryAuth)
			return f.found("it has %s", english.Plural(subjects, "subject", "")), err
		}))
	}
	if cfg.Auth.OAuth.Enabled() {
		probes = append(probes, asking("jwks", "auth.oauth.jwks_url", "auth.oauth", e.signingKeys))
	}
	return append(probes, e.buses()...)
}

// asking is a probe whose failure is a problem with a service, or with the keys that lead to it.
func asking(check, subject, keys string, ask func(context.Context, Finding) (Finding, error)) probe {
	return probe{about(check, subject), func(ctx context.Context, f Finding) []Finding {
		answer, err := ask(ctx, f)
		if err != nil {
			answer = unusable(f, err, keys)
		}
		return []Finding{answer}
	}}
}

func unusable(f Finding, err error, keys string) Finding {
	return f.found("%v", err).problem("see that it runs and can be reached from here, and check %s", keys)
}

func (e *exam) brokerServices() (probes []probe) {
	cfg := e.config
	if cfg.Storage.Mode != config.ModeLocal {
		probes = append(probes, asking("store", cfg.Storage.Durable.Root, "storage.durable", e.store))
	}
	if cfg.Storage.WriteBuffer.Enabled() {
		probes = append(probes, probe{about("valkey", ""), e.writeBuffer})
	}
	for _, endpoint := range cfg.Cluster.EtcdEndpoints {
		probes = append(probes, asking("etcd", endpoint, "the keys under cluster", e.etcd))
	}
	for _, catalog := range cfg.Catalogs {
		probes = append(probes, asking("catalog", catalog.Name, "iceberg.catalogs", func(ctx context.Context, f Finding) (Finding, error) {
			return f.found("it answers, and takes the login"), iceberg.Probe(ctx, catalog)
		}))
	}
	return probes
}

// stamped judges the cluster id that a service bears by that of the WAL. A new broker takes any.
func (e *exam) stamped(f Finding, clusterID, key string) Finding {
	for _, root := range e.config.WALRoots() {
		if own, err := wal.StampOf(vfs.ReadOnly, root); err == nil && own != clusterID {
			return f.problem("%s belongs to cluster %s: correct %s", root, own, key)
		}
	}
	return f
}

func (e *exam) store(ctx context.Context, f Finding) (Finding, error) {
	objects, err := broker.OpenStore(e.config)
	if err != nil {
		return f, err
	}
	owner, err := archive.StampOf(ctx, objects)
	if errors.Is(err, objstore.ErrNotFound) {
		return f.found("it can be read, and no cluster uses it yet"), nil
	} else if err != nil {
		return f, err
	}
	f = e.stamped(f.found("it can be read, and belongs to cluster %s", owner), owner, "storage.durable.root")
	used := slices.ContainsFunc(e.config.WALRoots(), func(root string) bool { return wal.IsDirectory(vfs.ReadOnly, root) })
	if !used && !e.config.Cluster.Enabled() {
		f = f.advice("a new broker needs a store of its own; to bring that one back with an empty data directory, run penstock restore")
	}
	return f, nil
}

// etcd asks the one member that is the finding's subject.
func (e *exam) etcd(ctx context.Context, f Finding) (Finding, error) {
	cfg := *e.config
	cfg.Cluster.EtcdEndpoints = []string{f.Subject}
	image, err := broker.PeekMetadata(ctx, &cfg)
	if errors.Is(err, broker.ErrNoCluster) {
		return f.found("it answers, and has no cluster under %s yet", cfg.Storage.MetadataPrefix), nil
	}
	f = f.found("it has cluster %s, with %s", image.ClusterID, english.Plural(len(image.Topics), "topic", ""))
	return e.stamped(f, image.ClusterID, "cluster.etcd_endpoints or storage.metadata_prefix"), err
}

func (e *exam) signingKeys(ctx context.Context, f Finding) (Finding, error) {
	keys, err := auth.ProbeKeys(ctx, e.config.Auth.OAuth)
	if f = f.found("it has %s", english.Plural(keys, "signing key", "")); keys == 0 {
		f = f.problem("every token would be refused: have the issuer publish a public signing key, of at least 2048 bits if it is RSA")
	}
	return f, err
}

// buses has a probe for each topic that goes elsewhere, or for the outside bus itself if no topic is named.
func (e *exam) buses() (probes []probe) {
	routes := e.config.Topics
	if len(routes) == 0 {
		routes = map[string]config.Route{"": {Tuning: e.config.Bus.Tuning}}
	}
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		switch route := routes[name]; {
		case e.config.Bus.Type == config.BusPubSub:
			probes = append(probes, asking("bus", name, "bus and the topic's target", func(ctx context.Context, f Finding) (Finding, error) {
				return e.pubSub(ctx, f, route.Target)
			}))
		case len(route.Tuning.BootstrapServers) > 0:
			probes = append(probes, asking("bus", name, "bootstrap_servers, extra and the topic's target", func(ctx context.Context, f Finding) (Finding, error) {
				return f.found("Kafka answers at %s", strings.Join(route.Tuning.BootstrapServers, ",")), kafka.Probe(ctx, route.Tuning, route.Target)
			}))
		}
	}
	return probes
}

func (e *exam) pubSub(ctx context.Context, f Finding, target string) (Finding, error) {
	service, err := pubsub.Open(ctx, e.config.Bus, slog.New(slog.DiscardHandler))
	if err != nil {
		return f, err
	}
	defer service.Close()
	if target == "" {
		return f.found("there are credentials for Pub/Sub, and no topic to ask about"), nil
	}
	if _, _, err = service.Schema(ctx, target); errors.Is(err, bus.ErrDenied) {
		return f.found("%v", err).advice("publishing may work, but validation and this check need the role roles/pubsub.viewer"), nil
	}
	return f.found("Pub/Sub has the topic %s", target), err
}

// withoutSecrets backs up the clients' own discretion, since a service's error may quote what it was sent.
func withoutSecrets(findings []Finding, cfg *config.Config) []Finding {
	for _, secret := range secretsIn(reflect.ValueOf(*cfg)) {
		for i, f := range findings {
			if f.Level != OK {
				findings[i].Found = strings.ReplaceAll(f.Found, string(secret), fmt.Sprint(secret))
			}
		}
	}
	return findings
}

func secretsIn(v reflect.Value) (secrets []config.Secret) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[config.Secret]() && v.Len() > 0 {
			return []config.Secret{config.Secret(v.String())}
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			secrets = append(secrets, secretsIn(field)...)
		}
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			secrets = append(secrets, secretsIn(element)...)
		}
	}
	return secrets
}
