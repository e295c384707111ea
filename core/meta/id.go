package meta

import (
	"encoding/base64"

	"github.com/google/uuid"
)

// TopicID names a topic for life. A topic that is deleted and created again gets a new one.
type TopicID [16]byte

// NewTopicID returns a random id. It is a version 4 UUID, whose fixed bits keep it clear of zero and of the ids that
// Kafka reserves. As in Kafka, its text never starts with a dash, which a command line would take for a flag.
func NewTopicID() TopicID {
	for {
		if id := TopicID(uuid.New()); id.String()[0] != '-' {
			return id
		}
	}
}

// String returns the id as Kafka's tools print it: URL-safe base64 without padding.
func (id TopicID) String() string {
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// NewClusterID returns a random cluster id, which has the same form as a topic id.
func NewClusterID() string {
	return NewTopicID().String()
}
