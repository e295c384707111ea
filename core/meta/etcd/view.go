package etcd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/meta"
)

// standing is whether this process holds its node id.
type standing int

const (
	outside standing = iota // it has not joined yet
	joined                  // no other process has joined with the id since; its entry may have lapsed all the same
	ousted                  // another has, which is final: what this one knows of its own logs may be stale
)

// view is the cluster's keys at one revision. It is immutable once it is published.
type view struct {
	revision int64
	snapshot *meta.Snapshot

	cluster        clusterRecord
	clusterValue   string
	headRevision   int64
	commits        int64 // how often the head has been written
	defaults       map[meta.Scope]map[string]string
	entries        meta.Entries
	nextProducerID int64
	topics         map[meta.TopicID]storedTopic
	members        map[int32]storedMember
	queue          map[int32]int64 // the revision at which each node queued
	standing       standing
}

type storedMember struct {
	meta.Member
	lease    clientv3.LeaseID
	revision int64
}

// same reports whether two entries come from one write.
func (m storedMember) same(other storedMember) bool { return m.revision == other.revision }

// draft is the next view while keys are put into it.
type draft struct {
	view
	store    *Store
	previous *view // lends its topics, so that those that have not changed keep their pointers
	outdated bool  // snapshot no longer matches
	// unread has the entries that a reading of all keys took over from the previous view, and has not yet come upon.
	unread map[string]string
}

// emptyDraft is for reading all keys.
func (s *Store) emptyDraft() *draft {
	d := &draft{store: s, previous: &view{}, outdated: true}
	if v := s.view.Load(); v != nil {
		d.previous, d.standing = v, v.standing
		d.entries, d.unread = v.entries, maps.Collect(v.entries.Under(""))
	}
	d.topics, d.members, d.queue = map[meta.TopicID]storedTopic{}, map[int32]storedMember{}, map[int32]int64{}
	return d
}

// nextDraft is for the events that follow the current view.
func (s *Store) nextDraft() *draft {
	v := s.view.Load()
	d := &draft{view: *v, store: s, previous: v}
	d.topics, d.members, d.queue = maps.Clone(v.topics), maps.Clone(v.members), maps.Clone(v.queue)
	return d
}

// take records that a key has a value, or that it is gone.
func (d *draft) take(kv *mvccpb.KeyValue, gone bool) (err error) {
	switch kind, id := d.store.keys.split(kv.Key); kind {
	case clusterKey:
		d.clusterValue = string(kv.Value)
	case headKey:
		d.headRevision, d.commits = kv.ModRevision, kv.Version
	case producerIDsKey:
		d.nextProducerID, err = strconv.ParseInt(string(kv.Value), 10, 64)
	case defaultsKey:
		d.defaults, d.outdated = nil, true
		err = json.Unmarshal(kv.Value, &d.defaults)
	case entryKeys: // one that is gone has no value
		d.entries, d.outdated = d.entries.With(id, string(kv.Value)), true
		delete(d.unread, id)
	case topicKeys:
		err = d.takeTopic(id, kv.Value, gone)
	case memberKeys, instanceKeys, queueKeys:
		err = d.takeNode(kind, id, kv, gone)
	}
	if err != nil {
		return fmt.Errorf("%w: the key %q: %w", ErrCorrupt, kv.Key, err)
	}
	return nil
}

func (d *draft) takeTopic(name string, value []byte, gone bool) error {
	id, err := parseTopicID(name)
	if err != nil {
		return err
	}
	d.outdated = true
	switch known, ok := d.previous.topics[id]; {
	case gone:
		delete(d.topics, id)
	case ok && bytes.Equal(known.value, value):
		d.topics[id] = known
	default:
		d.topics[id], err = decodeTopic(id, value)
	}
	return err
}

func (d *draft) takeNode(kind, name string, kv *mvccpb.KeyValue, gone bool) error {
	id, err := parseNodeID(name)
	switch {
	case err != nil:
	case kind == queueKeys && gone:
		delete(d.queue, id)
	case kind == queueKeys:
		d.queue[id] = kv.CreateRevision
	case kind == memberKeys && gone:
		delete(d.members, id)
		d.outdated = true
	case kind == memberKeys:
		var member memberRecord
		err = json.Unmarshal(kv.Value, &member)
		d.members[id] = storedMember{meta.Member(member), clientv3.LeaseID(kv.Lease), kv.ModRevision}
		d.outdated = true
	case id != d.store.nodeID || gone: // of the instances, only this node's matters
	case d.standing == outside && string(kv.Value) == d.store.instance:
		d.standing = joined
	case d.standing == joined && string(kv.Value) != d.store.instance:
		d.standing = ousted
	}
	return err
}

// finish returns the view at revision, if it is a later state of the cluster that the previous view showed.
func (d *draft) finish(revision int64) (_ *view, err error) {
	if d.clusterValue == "" {
		return nil, fmt.Errorf("%w: the prefix holds no cluster", ErrReplaced)
	}
	if d.cluster, err = decodeCluster([]byte(d.clusterValue)); err != nil {
		return nil, err
	}
	switch was := d.previous; {
	case was.snapshot == nil:
	case d.cluster.ClusterID != was.cluster.ClusterID || d.cluster.PeerToken != was.cluster.PeerToken:
		return nil, fmt.Errorf("%w: it holds a cluster that was founded anew, with the id %s", ErrReplaced, d.cluster.ClusterID)
	case d.commits < was.commits || revision < was.revision:
		return nil, fmt.Errorf("%w: it has gone back to an earlier state, as after a restore from a backup", ErrReplaced)
	}
	for name := range d.unread {
		d.entries = d.entries.With(name, "")
	}
	v := d.view
	v.revision = revision
	if d.outdated {
		v.snapshot = v.newSnapshot()
	}
	return &v, nil
}

func (v *view) newSnapshot() *meta.Snapshot {
	s := &meta.Snapshot{
		ClusterID: v.cluster.ClusterID, PeerToken: v.cluster.PeerToken, Defaults: v.defaults, Entries: v.entries,
		Topics:  make(map[string]*meta.Topic, len(v.topics)),
		Deleted: map[meta.TopicID]*meta.Topic{},
		Members: make(map[int32]meta.Member, len(v.members)),
	}
	for id, topic := range v.topics {
		if topic.deleted {
			s.Deleted[id] = topic.Topic
		} else {
			s.Topics[topic.Name] = topic.Topic
		}
	}
	for id, member := range v.members {
		s.Members[id] = member.Member
	}
	return s
}

// publish makes v the view, and client the connection that keeps it current.
func (s *Store) publish(v *view, client *clientv3.Client) {
	previous := s.view.Load()
	s.amend(func(state *state) {
		s.view.Store(v)
		state.client, state.fault = client, nil
	})
	if v.standing == ousted && previous.standing != ousted {
		s.logger.Error("another broker has joined with this one's node_id; stop this one", "node_id", s.nodeID)
	}
	if previous == nil || previous.snapshot != v.snapshot {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}
