package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/store"
)

func TestNodesTakeTheLowestLanesAndFreeThemAtOnce(t *testing.T) {
	inPool(t, func(p *pool) {
		nodes := []*process{p.prepare(), p.prepare(), p.prepare()}
		var joining sync.WaitGroup
		for _, n := range nodes {
			joining.Go(func() { n.join() })
		}
		joining.Wait()
		slices.SortFunc(nodes, func(a, b *process) int { return a.Own().Number() - b.Own().Number() })
		for i, n := range nodes {
			if n.Own().Number() != i || n.PoolID() != nodes[0].PoolID() || n.Ready() != nil {
				p.Errorf("node %d has lane %d in pool %s, and is ready: %v", i, n.Own().Number(), n.PoolID(), n.Ready())
			}
		}
		nodes[1].leave()
		next := p.start()
		if next.Own().Number() != 1 {
			p.Errorf("the next node has lane %d", next.Own().Number())
		}
		next.leave()
		if time.Sleep(3 * lease); p.taken(1) != 0 {
			p.Error("a drained lane was taken over")
		}
	})
}

func TestADeadNodesLaneIsDrainedOnceAndLetGo(t *testing.T) {
	inPool(t, func(p *pool) {
		a, b, dead := p.start(), p.start(), p.start().holding("x")
		dead.kill()
		p.within(lease+beat/4, "the replay", p.hasCommitted("[x]"))
		p.within(quietLeases*lease+2*beat, "letting go", func() bool { return a.holds("[0]")() && b.holds("[1]")() })
		if time.Sleep(3 * lease); p.taken(2) != 1 {
			p.Errorf("it was taken over %d times", p.taken(2))
		}
		for _, n := range []*process{a, b} {
			if copies, _ := n.disk.List("/data"); len(copies) != 1 {
				p.Errorf("%s has the copies %q", n.name, copies)
			}
		}
	})
}

func TestALaneIsTakenAgainIfItsTakerDies(t *testing.T) {
	inPool(t, func(p *pool) {
		p.stuck.Store(true)
		taker, other, dead := p.start(), p.start(), p.start().holding("x")
		dead.leave()
		p.within(beat/4, "the takeover", func() bool { return len(taker.lanes())+len(other.lanes()) == 3 })
		if len(other.lanes()) == 2 {
			taker = other
		}
		p.stuck.Store(false)
		taker.kill()
		p.within(lease+beat, "the second takeover", p.hasCommitted("[x]"))
	})
}

func TestANewNodeGetsALaneThatIsBeingDrained(t *testing.T) {
	inPool(t, func(p *pool) {
		p.stuck.Store(true)
		dead, taker := p.start().holding("x"), p.start()
		dead.leave()
		p.within(beat, "the takeover", taker.holds("[1 0]"))
		next := p.start()
		p.within(beat/4, "the taker's yielding", taker.holds("[1]"))
		if got := taker.ask(0); got != next.name+" has 1 in 0" {
			p.Error(got)
		}
	})
}

func TestLanesAreNotForgottenWhenAPoolComesBackSmaller(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		t.Run(fmt.Sprint("emptied=", emptied), func(t *testing.T) {
			inPool(t, func(p *pool) {
				nodes := []*process{p.start(), p.start().holding("x"), p.start().holding("x"), p.start().holding("x")}
				for _, n := range nodes {
					n.kill()
				}
				if time.Sleep(2 * lease); emptied {
					p.etcd = simulated.New()
				}
				p.start()
				p.within(lease, "the replays", p.hasCommitted("[x x x]"))
			})
		})
	}
}

func TestLanesThatDoNotDrainTakeTurnsWithinTheBudgets(t *testing.T) {
	for name, limit := range map[string]func(*Options){
		"places": func(o *Options) { o.TakeoversMax = 1 },
		"disk":   func(o *Options) { o.TakeoverBytes = 1500 },
	} {
		t.Run(name, func(t *testing.T) {
			inPool(t, func(p *pool) {
				p.stuck.Store(true)
				taker, record := p.prepare(), strings.Repeat("x", 1000)
				limit(&taker.options)
				taker.join()
				for _, n := range []*process{p.start().holding(record), p.start().holding(record)} {
					n.kill()
				}
				p.within((turnLeases+3)*lease, "both lanes' turns", func() bool {
					if held := taker.lanes(); len(held) > 2 {
						p.Fatalf("it holds %v", held)
					}
					return p.taken(1) > 0 && p.taken(2) > 0
				})
				// A producer does not wait for a turn.
				began := time.Now()
				if got := taker.ask(1) + ", " + taker.ask(2); got != "node-1 has 1 in 1, node-1 has 1 in 2" || time.Since(began) > 2*lease {
					p.Errorf("after %v: %s", time.Since(began), got)
				}
			})
		})
	}
}

func TestADamagedLaneKeepsNoNodeOut(t *testing.T) {
	inPool(t, func(p *pool) {
		p.start().holding("x").holding("y").kill()
		must(p.T, p.lake.Walk(p.Context(), "_lakeward/wal/0", func(o store.Object) error {
			data, err := p.lake.Get(p.Context(), o.Name)
			if err != nil || !bytes.Contains(data, []byte("x")) || !strings.Contains(strings.TrimPrefix(o.Name, "_lakeward/wal/0/"), "/") {
				return err
			}
			return p.lake.Put(p.Context(), o.Name, bytes.ReplaceAll(data, []byte("x"), []byte("z")))
		}))
		time.Sleep(2 * lease)
		if n := p.start(); n.Own().Number() != 1 {
			p.Errorf("it has lane %d", n.Own().Number())
		}
	})
}

func TestCallsReachWhoeverHoldsTheLane(t *testing.T) {
	inPool(t, func(p *pool) {
		a, b, c := p.start(), p.start().holding("x"), p.start()
		c.leave()
		for number, want := range []string{"node-1 has 0 in 0", "node-2 has 1 in 1", "node-1 has 0 in 2"} {
			if got := a.ask(number); got != want {
				p.Errorf("lane %d: %s", number, got)
			}
		}
		if got := b.ask(2); got != "node-1 has 0 in 2" {
			p.Errorf("a taken-over lane: %s", got)
		}
		for want, call := range map[string]func() ([]byte, error){
			"as asked":       func() ([]byte, error) { return a.Call(p.Context(), 1, "who", []byte("fail")) },
			"does not know":  func() ([]byte, error) { return a.Call(p.Context(), 1, "other", nil) },
			"the limits are": func() ([]byte, error) { return a.Call(p.Context(), LanesMax, "who", nil) },
		} {
			if _, err := call(); err == nil || !strings.Contains(err.Error(), want) {
				p.Errorf("got %v, want %q", err, want)
			}
		}
		if stranger := p.prepare(); (callee{a.Member}).Admits(p.Context(), stranger.name) {
			p.Error("a node that never joined is admitted")
		}

		b.frozen.Store(true)
		b.etcd.Cut()
		began := time.Now()
		if got := a.ask(1); got != "node-1 has 1 in 1" || time.Since(began) > lease+beat {
			p.Errorf("with its holder stopped, after %v: %s", time.Since(began), got)
		}
		if err := b.produce("y"); err == nil {
			p.Error("the old holder acknowledged a record")
		}
	})
}

func TestAnOutageOfEtcdCostsNoLane(t *testing.T) {
	for _, lapsing := range []bool{false, true} {
		t.Run(fmt.Sprint("lapsing=", lapsing), func(t *testing.T) {
			inPool(t, func(p *pool) {
				a, b := p.start(), p.start()
				if lapsing {
					a.etcd.Cut()
					b.etcd.Cut()
				} else {
					p.etcd.Stop()
				}
				if time.Sleep(lease - 2*beat); a.Ready() != nil {
					p.Errorf("within the lease: %v", a.Ready())
				}
				if time.Sleep(3 * lease); !errors.Is(a.Ready(), errInDoubt) || a.Leads("t") || b.Leads("t") {
					p.Errorf("past the lease: %v", a.Ready())
				}
				a.holding("x")
				p.etcd.Start()
				a.etcd.Mend()
				time.Sleep(2 * beat)
				b.etcd.Mend()
				p.within(3*beat, "readiness", func() bool { return a.Ready() == nil && b.Ready() == nil })
				if time.Sleep(2 * lease); a.lost() || b.lost() || p.taken(0)+p.taken(1) > 0 || len(a.Nodes()) != 2 {
					p.Errorf("afterwards: %v, %v, %v", a.Ready(), b.Ready(), a.Nodes())
				}
			})
		})
	}
}

func TestAnIdleNodeWithoutEtcdFindsItsSeal(t *testing.T) {
	inPool(t, func(p *pool) {
		p.start()
		cut := p.start()
		cut.etcd.Cut()
		p.within(lease+2*beat, "the loss", cut.lost)
	})
}

func TestANodeDoesNotRegainALaneThatAnotherHasHad(t *testing.T) {
	inPool(t, func(p *pool) {
		// Its log is another lane's, which nobody seals, so only etcd can tell it.
		p.start()
		cut := p.prepare()
		claim := cut.options.Claim
		cut.options.Claim = func(ctx context.Context, _ int, own bool) (Claimed, error) { return claim(ctx, 9, own) }
		cut.join().etcd.Cut()
		taken, err := claim(p.Context(), 1, true) // The taker's epoch is then not the same as its own.
		must(p.T, errors.Join(err, taken.Close()))
		time.Sleep(5 * lease)
		cut.etcd.Mend()
		p.within(4*beat, "the loss", cut.lost)
	})
}

func TestANodeLetsGoOfItsLaneWithoutTheStore(t *testing.T) {
	for _, busy := range []bool{false, true} {
		t.Run(fmt.Sprint("busy=", busy), func(t *testing.T) {
			inPool(t, func(p *pool) {
				p.start()
				n := p.start().holding("x")
				n.storeDelay.Store(int64(3 * beat / 2))
				if time.Sleep(3 * lease); n.lost() {
					p.Fatalf("with a slow store: %v", n.Ready())
				}
				n.storeDelay.Store(0)
				time.Sleep(lease)
				n.storeDelay.Store(int64(time.Hour))
				began := time.Now()
				if busy && n.produce("y") == nil {
					p.Error("a record was acknowledged")
				}
				p.within(lease, "the loss", n.lost)
				p.within(lease-time.Since(began), "the replay", p.hasCommitted("[x]"))
				n.leave()
				if _, err := Join(p.Context(), n.options); err == nil || p.taken(1) != 1 {
					p.Errorf("joining without the store: %v", err)
				}
			})
		})
	}
}

func TestNodesKeepTheirLanesWhileTheStoreFailsThemAll(t *testing.T) {
	for _, count := range []int{1, 3} {
		t.Run(fmt.Sprint("nodes=", count), func(t *testing.T) {
			inPool(t, func(p *pool) {
				var nodes []*process
				for range count {
					nodes = append(nodes, p.start())
					time.Sleep(beat / 3)
				}
				for _, delay := range []time.Duration{0, 2 * lease, 0} {
					for _, n := range nodes {
						n.storeDelay.Store(int64(delay))
					}
					time.Sleep(4 * lease)
				}
				for _, n := range nodes {
					if err := n.produce("x"); err != nil {
						p.Errorf("%s: %v", n.name, err)
					}
				}
			})
		})
	}
}

func TestANodeWithoutTheStoreLetsGoIfItCannotAskTheOthers(t *testing.T) {
	inPool(t, func(p *pool) {
		other, n := p.start(), p.start()
		time.Sleep(lease)
		other.frozen.Store(true)
		n.storeDelay.Store(int64(time.Hour))
		p.within(2*lease, "the loss", n.lost)
	})
}

func TestAProcessTakesItsLaneBackFromItsEarlierLease(t *testing.T) {
	inPool(t, func(p *pool) {
		n := p.start()
		n.kill()
		n.etcd.Intercept(nil)
		if n.join(); n.Own().Number() != 0 || len(n.Nodes()) != 1 {
			p.Errorf("it has lane %d, among %v", n.Own().Number(), n.Nodes())
		}
		if time.Sleep(2 * lease); n.Ready() != nil || len(n.Nodes()) != 1 {
			p.Errorf("once that lease has lapsed: %v, among %v", n.Ready(), n.Nodes())
		}
	})
}

func TestALostAnswerDoesNotLeaveALaneHeld(t *testing.T) {
	inPool(t, func(p *pool) {
		taker, dead := p.start(), p.start().holding("x")
		var spoiled atomic.Bool
		taker.etcd.Intercept(func(_ context.Context, c simulated.Call) simulated.Fate {
			if c.Method == "Swap" && c.Key == holderKey(1) && !spoiled.Swap(true) {
				return simulated.Unanswered
			}
			return simulated.Served
		})
		dead.leave()
		p.within(lease, "the replay", p.hasCommitted("[x]"))
	})
}

func TestAClaimThatWasOvertakenIsRefused(t *testing.T) {
	inPool(t, func(p *pool) {
		slow := p.prepare()
		claim := slow.options.Claim
		slow.options.Claim = func(ctx context.Context, number int, own bool) (Claimed, error) {
			claimed, err := claim(ctx, number, own)
			slow.etcd.Lapse()
			p.start()
			return claimed, err
		}
		m, err := Join(p.Context(), slow.options)
		if !errors.Is(err, errOvertaken) {
			p.Errorf("Join returned %v", err)
			_ = m.Leave(p.Context(), func() {})
		}
	})
}

func TestALaneWhoseFolderWasMovedAwayBeginsAgain(t *testing.T) {
	inPool(t, func(p *pool) {
		n := p.prepare()
		_, _, err := n.etcd.Swap(p.Context(), stateKey(0), 0, encode(state{Epoch: 7}), coordination.Forever)
		must(p.T, err)
		n.join()
		if time.Sleep(lease); n.Ready() != nil {
			p.Error(n.Ready())
		}
	})
}

func TestANodeWithAnotherLakeIsRefused(t *testing.T) {
	inPool(t, func(p *pool) {
		p.start()
		empty, used := p.prepare(), p.prepare()
		empty.Store, used.Store = store.Local(vfs.NewMem(), "/lake"), store.Local(vfs.NewMem(), "/lake")
		must(p.T, used.Put(p.Context(), poolName, encode(identity{ID: "other"})))
		for _, n := range []*process{empty, used} {
			if m, err := Join(p.Context(), n.options); !errors.Is(err, ErrOtherLake) {
				p.Errorf("Join returned %v", err)
				_ = m.Leave(p.Context(), func() {})
			}
		}
		if names, _ := empty.List(p.Context(), "_lakeward", ""); len(names) > 0 {
			p.Errorf("the wrong lake holds %q", names)
		}
	})
}

func TestEachTableHasOneLeaderAtMost(t *testing.T) {
	inPool(t, func(p *pool) {
		nodes := []*process{p.start()}
		settled := func() bool {
			leading, all := map[*process]bool{}, true
			for table := range 32 {
				leaders := slices.DeleteFunc(slices.Clone(nodes), func(n *process) bool { return !n.Leads(strconv.Itoa(table)) })
				if len(leaders) > 1 {
					p.Fatalf("table %d has %d leaders", table, len(leaders))
				}
				if all = all && len(leaders) == 1; all {
					leading[leaders[0]] = true
				}
			}
			return all && len(leading) == len(nodes)
		}
		for range 2 {
			// The others are slow to hear of a new node.
			for _, n := range nodes {
				n.etcd.Cut()
			}
			nodes = append(nodes, p.start())
			for end := time.Now().Add(2 * beat); time.Now().Before(end); time.Sleep(beat / 20) {
				settled()
			}
			for _, n := range nodes {
				n.etcd.Mend()
			}
			p.within(2*lease, "leaders for all", settled)
		}
		nodes[0].kill()
		nodes = nodes[1:]
		p.within(3*lease, "new leaders", settled)
	})
}

func TestNodesSeeEachOthersRecordsWithoutWritingToEtcd(t *testing.T) {
	inPool(t, func(p *pool) {
		a, b := p.start(), p.start()
		time.Sleep(lease)
		_, before, _ := a.etcd.List(p.Context(), "")
		for _, record := range []string{"cool", "hot"} {
			b.Publish([]byte(record))
			b.Publish(make([]byte, RecordBytesMax+1))
			p.within(2*beat, record, func() bool { return string(a.Nodes()[1].Record) == record })
		}
		if _, after, _ := a.etcd.List(p.Context(), ""); after != before {
			p.Errorf("etcd went from revision %d to %d", before, after)
		}
		b.frozen.Store(true)
		p.within(lease, "forgetting the record", func() bool { return a.Nodes()[1].Record == nil })
	})
}

func FuzzCall(f *testing.F) {
	f.Add(encodeCall(3, "name", []byte("body")))
	f.Add([]byte{callVersion, 0, 0, 9})
	f.Fuzz(func(t *testing.T, request []byte) {
		if lane, name, body, ok := parseCall(request); ok && !bytes.Equal(encodeCall(lane, name, body), request) {
			t.Errorf("read as %d, %q, %q", lane, name, body)
		}
	})
}

func FuzzKeys(f *testing.F) {
	f.Add(stateKey(1), encode(state{Epoch: 2, Drained: true}))
	f.Add(holderKey(1), encode(holder{Address: "a", Own: true}))
	f.Add(stateKey(1), []byte(`{"drained":true,"epoch":"x"}`))
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		records := []coordination.Record{{Key: key, Value: value, Revision: 1}}
		parseNodes(records, "")
		for number, keys := range parseLanes(records) {
			if number < 0 || number >= LanesMax || keys.state.revision != 0 && key != stateKey(number) {
				t.Errorf("read as lane %d: %+v", number, keys)
			}
		}
	})
}
