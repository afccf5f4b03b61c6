package homes

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/idempotency"
	"lakeward/internal/store"
	"lakeward/wal"
)

// Idempotency keys are too many for etcd, so their directory is the lake. A key has a chain
// of claims there, numbered from 0, each naming a lane. Only the last claim's lane may store
// under the key, and the next claim is made only once that lane has durably given it up.
const (
	claimsDir = "_lakeward/keys"
	// claimTerm is how long a claim can be stored under. It is kept for a key's
	// lifetime after that, and for as long again to allow for skewed clocks.
	claimTerm       = time.Hour
	claimKept       = idempotency.Lifetime + 2*claimTerm
	deletionsAtOnce = 64
)

type claim struct {
	Lane     int   `json:"lane"`
	AtMillis int64 `json:"at_ms"`
}

func claimName(id idempotency.ID, number int) string {
	return fmt.Sprintf("%s/%02x/%s.%d", claimsDir, id[0], hex.EncodeToString(id[1:]), number)
}

// yieldedID is that of the memo which says that a lane has given up a claim.
func yieldedID(id idempotency.ID, number int, atMillis int64) idempotency.ID {
	return idempotency.NewID(string(id[:]), strconv.Itoa(number), strconv.FormatInt(atMillis, 10), "yielded")
}

// ClaimKey is the own table's Claim and Find, across lanes. If it returns neither an outcome
// nor an error, the caller has the claim, alone may store under the key, and must Release.
func (h *Homes) ClaimKey(ctx context.Context, id idempotency.ID, waiting func()) (*idempotency.Outcome, error) {
	keys := h.own.keys
	for number := 0; ; number++ {
		if err := keys.Claim(ctx, id, waiting); err != nil {
			return nil, err
		}
		var last claim
		usable := false
		first, found, err := keys.Find(id)
		if err == nil && !found {
			if number, last, err = h.lastClaim(ctx, id, number); err == nil {
				usable, err = h.usable(id, number, last)
			}
		}
		if usable {
			return nil, nil
		}
		// Another node may be asking this lane while it holds the key in its own.
		keys.Release(id, wal.Receipt{})
		switch {
		case err != nil:
			return nil, err
		case found:
			return &first, nil
		}
		waiting()
		a, err := h.call(ctx, last.Lane, request{Verb: verbKey, Key: id, Claim: number, ClaimedMillis: last.AtMillis})
		if a.Outcome != nil {
			// What the client sends next must sort after the original.
			h.own.log.Append(func(tx *wal.Tx) { tx.AdvanceClock(a.ClockMicros) })
		}
		if err != nil || a.Outcome != nil {
			return a.Outcome, err
		}
	}
}

// lastClaim makes the claim of the given number, or else finds the chain's last.
func (h *Homes) lastClaim(ctx context.Context, id idempotency.ID, number int) (_ int, last claim, err error) {
	lake := h.options.Lake
	last = claim{Lane: h.own.number, AtMillis: h.options.Now().UnixMilli()}
	data, _ := json.Marshal(last)
	if err = lake.PutIfAbsent(ctx, claimName(id, number), data); !errors.Is(err, fs.ErrExist) {
		return number, last, err
	}
	// A client that is refused for hours, on one node after another, makes a long chain.
	data = nil
	for step := 1; step > 0; {
		switch later, err := lake.Get(ctx, claimName(id, number+step)); {
		case err == nil:
			number, data, step = number+step, later, 2*step
		case errors.Is(err, fs.ErrNotExist):
			step /= 2
		default:
			return 0, last, err
		}
	}
	if data == nil {
		if data, err = lake.Get(ctx, claimName(id, number)); err != nil {
			return 0, last, err
		}
	}
	if json.Unmarshal(data, &last) != nil || last.Lane < 0 {
		return 0, last, fmt.Errorf("%s is malformed; delete it", lake.Location(claimName(id, number)))
	}
	return number, last, lake.Settle(ctx, claimName(id, number))
}

// usable needs the own table's claim.
func (h *Homes) usable(id idempotency.ID, number int, c claim) (bool, error) {
	if c.Lane != h.own.number || h.options.Now().Sub(time.UnixMilli(c.AtMillis)) > claimTerm {
		return false, nil
	}
	_, yielded, err := h.own.keys.Find(yieldedID(id, number, c.AtMillis))
	return err == nil && !yielded, err
}

// yieldKey returns what was stored under a key, or makes sure that the lane's claim never stores anything.
func (l *lane) yieldKey(ctx context.Context, id idempotency.ID, number int, atMillis int64) (*idempotency.Outcome, error) {
	if err := l.keys.Claim(ctx, id, func() {}); err != nil {
		return nil, err
	}
	var receipt wal.Receipt
	defer func() { l.keys.Release(id, receipt) }()
	if first, found, err := l.keys.Find(id); err != nil || found {
		return &first, err
	}
	yielded := yieldedID(id, number, atMillis)
	_, found, err := l.keys.Find(yielded)
	if err != nil || found {
		return nil, err
	}
	receipt = l.log.Append(func(tx *wal.Tx) { l.keys.Store(tx, yielded, idempotency.Outcome{}) })
	return nil, receipt.Wait(ctx)
}

// sweepClaims deletes the chains whose last claim has expired.
func (h *Homes) sweepClaims(ctx context.Context) error {
	type chain struct {
		numbers []int
		newest  time.Time
	}
	lake := h.options.Lake
	shards, err := lake.List(ctx, claimsDir, "")
	if err != nil {
		return err
	}
	for _, shard := range shards {
		chains := map[string]chain{}
		err := lake.Walk(ctx, path.Join(claimsDir, shard), func(o store.Object) error {
			suffix := path.Ext(o.Name)
			number, err := strconv.Atoi(strings.TrimPrefix(suffix, "."))
			if err != nil {
				number, suffix = -1, "" // An unfinished write has left it.
			}
			stem := strings.TrimSuffix(o.Name, suffix)
			c := chains[stem]
			if c.numbers = append(c.numbers, number); o.Modified.After(c.newest) {
				c.newest = o.Modified
			}
			chains[stem] = c
			return nil
		})
		if err != nil {
			return err
		}
		group, deleting := errgroup.WithContext(ctx)
		group.SetLimit(deletionsAtOnce)
		for stem, c := range chains {
			if h.options.Now().Sub(c.newest) > claimKept && deleting.Err() == nil {
				group.Go(func() error { return deleteChain(deleting, lake, stem, c.numbers) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// deleteChain starts at the end, so that no gap hides a claim.
func deleteChain(ctx context.Context, lake store.Store, stem string, numbers []int) error {
	slices.Sort(numbers)
	for _, number := range slices.Backward(numbers) {
		name := stem
		if number >= 0 {
			name += "." + strconv.Itoa(number)
		}
		if err := lake.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
