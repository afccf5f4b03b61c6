package broker

import (
	"context"
	"time"

	"lakeward/broker/internal/groups"
	"lakeward/broker/internal/txn"
	"lakeward/internal/group"
	"lakeward/wal"
)

// Groups may take an eighth as much memory as requests, and at least groupsBytesMin.
const (
	groupsShare    = 8
	groupsBytesMin = 4 << 20
)

func (b *Broker) groupsBytesMax() int64 {
	return max(b.options.MemoryBytes/groupsShare, groupsBytesMin)
}

func (b *Broker) loadGroups() (err error) {
	o := &b.options
	b.groups, err = groups.Load(b.log, groups.Options{
		BytesMax: b.groupsBytesMax(), Topic: b.topics.Topic, Now: o.Now, Logger: o.Logger,
		Refuse: func() error { return b.checkAlone(consumersName) },
	})
	if err == nil {
		b.groups.Append(func(*wal.Tx) { b.groups.DropOrphans(b.transactions.IsOpen) })
	}
	return err
}

// transactionEnded runs within the groups' Append, as every end of a transaction does.
func (b *Broker) transactionEnded(producerID int64, committed bool) {
	b.producers.Retire(producerID)
	b.groups.Settle(producerID, committed)
}

// Groups returns the consumer groups as the stream's principal may use them.
func (s *Stream) Groups() groups.Client { return s.broker.groups.For(s.principal) }

// AddGroupToTransaction lets a producer send offsets for a group, and opens a
// transaction if it has none.
func (s *Stream) AddGroupToTransaction(ctx context.Context, id string, p Producer, groupID string) error {
	if err := s.Groups().CheckForTransaction(groupID); err != nil {
		return err
	}
	return s.coordinate(ctx, func(tx *wal.Tx, now time.Time, c txn.Caller) error {
		return s.broker.transactions.AddGroup(tx, now, c, id, p, groupID)
	})
}

// CommitInTransaction is a group's Commit for offsets that count only once the
// producer's open transaction commits.
func (s *Stream) CommitInTransaction(ctx context.Context, id string, p Producer, claim group.Claim, offsets []group.Offset) error {
	client := s.Groups()
	commit := client.Prepare(claim, offsets)
	var refusal error
	err := s.coordinate(ctx, func(_ *wal.Tx, _ time.Time, c txn.Caller) error {
		err := s.broker.transactions.CheckGroup(c, id, p, claim.Group)
		if err == nil {
			refusal = client.Stage(p.ID, commit)
		}
		return err
	})
	if err != nil {
		return err
	}
	return refusal
}
