package homes

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"lakeward/internal/idempotency"
	"lakeward/internal/sleep"
	"lakeward/wal"
)

const (
	// pageBytes of keys and values, and one more pair, fit an answer however they are encoded.
	pageBytes = 2 << 20
	allBytes  = math.MaxInt

	// A call may have to wait for a lease to lapse, and for a takeover.
	callLeases = 4
	// A unit stays for this share of a lease after its admission, so that the
	// requests which waited for it get their turn before it is called away.
	tenureShare = 100
)

// The verbs of a request. Each may be repeated.
const (
	verbRelease = "release"
	verbRead    = "read"
	verbEnrol   = "enrol"
	verbSweep   = "sweep"
	verbTrimmed = "trimmed"
	verbKey     = "key"
)

// request is a call on a lane.
type request struct {
	Verb       string `json:"verb"`
	Unit       string `json:"unit,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// After is the last key of the page before.
	After []byte `json:"after,omitempty"`

	Topic string `json:"topic,omitempty"`

	Key           idempotency.ID `json:"key,omitzero"`
	Claim         int            `json:"claim,omitempty"`
	ClaimedMillis int64          `json:"claimed_ms,omitempty"`
}

type answer struct {
	Pairs       []Pair `json:"pairs,omitempty"`
	More        bool   `json:"more,omitempty"`
	ClockMicros int64  `json:"clock,omitempty"`

	Offset  int64                `json:"offset,omitempty"`
	Outcome *idempotency.Outcome `json:"outcome,omitempty"`
}

// Serve answers a Call for a lane that this node holds, as its own or not.
func (h *Homes) Serve(ctx context.Context, number int, log *wal.Log, encoded []byte) ([]byte, error) {
	var r request
	if err := json.Unmarshal(encoded, &r); err != nil {
		return nil, fmt.Errorf("a call about a move is malformed: %w", err)
	}
	l, err := h.laneOf(number, log)
	if err != nil {
		return nil, err
	}
	a, err := h.serve(ctx, l, r)
	if err != nil {
		return nil, err
	}
	return json.Marshal(a)
}

func (h *Homes) serve(ctx context.Context, l *lane, r request) (a answer, err error) {
	switch u, named := parseUnit(r.Unit); {
	case r.Verb == verbRelease && named:
		var admitted time.Time
		l.log.Append(func(*wal.Tx) {
			if known := l.records[u]; known != nil {
				admitted = known.admitted
			}
		})
		if err := sleep.For(ctx, time.Until(admitted.Add(h.options.Lease/tenureShare))); err != nil {
			return a, err
		}
		return l.release(ctx, u, r.Generation, r.After)
	case r.Verb == verbRead && named:
		a.Pairs, a.More, err = l.read(ctx, l.log.Append(prove), u, r.After, pageBytes)
	case r.Verb == verbEnrol:
		err = h.enrol(ctx, l, math.MaxInt64)
	case r.Verb == verbSweep:
		l.keys.Expire()
		err = h.sweep(ctx, l)
	case r.Verb == verbTrimmed:
		a.Offset = l.log.Extent(r.Topic).Start
	case r.Verb == verbKey:
		a.Outcome, err = l.yieldKey(ctx, r.Key, r.Claim, r.ClaimedMillis)
		l.log.Append(func(tx *wal.Tx) { a.ClockMicros = tx.Clock() })
	default:
		err = fmt.Errorf("this node does not know the call %.32q on %.300q; run the same version on all nodes", r.Verb, r.Unit)
	}
	return a, err
}

func (h *Homes) call(ctx context.Context, number int, r request) (a answer, err error) {
	if number == h.own.number {
		return h.serve(ctx, h.own, r)
	}
	if r.Verb != verbSweep {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callLeases*h.options.Lease)
		defer cancel()
	}
	encoded, _ := json.Marshal(r)
	if encoded, err = h.options.Call(ctx, number, encoded); err == nil {
		err = json.Unmarshal(encoded, &a)
	}
	if err != nil {
		return answer{}, fmt.Errorf("asking lane %d: %w", number, err)
	}
	return a, nil
}

// callPaged gathers all of a unit's keys.
func (h *Homes) callPaged(ctx context.Context, number int, r request) (all answer, err error) {
	for {
		page, err := h.call(ctx, number, r)
		all.Pairs, all.ClockMicros = append(all.Pairs, page.Pairs...), page.ClockMicros
		if err != nil || !page.More || len(page.Pairs) == 0 {
			return all, err
		}
		r.After = page.Pairs[len(page.Pairs)-1].Key
	}
}

// Trimmed returns an offset below which all of a topic's records in a lane are in their table.
func (h *Homes) Trimmed(ctx context.Context, lane int, topic string) (int64, error) {
	a, err := h.call(ctx, lane, request{Verb: verbTrimmed, Topic: topic})
	return a.Offset, err
}
