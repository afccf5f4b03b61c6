package groups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/group"
	"lakeward/wal"
)

func TestOffsetsAreCheckedOneByOne(t *testing.T) {
	run(t, func(r *rig) {
		offsets := []group.Offset{
			{Partition: group.Partition{Topic: "a"}, Offset: 1, Metadata: "\xff\x00"},
			{Partition: group.Partition{Topic: "a", Index: 1000}},
			{Partition: group.Partition{Topic: "a", Index: -1}},
			{Partition: group.Partition{Topic: "missing"}},
			{Partition: group.Partition{Topic: "b"}, Metadata: strings.Repeat("x", metadataBytesMax+1)},
		}
		r.want(r.Commit(r.Context(), outsider, offsets), nil)
		for i, want := range []error{nil, group.ErrUnknownPartition, group.ErrUnknownPartition, group.ErrUnknownPartition, group.ErrMetadata} {
			r.want(offsets[i].Err, want)
		}
		r.crash()
		r.same(r.offsets(), "a=1\xff\x00")
	})
}

func TestARecreatedTopicHasNoOffsets(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.commit(outsider, 1), nil)
		r.mu.Lock()
		r.topics["a"] = uuid.New()
		r.mu.Unlock()
		found, err := r.Offsets(r.Context(), "g", []group.Partition{{Topic: "a"}}, false)
		r.same([]any{found[0].Offset, err, r.offsets()}, []any{-1, nil, ""})
		r.skip(0)
		r.same(r.c.usedBytes, groupBytes+1)
	})
}

func TestIdleGroupsExpire(t *testing.T) {
	run(t, func(r *rig) {
		a := r.consumer("")
		a.request.SessionTimeout = 5 * time.Minute
		r.settle(a)
		r.want(r.commit(a.claim(), 1), nil)
		r.skip(2 * offsetsExpiry)
		time.Sleep(5 * time.Minute)
		r.same(r.state(), group.Empty)
		r.skip(offsetsExpiry - time.Hour)
		r.same(r.offsets(), "a=1")
		r.want(r.Commit(r.Context(), outsider, at("b", 2)), nil)
		r.crash()
		r.skip(offsetsExpiry - 2*time.Hour)
		r.same(r.offsets(), "a=1 b=2")
		r.skip(time.Hour)
		r.same(r.offsets(), "")
		r.crash()
		r.same(r.c.usedBytes, 0)
	})
}

func TestDeleting(t *testing.T) {
	run(t, func(r *rig) {
		a := r.consumer("")
		r.settle(a)
		r.want(r.Commit(r.Context(), a.claim(), append(at("a", 1), at("b", 2)...)), nil)
		r.want(r.Delete(r.Context(), []string{"g"})[0], group.ErrInUse)
		errs, err := r.DeleteOffsets(r.Context(), "g", []group.Partition{{Topic: "a"}, {Topic: "b"}})
		r.same([]any{errs, err}, []any{[]error{group.ErrSubscribed, nil}, nil})
		r.crash()
		r.same(r.offsets(), "a=1")
		time.Sleep(session + time.Second)
		errs = r.Delete(r.Context(), []string{"g", "other"})
		r.want(errs[0], nil)
		r.want(errs[1], group.ErrNotFound)
		r.crash()
		r.same(r.c.usedBytes, 0)
	})
}

func (r *rig) stage(producerID int64, claim group.Claim, offset int64) (err error) {
	commit := r.Prepare(claim, at("a", offset))
	r.want(r.c.Append(func(*wal.Tx) { err = r.Stage(producerID, commit) }).Wait(r.Context()), nil)
	return err
}

func (r *rig) end(producerID int64, committed bool) {
	r.want(r.c.Append(func(*wal.Tx) { r.c.Settle(producerID, committed) }).Wait(r.Context()), nil)
}

func TestTheOffsetThatWasSentLastCounts(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.stage(1, outsider, 10), nil)
		r.want(r.stage(2, outsider, 20), nil)
		r.skip(2 * offsetsExpiry)
		r.want(r.Delete(r.Context(), []string{"g"})[0], group.ErrInUse)
		r.end(2, true)
		r.crash()
		r.end(1, true)
		r.same(r.offsets(), "a=20")
		r.want(r.stage(1, outsider, 30), nil)
		r.crash()
		r.want(r.commit(outsider, 5), nil)
		r.end(1, true)
		r.same(r.offsets(), "a=5")

		r.want(r.stage(2, outsider, 35), nil)
		r.end(2, false)
		r.want(r.stage(3, outsider, 40), nil)
		r.c.Append(func(*wal.Tx) { r.c.DropOrphans(func(int64) bool { return false }) })
		r.end(3, true)
		r.same(r.offsets(), "a=5")
	})
}

func TestFullMemoryStopsOnlyGrowth(t *testing.T) {
	run(t, func(r *rig) {
		r.bytesMax = 64 << 10
		r.crash()
		r.want(r.commit(outsider, 1), nil)
		var err error
		for i := 0; err == nil && i < 100; i++ {
			err = r.commit(group.Claim{Group: fmt.Sprint(i), Generation: -1}, 1)
		}
		r.want(err, group.ErrFull)
		a := r.consumer("")
		r.settle(a)
		many := make([]group.Offset, 1000)
		for i := range many {
			many[i].Partition = group.Partition{Topic: "b", Index: int32(i)}
		}
		r.want(r.Commit(r.Context(), a.claim(), many), group.ErrFull)
		commit := r.Prepare(a.claim(), many)
		r.c.Append(func(*wal.Tx) { err = r.Stage(1, commit) })
		r.want(err, group.ErrFull)

		r.bytesMax = 1
		r.crash()
		r.want(r.commit(a.claim(), 2), nil)
		r.same(r.offsets(), "a=2")
	})
}

func TestAGroupIsItsFirstPrincipals(t *testing.T) {
	run(t, func(r *rig) {
		as := func(name string, grants auth.Grants) { r.Client = r.c.For(auth.NewPrincipal(name, grants)) }
		all, onlyA := []string{"*"}, []string{"a"}
		r.want(r.Commit(r.Context(), outsider, at("b", 7)), nil) // before authentication
		as("ada", auth.Grants{Read: onlyA})
		a := r.consumer("one")
		r.settle(a)
		r.want(r.commit(a.claim(), 1), nil)
		forbidden := at("b", 8)
		r.want(r.Commit(r.Context(), a.claim(), forbidden), nil)
		r.want(forbidden[0].Err, auth.ErrForbidden)
		found, _ := r.Offsets(r.Context(), "g", []group.Partition{{Topic: "a"}, {Topic: "b"}}, false)
		r.want(found[1].Err, auth.ErrForbidden)
		errs, _ := r.DeleteOffsets(r.Context(), "g", []group.Partition{{Topic: "b"}})
		r.want(errs[0], auth.ErrForbidden)
		r.same([]any{found[1].Offset, r.offsets()}, []any{-1, "a=1"})

		r.crash()
		for name, grants := range map[string]auth.Grants{"bo": {Read: all, Write: all, Admin: onlyA}, "ada": {Write: all}} {
			as(name, grants)
			_, syncErr := a.sync()(r.Context())
			_, leaveErr := r.Leave(r.Context(), "g", []group.Identity{{Instance: "one"}})
			_, offsetsErr := r.Offsets(r.Context(), "g", nil, false)
			_, describeErr := r.Describe(r.Context(), "g")
			_, deleteErr := r.DeleteOffsets(r.Context(), "g", nil)
			for _, err := range []error{
				r.Check("g"), r.CheckForTransaction("g"), r.consumer("one").ask().answer(), syncErr, a.beat(), leaveErr, r.commit(a.claim(), 2),
				r.stage(1, outsider, 2), offsetsErr, describeErr, deleteErr, r.Delete(r.Context(), []string{"g"})[0],
			} {
				r.want(err, group.ErrForbidden)
			}
			listed, _ := r.List(r.Context())
			r.same(len(listed), 0)
		}
		as("root", auth.Grants{Admin: all})
		r.same([]any{r.state(), r.offsets()}, []any{group.Stable, "a=1 b=7"})
	})
}

func FuzzStoredRecord(f *testing.F) {
	g, p := newState("g"), group.Partition{Topic: "a"}
	f.Add(key(g, headerKind), []byte(`{"state":"stable"}`))
	f.Add(memberKey(g, &member{id: "m"}), []byte(`{"instance":"i"}`))
	f.Add(offsetKey(g, p), offset{metadata: "m"}.encode())
	f.Add(stagedKey(g, 1, p), offset{}.encode())
	f.Fuzz(func(t *testing.T, k, value []byte) {
		c := &Coordinator{groups: map[string]*state{}, staging: map[int64][]*state{}}
		if !strings.HasPrefix(string(k), keyPrefix) || c.load(k, value) != nil {
			return
		}
		for _, g := range c.groups {
			for p, o := range g.offsets {
				if string(offsetKey(g, p)) != string(k) || string(o.encode()) != string(value) {
					t.Errorf("read %+v, %+v", p, o)
				}
			}
		}
	})
}
