package node

import (
	"context"

	"lakeward/internal/cluster"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/cluster/lane"
)

const (
	homesCall = "homes"
	// homesChore is led like a table, and is no table's name.
	homesChore = "~homes"
)

// openHomes lets the state of a pool's clients move to and from the lanes that this node holds.
func (t *term) openHomes(s *storage) error {
	m := t.member
	if m == nil {
		return nil
	}
	h, err := homes.New(homes.Options{
		Pool: m.PoolID(), Lane: t.lane, Log: t.log, Directory: m.Client(), Lake: s.topics.Lake, Lease: t.config.Cluster.Lease,
		Call: func(ctx context.Context, number int, request []byte) ([]byte, error) {
			return m.Call(ctx, number, homesCall, request)
		},
		Lanes: func(ctx context.Context) (numbers []int, err error) {
			lanes, err := lane.Survey(ctx, s.topics.Lake)
			for _, l := range lanes {
				numbers = append(numbers, l.Number)
			}
			return numbers, err
		},
		Leads: func() bool { return m.Leads(homesChore) },
		Now:   t.options.Now, Logger: t.options.Logger, Registerer: t.metrics,
	})
	if err != nil {
		return err
	}
	m.Handle(homesCall, func(ctx context.Context, held cluster.Lane, request []byte) ([]byte, error) {
		return h.Serve(ctx, held.Number(), held.Log(), request)
	})
	m.Hook(cluster.Hooks{Releasing: func(_ context.Context, l cluster.Lane) error {
		h.Forget(l.Log())
		return nil
	}})
	s.broker.Homes = h
	return nil
}
