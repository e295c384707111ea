package iceberg

import (
	"context"
	"errors"
	"slices"
	"sync"

	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/meta"
)

// maxOwnerLoads bounds the tables that one listing loads at once.
const maxOwnerLoads = 8

var errForbidden = errors.New("the user lacks READ on the topic that owns the table")

// servedCatalog is the local catalog as its users see it.
type servedCatalog struct {
	*localCatalog
	topics func() *meta.Snapshot

	// A table keeps its owner for life, so listings load each only once. Serving a table never relies on this.
	mu     sync.Mutex
	owners map[string]string // by the table's name
}

// readableBy returns whether sender may read the table of an owner. One that has outlived its topic is for those who may
// alter the cluster: a later topic of the same name may be another's.
func (l *servedCatalog) readableBy(sender auth.Subject) func(owner string) bool {
	names := map[string]string{}
	for name, topic := range l.topics().Topics {
		names[Table{Topic: topic.ID}.owner()] = name
	}
	return func(owner string) bool {
		if name, live := names[owner]; live {
			return sender.May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name)
		}
		return sender.MayCluster(kmsg.ACLOperationAlter)
	}
}

// visible leaves out the tables that the sender may not read. One who may alter the cluster sees every name.
func (l *servedCatalog) visible(ctx context.Context, names []table.Identifier) ([]table.Identifier, error) {
	sender := auth.SubjectOf(ctx)
	if sender.MayCluster(kmsg.ACLOperationAlter) {
		return names, nil
	}
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(maxOwnerLoads)
	for _, name := range names {
		if l.knownOwner(name) == "" {
			loads.Go(func() error { return l.learnOwner(ctx, name) })
		}
	}
	if err := loads.Wait(); err != nil {
		return nil, err
	}
	readable := l.readableBy(sender)
	return slices.DeleteFunc(names, func(name table.Identifier) bool { return !readable(l.knownOwner(name)) }), nil
}

func (l *servedCatalog) learnOwner(ctx context.Context, name table.Identifier) error {
	switch current, err := l.load(ctx, name); {
	case err == nil:
		l.noteOwner(current)
	case !errors.Is(err, icecatalog.ErrNoSuchTable):
		return err
	}
	return nil
}

func (l *servedCatalog) noteOwner(current *state) (owner string) {
	owner = current.Properties()[topicProperty]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owners[joinName(current.name)] = owner
	return owner
}

func (l *servedCatalog) knownOwner(name table.Identifier) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owners[joinName(name)]
}
