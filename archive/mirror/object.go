package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/record"
)

const key = "metadata"

// producerIDMargin is far more than a broker reserves while its store is down, and far less than there are.
const producerIDMargin = 1 << 32

// object is the body of the document at key.
type object struct {
	ClusterID      string                           `json:"cluster_id"`
	Run            string                           `json:"run"`
	Sequence       int64                            `json:"sequence"`
	SavedAt        time.Time                        `json:"saved_at"`
	NextProducerID int64                            `json:"next_producer_id"`
	Defaults       map[meta.Scope]map[string]string `json:"defaults"`
	Topics         topics                           `json:"topics"`
	Deleted        topics                           `json:"deleted"`
	Entries        map[string]string                `json:"entries,omitempty"`
}

// topics holds each topic as package record encodes it.
type topics map[uuid.UUID]json.RawMessage

func (o *object) version() meta.Version { return meta.Version{Run: o.Run, Sequence: o.Sequence} }

func encode(image meta.Image, now time.Time) ([]byte, error) {
	return document.Encode(new(newObject(image, now)))
}

func newObject(image meta.Image, now time.Time) object {
	return object{
		ClusterID: image.ClusterID, Run: image.Version.Run, Sequence: image.Version.Sequence, SavedAt: now.UTC(),
		NextProducerID: image.NextProducerID, Defaults: image.Defaults,
		Topics: encodeTopics(image.Topics), Deleted: encodeTopics(image.Deleted), Entries: maps.Collect(image.Entries.Under("")),
	}
}

func (o *object) image() (meta.Image, error) {
	live, liveErr := o.Topics.decode()
	deleted, deletedErr := o.Deleted.decode()
	return meta.Image{
		ClusterID: o.ClusterID, Topics: live, Deleted: deleted, Defaults: o.Defaults, Entries: meta.NewEntries(o.Entries),
		NextProducerID: o.NextProducerID, Version: o.version(),
	}, errors.Join(liveErr, deletedErr)
}

func encodeTopics(list []*meta.Topic) topics {
	encoded := make(topics, len(list))
	for _, topic := range list {
		encoded[uuid.UUID(topic.ID)] = record.EncodeTopic(topic)
	}
	return encoded
}

func (t topics) decode() ([]*meta.Topic, error) {
	var list []*meta.Topic
	for id, data := range t {
		topic, err := record.DecodeTopic(meta.TopicID(id), data)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", layout.ErrDamaged, err)
		}
		list = append(list, topic)
	}
	return list, nil
}

// get returns the version even of an object that it cannot decode.
func get(ctx context.Context, store objstore.Store) (*object, objstore.Version, error) {
	data, version, err := store.Get(ctx, key)
	if err != nil {
		return nil, objstore.Absent, err
	}
	saved, err := document.Decode[object](key, data)
	return saved, version, err
}

// Load returns the image that was saved last, for embedded.Create. If there is none the error wraps
// objstore.ErrNotFound. The broker may have reserved producer ids since, so NextProducerID is moved well past them.
func Load(ctx context.Context, store objstore.Store) (image meta.Image, savedAt time.Time, err error) {
	saved, _, err := get(ctx, store)
	if err == nil {
		image, err = saved.image()
		image.NextProducerID += producerIDMargin
	}
	if err != nil {
		return meta.Image{}, time.Time{}, fmt.Errorf("load %s: %w", store.URL(key), err)
	}
	return image, saved.SavedAt, nil
}

// Delete removes the image, which would go stale once etcd holds the metadata. A missing one is no error.
func Delete(ctx context.Context, store objstore.Store) error {
	return store.Delete(ctx, key)
}
