package load

import (
	"context"

	"github.com/penstock-io/penstock/bench/rawio"
)

// connectAll deals the producers out among the leaders, and connects each
// consumer to all of them.
func (r *run) connectAll(ctx context.Context) error {
	if r.shape.Activity == Publish {
		return r.connectPublishers(ctx)
	}
	if r.shape.Activity != Produce {
		return r.connectCallers(ctx)
	}
	var layout *template
	for i := range r.shape.Producers {
		leader := r.topic.Leaders[i%len(r.topic.Leaders)]
		p := newProducer(r, i, leader.Partitions)
		if err := r.connect(ctx, p, &p.link, leader.Addr); err != nil {
			return err
		}
		layout = p.template
	}
	for i := range r.shape.Consumers + r.shape.SlowConsumers {
		for _, leader := range r.topic.Leaders {
			c := newConsumer(r, leader.Partitions, layout)
			c.slow = i >= r.shape.Consumers
			if err := r.connect(ctx, c, &c.link, leader.Addr); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) connectCallers(ctx context.Context) error {
	leader := r.topic.Leaders[0]
	var newScript func(index int) script
	switch r.shape.Activity {
	case Commit:
		newScript = func(index int) script { return newCommitter(r, index) }
	case Transact:
		newScript = func(index int) script { return newTransactor(r, index, leader.Partitions) }
	default:
		b := newRebalancer(r)
		newScript = func(index int) script { return newMember(b, index) }
	}
	for i := range r.shape.Producers {
		c := newCaller(r, newScript(i))
		if err := r.connect(ctx, c, &c.link, leader.Addr); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) connectPublishers(ctx context.Context) error {
	for range r.shape.Producers {
		p := newPublisher(r)
		if err := r.connect(ctx, p, &p.link, r.topic.Gateway); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) connect(ctx context.Context, c client, l *link, addr string) error {
	conn, err := r.topic.dialer.dial(ctx, addr)
	if err != nil {
		return err
	}
	socket, stream, err := rawio.Detach(conn)
	if err != nil {
		return err
	}
	l.socket, l.tls, l.poller, l.token = socket, stream, r.poller, int32(len(r.clients))
	r.clients, r.sockets = append(r.clients, c), append(r.sockets, socket)
	return r.poller.Add(socket, l.token)
}
