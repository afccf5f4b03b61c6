package broker

import (
	"lakeward/internal/cluster/homes"
	"lakeward/wal"
)

// keeper is the broker's tables, as the units of state that move between nodes.
type keeper struct{ *Broker }

func (k keeper) Units() (units []homes.Unit) {
	for _, id := range k.producers.IDs() {
		units = append(units, producerUnit(id))
	}
	for id := range k.cursors.resumables.byID {
		units = append(units, streamUnit(id))
	}
	for topic := range k.cursors.topics {
		units = append(units, cursorsUnit(topic))
	}
	return units
}

func (k keeper) Install(tx *wal.Tx, u homes.Unit, pairs []homes.Pair) (err error) {
	switch now := k.options.Now(); u.Kind {
	case homes.Producer:
		for i := 0; i < len(pairs) && err == nil; i++ {
			err = k.producers.Install(tx, pairs[i].Key, pairs[i].Value, k.topics.Incarnation, now)
		}
		k.metrics.producers.Set(float64(k.producers.Len()))
	case homes.Stream:
		err = k.cursors.resumables.install(tx, pairs, now)
	case homes.Cursors:
		err = k.cursors.install(pairs)
	}
	if err != nil {
		k.Evict(u)
	}
	return err
}

func (k keeper) Evict(u homes.Unit) {
	switch u.Kind {
	case homes.Producer:
		k.producers.Evict(u.ID)
		k.metrics.producers.Set(float64(k.producers.Len()))
	case homes.Stream:
		if t := &k.cursors.resumables; t.byID[u.Name] != nil {
			t.forget(t.byID[u.Name], resumed(u.Name))
		}
	case homes.Cursors:
		k.cursors.evict(u.Name)
	}
}

func (k keeper) Has(u homes.Unit) bool {
	if u.Kind == homes.Stream {
		return k.cursors.resumables.byID[u.Name] != nil
	}
	return len(k.cursors.topics[u.Name]) > 0
}

func producerUnit(id int64) homes.Unit    { return homes.Unit{Kind: homes.Producer, ID: id} }
func streamUnit(id string) homes.Unit     { return homes.Unit{Kind: homes.Stream, Name: id} }
func cursorsUnit(topic string) homes.Unit { return homes.Unit{Kind: homes.Cursors, Name: topic} }
