package lakewriter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// twoAtOnce is a limit on files that leaves each gate two places.
const twoAtOnce = checkpointsMax*checkpointFiles + 2*2*jobFiles

// chunkOf returns records that outweigh a chunk.
func (r *rig) chunkOf() []string {
	value := `{"text":"` + strings.Repeat("a", 64<<10) + `"}`
	return slices.Repeat([]string{value}, int(r.writer.workers.chunkBytes)/len(value)+1)
}

func TestRangesThatStartEarlyLeaveRoomForThoseThatAreDue(t *testing.T) {
	r := newRig(t)
	r.filesMax, r.settings.CommitInterval = twoAtOnce, time.Hour
	r.start()
	gates := r.writer.gatesOf(r.settings.Lake)
	for _, topic := range []string{"a", "b", "c"} {
		r.land(topic, `{"text":"`+strings.Repeat("a", 1000)+`"}`)
		r.send(topic, r.chunkOf()...)
		r.await(topic, "saw a range start early", func(TableStatus) bool { return len(gates.ranges) > 0 })
	}
	r.land("quiet", `{"n":1}`)
	r.must(r.drain())
}

func TestBacklogsTakeTurnsWhileTheGateIsFull(t *testing.T) {
	r := newRig(t)
	r.filesMax, r.settings.CommitInterval = twoAtOnce, time.Hour
	r.start()
	chunk := r.chunkOf()
	r.must(r.drain())
	r.openLog()
	const chunks = 3
	for range chunks {
		r.send("behind", chunk...)
	}
	r.send("hung", `{"n":1}`)
	// The backlog waits until the hung table has taken the other place.
	hung := make(chan struct{})
	hang := sync.OnceFunc(func() { close(hung) })
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "create" && strings.HasPrefix(name, "hung/") {
			hang()
			<-ctx.Done()
		} else if strings.HasPrefix(name, "behind/") {
			<-hung
		}
		return call()
	})
	r.start().land("behind")
	if version := r.table("behind").Version(); version != chunks-1 {
		t.Errorf("%d chunks took %d commits", chunks, version+1)
	}
}

func TestHungCheckpointsHoldUpNoCommit(t *testing.T) {
	r := newRig(t)
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "create" && strings.Contains(name, "checkpoint") {
			<-ctx.Done()
		}
		return call()
	})
	r.start()
	const versions = 102 // past the first checkpoint
	for table := range checkpointsMax {
		for range versions {
			r.land(fmt.Sprint("hung", table), `{"n":1}`)
		}
	}
	r.await("hung0", "filled the gate", func(TableStatus) bool { return r.writer.gatesOf(r.settings.Lake).checkpoints.full() })
	for range versions {
		r.land("other", `{"n":1}`, `{"broken`)
	}
}
