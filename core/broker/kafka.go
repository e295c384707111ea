package broker

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/kafka"
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/quota"
	"github.com/penstock-io/penstock/core/txn"
	"github.com/penstock-io/penstock/netpoll"
)

// listenKafka binds the listeners, and notes their addresses for the other brokers.
func (p *parts) listenKafka() (err error) {
	p.kafkaAddrs = map[string]string{}
	for i, settings := range p.config.KafkaListeners() {
		l := kafka.Listener{Listener: settings}
		if l.TLSConfig, err = settings.TLS.Load(tls.RequireAndVerifyClientCert, p.logger); err == nil {
			l.Socket, err = netpoll.Listen(settings.ListenAddr)
		}
		if err != nil {
			return fmt.Errorf("listen for Kafka clients on the listener %s: %w", l.Name, err)
		}
		closeSocket := sync.OnceValue(l.Socket.Close)
		p.onClose(closeSocket)
		p.listeners, p.closeListeners = append(p.listeners, l), append(p.closeListeners, closeSocket)
		p.kafkaAddrs[l.Name] = l.Socket.Addr()
		if advertised := cmp.Or(l.AdvertisedAddr, l.Socket.Addr()); i == 0 {
			p.self.KafkaAddr, p.self.Listeners = advertised, map[string]string{}
		} else {
			p.self.Listeners[l.Name] = advertised
		}
	}
	return nil
}

func (p *parts) groupConfig() group.Config {
	settings, c := &p.config.Kafka, group.DefaultConfig()
	c.InitialRebalanceDelay = time.Duration(settings.GroupInitialRebalanceDelayMs) * time.Millisecond
	c.ConsumerHeartbeatInterval = time.Duration(settings.GroupConsumerHeartbeatIntervalMs) * time.Millisecond
	c.ConsumerSessionTimeout = time.Duration(settings.GroupConsumerSessionTimeoutMs) * time.Millisecond
	c.OffsetRetention = time.Duration(settings.OffsetsRetentionMinutes) * time.Minute
	c.OffsetCheckInterval = min(c.OffsetCheckInterval, c.OffsetRetention/10)
	c.Groups = limit.NewPool(int64(p.budget.Groups), "groups", "limits.groups", p.logger)
	c.Memory = limit.NewPool(p.budget.GroupBytes, "bytes of groups and offsets", "limits.memory_bytes", p.logger)
	p.registry.MustRegister(append(c.Groups.Collectors("groups"), c.Memory.Collectors("group_memory")...)...)
	return c
}

func (p *parts) transactionConfig() txn.Config {
	c := txn.DefaultConfig()
	c.IDs = limit.NewPool(int64(p.budget.TransactionalIDs), "transactional ids", "limits.transactional_ids", p.logger)
	c.Memory = limit.NewPool(p.budget.TransactionBytes, "bytes of transactions", "limits.memory_bytes", p.logger)
	p.registry.MustRegister(append(c.IDs.Collectors("transactional_ids"), c.Memory.Collectors("transaction_memory")...)...)
	return c
}

func (p *parts) serveKafka() error {
	quotas := quota.New(p.store, p.logger)
	follow := func() {
		p.authority.Follow()
		quotas.Follow()
	}
	p.controller.OnChange(follow)
	follow()

	groups := coordinator.NewGroups(p.controller, p.groupConfig(), p.logger)
	p.onStop(groups.Close)
	transactions := coordinator.NewTransactions(p.controller, groups, p.transactionConfig(), p.peers, p.logger)
	p.onStop(transactions.Close)
	p.serveConsole(groups)

	server, err := kafka.Serve(p.listeners, kafka.Options{
		Config: p.config.Kafka, Controller: p.controller, Groups: groups, Transactions: transactions, Authority: p.authority, Quotas: quotas,
		Shards: p.shards, Limits: p.budget.Limits, NetworkBytes: p.budget.NetworkBytes, Logger: p.logger,
	})
	if err != nil {
		return err
	}
	p.onStop(server.Close)
	p.registry.MustRegister(append(server.Collectors(), transactions.Collectors()...)...)
	for _, closeSocket := range p.closeListeners {
		p.onClose(closeSocket)
	}
	p.onStop(p.controller.Drain)
	return nil
}
