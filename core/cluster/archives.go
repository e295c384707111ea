package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/peer"
)

// Archives is the archivers of all live brokers as one, since each knows only its own partitions.
type Archives struct {
	c      *Controller
	client *peer.Client[archiveRequest, archiveResponse] // nil for a single broker
}

type archiveRequest struct{ Flush string } // the topic to flush; without one it asks for every topic's status

type archiveResponse struct {
	Topics []archive.Status
	Error  string
}

// NewArchives also answers the other brokers, unless peers is nil.
func NewArchives(c *Controller, peers *peer.Server) *Archives {
	a := &Archives{c: c}
	if peers != nil {
		token := c.Directory().PeerToken
		a.client = peer.NewClient[archiveRequest, archiveResponse](peers, peer.Archives, token)
		peer.Serve(peers, peer.Archives, token, func(req archiveRequest, reply func(archiveResponse)) {
			go func() { reply(a.answer(req)) }()
		})
	}
	return a
}

func (a *Archives) answer(req archiveRequest) archiveResponse {
	if req.Flush == "" {
		return archiveResponse{Topics: a.c.opts.Archiver.Status()}
	}
	status, err := a.flushOwn(a.c.ctx, req.Flush)
	if err != nil {
		return archiveResponse{Error: err.Error()}
	}
	return archiveResponse{Topics: []archive.Status{status}}
}

func (a *Archives) flushOwn(ctx context.Context, topic string) (archive.Status, error) {
	a.c.CatchUp() // it may have been created or altered through another broker a moment ago
	return a.c.opts.Archiver.Flush(ctx, topic)
}

// Status describes every topic, in order of name. A broker that does not answer shows as each topic's error.
func (a *Archives) Status() []archive.Status {
	all := a.c.opts.Archiver.Status()
	others, err := a.askOthers(a.c.ctx, archiveRequest{})
	for i := range all {
		for _, status := range others[all[i].Topic] {
			all[i].Add(status)
		}
		if err != nil {
			all[i].Error = cmp.Or(all[i].Error, err.Error())
		}
	}
	return all
}

// Flush is archive.Archiver.Flush on every broker.
func (a *Archives) Flush(ctx context.Context, topic string) (archive.Status, error) {
	total, err := a.flushOwn(ctx, topic)
	if err != nil {
		return total, err
	}
	others, err := a.askOthers(ctx, archiveRequest{Flush: topic})
	for _, status := range others[topic] {
		total.Add(status)
	}
	return total, err
}

// askOthers returns the answers by topic.
func (a *Archives) askOthers(ctx context.Context, req archiveRequest) (map[string][]archive.Status, error) {
	members := a.c.Directory().Members
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(id int32) bool { return id == a.c.opts.NodeID })
	responses, failures := make([]archiveResponse, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { responses[i], failures[i] = a.client.Call(ctx, members[id].PeerAddr, req) })
	}
	asking.Wait()
	byTopic := map[string][]archive.Status{}
	for i, response := range responses {
		if response.Error != "" {
			failures[i] = errors.New(response.Error)
		}
		if failures[i] != nil {
			failures[i] = fmt.Errorf("broker %d: %w", ids[i], failures[i])
		}
		for _, status := range response.Topics {
			byTopic[status.Topic] = append(byTopic[status.Topic], status)
		}
	}
	return byTopic, cmp.Or(failures...)
}

// Close hangs up on the other brokers.
func (a *Archives) Close() {
	if a.client != nil {
		a.client.Close()
	}
}
