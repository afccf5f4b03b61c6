package zerobus

import (
	"context"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/cluster/load"
	"lakeward/wal"
)

func TestAStreamIsResumedOnAnotherNode(t *testing.T) {
	t.Parallel()
	etcd := simulated.New()
	var nodes [2]*node
	for number := range nodes {
		nodes[number] = start(t, &node{join: func(log *wal.Log) *homes.Homes {
			h, err := homes.New(homes.Options{
				Lane: number, Log: log, Directory: etcd.Connect(), Lease: time.Second,
				Lanes: func(context.Context) ([]int, error) { return []int{0, 1}, nil },
				Call: func(ctx context.Context, lane int, request []byte) ([]byte, error) {
					return nodes[lane].broker.Homes.Serve(ctx, lane, nodes[lane].log, request)
				},
			})
			must(t, err)
			return h
		}})
	}
	a, b := nodes[0].dial(), nodes[1].dial()
	first := a.create(persistent, createJSON).send(record(0, "a"), batch(1)).expectAck(1)
	second := b.resume(first.id, 1).send(record(2, "b")).expectAck(2)
	first.expectEnd(codes.InvalidArgument, "another connection has resumed it")
	must(t, a.retire("a", first.id))
	second.expectEnd(codes.InvalidArgument, "another connection has resumed it")
	b.call(persistent, resumption(first.id)).expectEnd(codes.NotFound, "retired")
	nodes[0].expectValues("a")
	nodes[1].expectValues("b")
}

func TestAConnectionsServerEndsWithIt(t *testing.T) {
	t.Parallel()
	roster := new(load.Roster)
	n := start(t, &node{door: Options{Roster: roster}})
	conn, err := net.Dial("tcp", n.address)
	must(t, err)
	n.await("the connection to be listed", func() bool { return roster.Len() == 1 })
	must(t, conn.Close())
	// It leaves the roster only once its server has stopped.
	n.await("the connection to leave", func() bool { return roster.Len() == 0 })
}
