package broker

import (
	"fmt"
)

// Pooled reports whether the broker is one of several nodes.
func (b *Broker) Pooled() bool { return b.homes != nil }

// What checkAlone refuses.
const (
	transactionsName = "transactions"
	consumersName    = "consumers and tails"
)

// checkAlone refuses what only a single node serves.
func (b *Broker) checkAlone(what string) error {
	if !b.Pooled() {
		return nil
	}
	err := fmt.Errorf("%s %w; read the Delta table, or use a server without --etcd", what, ErrPooled)
	if what == transactionsName {
		err = fmt.Errorf("%s %w; unset transactional.id and keep enable.idempotence, or use a server without --etcd", what, ErrPooled)
	}
	// Most of Kafka's answers have room only for a code, which says "not authorized".
	b.metrics.Warn("pooled "+what, "refused a client", "error", err)
	return err
}

// CheckTransactions says whether the broker serves transactions.
func (b *Broker) CheckTransactions() error { return b.checkAlone(transactionsName) }
