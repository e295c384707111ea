package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
)

// Probe logs in as a producer with this tuning would, and looks for the target topic if one is given.
func Probe(ctx context.Context, tuning config.Tuning, target string) error {
	options, err := clientOptions(tuning)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil || target == "" {
		return err
	}
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &target}}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return fmt.Errorf("topic %s: %w", target, err)
		}
	}
	return nil
}
