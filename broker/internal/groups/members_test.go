package groups

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"lakeward/internal/group"
)

func TestMembersComeAndGo(t *testing.T) {
	run(t, func(r *rig) {
		began := time.Now()
		a, b := r.pair("", "")
		r.same(time.Since(began), gatherTime)
		r.same([]any{a.Generation, b.Leader, len(a.Members), len(b.Members)}, []any{1, a.Member, 2, 0})

		r.want(b.ask().answer(), nil) // It only missed the answer.
		r.same([]any{b.Generation, r.state()}, []any{1, group.Stable})
		b.wait, b.request.Protocols[0].Metadata = nil, []byte("gave some up")
		r.want(a.beat(), nil)
		b.ask()
		r.want(a.beat(), group.ErrRebalancing)
		r.want(r.commit(a.claim(), 1), nil) // The last word on what it is about to lose.
		stale := a.claim()
		r.want(a.ask().answer(), nil)
		r.want(r.commit(stale, 2), group.ErrGeneration)
		r.want(r.commit(a.claim(), 2), group.ErrRebalancing)
		r.want(r.commit(outsider, 2), group.ErrUnknownMember)

		// A newcomer ends a generation whose leader has not assigned yet.
		r.want(b.answer(), nil)
		held, c := b.sync(), r.consumer("").ask()
		_, err := held(r.Context())
		r.want(err, group.ErrRebalancing)
		_, err = a.sync()(r.Context())
		r.want(err, group.ErrRebalancing)
		r.settle(a.ask(), b.ask(), c)

		errs, err := r.Leave(r.Context(), "g", []group.Identity{a.request.Identity, {Member: "nobody"}})
		r.want(err, nil)
		r.want(errs[0], nil)
		r.want(errs[1], group.ErrUnknownMember)
		r.want(r.commit(a.claim(), 2), group.ErrUnknownMember)
		r.settle(b, c)
		r.same([]any{b.Generation, r.offsets()}, []any{4, "a=1"})
	})
}

func TestSilentAndSlowMembersAreRemoved(t *testing.T) {
	run(t, func(r *rig) {
		a, silent := r.pair("", "")
		a.beatFor(session-time.Second, nil)
		time.Sleep(2 * time.Second)
		r.want(a.beat(), group.ErrRebalancing)
		r.want(silent.beat(), group.ErrUnknownMember)
		r.settle(a)

		// One that is heard and never joins. The held one outlives its own session.
		b := r.consumer("").ask()
		a.beatFor(rebalance-time.Second, group.ErrRebalancing)
		r.settle(b)
		r.want(a.beat(), group.ErrUnknownMember)

		// A leader that is heard and never assigns.
		c := r.consumer("").ask()
		r.want(b.ask().answer(), nil)
		r.want(c.answer(), nil)
		held := c.sync()
		b.beatFor(rebalance-time.Second, nil)
		_, err := held(r.Context())
		r.want(err, group.ErrRebalancing)
		r.want(b.beat(), group.ErrUnknownMember)
		r.settle(c.ask())

		time.Sleep(session)
		r.same(r.state(), group.Empty)
	})
}

func TestAnIDThatWasGivenOutHoldsNobodyUp(t *testing.T) {
	run(t, func(r *rig) {
		ghost, a := r.consumer(""), r.consumer("")
		ghost.request.TakesID, a.request.TakesID = true, true
		r.want(ghost.ask().answer(), group.ErrMemberIDRequired)
		r.want(a.ask().answer(), group.ErrMemberIDRequired)
		given, impatient := a.Member, a.ask().wait
		r.settle(a.ask())
		_, err := impatient(r.Context())
		r.want(err, group.ErrRebalancing)
		r.same([]any{a.Member, len(a.Members)}, []any{given, 1})
		a.beatFor(session, nil)
		r.want(ghost.ask().answer(), group.ErrUnknownMember)
	})
}

func TestProtocolsAreAgreed(t *testing.T) {
	run(t, func(r *rig) {
		a, b, c := r.consumer("", "own", "range", "sticky"), r.consumer("", "sticky", "range"), r.consumer("", "sticky", "range")
		r.settle(a, b, c)
		r.same([]any{a.Protocol, string(a.Members[0].Metadata)}, []any{"sticky", "sticky"})
		r.want(r.consumer("", "own").ask().answer(), group.ErrProtocol)
		worker := r.consumer("", "sticky")
		worker.request.ProtocolType = "connect"
		r.want(worker.ask().answer(), group.ErrProtocol)
		r.same(r.state(), group.Stable)
		r.settle(r.consumer("", "range").ask(), a, b, c)
		r.same(a.Protocol, "range")
	})
}

func TestStaticMembers(t *testing.T) {
	run(t, func(r *rig) {
		old, b := r.pair("one", "two")
		had := old.assignment()
		a := r.consumer("one")
		r.want(a.ask().answer(), nil)
		r.same([]any{a.Generation, a.Leader, a.assignment(), b.beat()}, []any{1, old.Member, had, nil})
		r.crash()
		r.want(old.beat(), group.ErrFenced)
		r.want(r.commit(old.claim(), 1), group.ErrFenced)
		r.want(old.ask().answer(), group.ErrFenced)

		a = r.consumer("one")
		a.request.CanSkipAssignment = true
		r.want(a.ask().answer(), nil)
		r.same([]any{a.Leader, a.SkipAssignment, len(a.Members), a.assignment()}, []any{a.Member, true, 2, had})

		// One that comes back for other topics needs another assignment.
		first, second := r.consumer("two"), r.consumer("two")
		first.request.Topics = []string{"b"}
		first.ask()
		r.want(a.beat(), group.ErrRebalancing)
		second.ask()
		r.want(first.answer(), group.ErrFenced)
		r.settle(a.ask(), second)

		// It keeps its place through a rebalance that it misses, but not the lead.
		c := r.consumer("").ask()
		second.ask()
		a.beatFor(rebalance-time.Second, group.ErrRebalancing)
		r.settle(c, second)
		r.same(len(c.Members)+len(second.Members), 3)

		errs, err := r.Leave(r.Context(), "g", []group.Identity{{Instance: "one"}})
		r.same([]any{errs, err, r.state()}, []any{[]error{nil}, nil, group.Joining})
	})
}

func TestARestartKeepsMembersAndRevivesNone(t *testing.T) {
	run(t, func(r *rig) {
		a, b := r.pair("", "")
		had := b.assignment()
		r.crash()
		r.want(r.commit(b.claim(), 1), nil)
		r.same(b.assignment(), had)
		a.beatFor(session-time.Second, nil)
		time.Sleep(2 * time.Second)
		r.same(r.state(), group.Joining)
		r.crash()
		r.want(r.commit(b.claim(), 2), group.ErrUnknownMember)
		r.want(a.beat(), group.ErrRebalancing)

		stale := a.claim()
		r.want(a.ask().answer(), nil)
		r.crash()
		r.want(r.commit(stale, 2), group.ErrGeneration)
		r.want(a.beat(), group.ErrRebalancing)
		r.settle(a.ask())
		r.same([]any{a.Generation, r.offsets()}, []any{3, "a=1"})

		r.crash()
		time.Sleep(session)
		r.same(r.state(), group.Empty)
	})
}

func TestJoinsPastALimitAreRefused(t *testing.T) {
	run(t, func(r *rig) {
		long := strings.Repeat("x", nameBytesMax+1)
		for _, c := range []struct {
			change func(*group.Join)
			want   error
		}{
			{func(j *group.Join) { j.Group = "" }, group.ErrID},
			{func(j *group.Join) { j.Group = long }, group.ErrID},
			{func(j *group.Join) { j.Group = "\xff" }, group.ErrID},
			{func(j *group.Join) { j.Instance = long }, group.ErrInvalid},
			{func(j *group.Join) { j.Member = "made up" }, group.ErrUnknownMember},
			{func(j *group.Join) { j.SessionTimeout = sessionTimeoutFloor - 1 }, group.ErrSessionTimeout},
			{func(j *group.Join) { j.SessionTimeout = sessionTimeoutMax + 1 }, group.ErrSessionTimeout},
			{func(j *group.Join) { j.ProtocolType = "" }, group.ErrProtocol},
			{func(j *group.Join) { j.Protocols = nil }, group.ErrProtocol},
			{func(j *group.Join) { j.Protocols[0].Name = long }, group.ErrProtocol},
		} {
			m := r.consumer("")
			c.change(&m.request)
			r.want(m.ask().answer(), c.want)
		}
		r.same(r.c.usedBytes, 0)

		large := r.consumer("")
		large.request.Protocols[0].Metadata = make([]byte, r.bytesMax)
		r.want(large.ask().answer(), group.ErrFull)
		a := r.consumer("")
		r.want(a.ask().answer(), nil)
		_, err := r.Sync(group.Sync{Claim: a.claim(), Assignments: map[string][]byte{a.Member: large.request.Protocols[0].Metadata}})(r.Context())
		r.want(err, group.ErrFull)

		crowd := r.consumer("")
		crowd.request.TakesID = true
		for range membersMax - 1 {
			crowd.ask()
		}
		r.want(crowd.answer(), group.ErrMemberIDRequired)
		r.want(r.consumer("").ask().answer(), group.ErrFull)
	})
}

// Whatever members do, every held call ends, a generation keeps its size, and nothing is left.
func TestRandomMembers(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			run(t, func(r *rig) {
				random, leaders := rand.New(rand.NewPCG(seed, 0)), make(chan group.Joined, 1000)
				done := make(chan error)
				for i := range 6 {
					own := rand.New(rand.NewPCG(random.Uint64(), 0))
					go func() { done <- r.wander(own, []string{"", "", "", "one", "two", "two"}[i], leaders) }()
				}
				for range 6 {
					r.want(<-done, nil)
				}
				close(leaders)
				assigned := map[int32]int{}
				for joined := range leaders {
					if before, ok := assigned[joined.Generation]; ok && before != len(joined.Members) {
						r.Fatalf("generation %d had %d members and %d", joined.Generation, before, len(joined.Members))
					}
					assigned[joined.Generation] = len(joined.Members)
				}
				r.same(len(assigned) > 10, true)
				r.audit()
				time.Sleep(2 * session)
				r.skip(bareExpiry)
				r.audit()
				r.same(r.c.usedBytes, 0)
			})
		})
	}
}

func (r *rig) wander(random *rand.Rand, instance string, leaders chan<- group.Joined) error {
	c := r.consumer(instance)
	for range 60 {
		ctx, cancel := context.WithTimeout(r.Context(), 3*rebalance)
		switch random.IntN(8) {
		case 0:
			c = r.consumer(instance)
			c.request.TakesID = random.IntN(2) == 0
		case 1:
			_, _ = r.Leave(ctx, "g", []group.Identity{c.request.Identity})
		case 2:
			time.Sleep(time.Duration(random.Int64N(int64(2 * session))))
		case 3:
			_ = c.beat()
		default:
			joined, err := r.Join(c.request)(ctx)
			if c.Joined, c.request.Member = joined, joined.Member; len(joined.Members) > 0 {
				leaders <- joined
			}
			if err == nil && random.IntN(5) > 0 {
				_, _ = c.sync()(ctx)
			}
		}
		err := ctx.Err()
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}
