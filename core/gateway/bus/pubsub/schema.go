package pubsub

import (
	"context"
	"fmt"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/penstock-io/penstock/core/schema/model"
)

// deletedSchema is what a topic names once its schema is gone. Pub/Sub then refuses every message.
const deletedSchema = "_deleted-schema_"

var formats = map[pubsubpb.Schema_Type]model.Format{pubsubpb.Schema_AVRO: model.Avro, pubsubpb.Schema_PROTOCOL_BUFFER: model.Protobuf}

// Schema returns the schema that is attached to a topic, at the last revision that the topic allows, and whether there is
// one. Unless the topic's encoding is binary its bodies are JSON, so the schema is then that of any JSON.
func (b *Bus) Schema(ctx context.Context, target string) (model.Definition, bool, error) {
	topic, err := b.client.TopicAdminClient.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: b.topicName(target)})
	if err != nil {
		return model.Definition{}, false, fmt.Errorf("reading the topic %s: %w", target, translate(err))
	}
	settings := topic.GetSchemaSettings()
	name := settings.GetSchema()
	switch {
	case name == "":
		return model.Definition{}, false, nil
	case name == deletedSchema:
		return model.Definition{}, false, fmt.Errorf("the schema of the topic %s has been deleted", target)
	case settings.Encoding != pubsubpb.Encoding_BINARY:
		return model.Definition{Format: model.JSON}, true, nil
	case settings.LastRevisionId != "":
		name += "@" + settings.LastRevisionId
	}
	schema, err := b.schemas.GetSchema(ctx, &pubsubpb.GetSchemaRequest{Name: name, View: pubsubpb.SchemaView_FULL})
	if err != nil {
		return model.Definition{}, false, fmt.Errorf("reading the schema %s: %w", name, err)
	}
	format, known := formats[schema.Type]
	if !known {
		return model.Definition{}, false, fmt.Errorf("the schema %s has the unknown type %s", name, schema.Type)
	}
	return model.Definition{Format: format, Text: schema.Definition}, true, nil
}
