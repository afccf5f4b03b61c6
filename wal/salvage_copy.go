package wal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// fillerRecordsMax bounds an entry that stands in for lost ones.
const fillerRecordsMax = 4096

var errChanged = errors.New("the disk gave other entries at the second reading")

// copier writes what an inspection found into a new store.
type copier struct {
	*Inspection
	target *Log
	filler func(Loss) []byte
	value  []byte
}

func (c *copier) run(ctx context.Context) error {
	known, shifts, found := map[string]counters{}, map[string][]int64{}, map[string]*Remains{}
	for _, t := range c.Topics {
		extent, runShifts, err := c.fill(ctx, t)
		if err != nil {
			return err
		}
		known[t.Name], shifts[t.Name], found[t.Name] = counters{extent, c.newest.clockMicros, t.next}, runShifts, t
		if err := c.set(ctx, append([]byte{topicPrefix}, t.Name...), known[t.Name].append(nil)); err != nil {
			return err
		}
		for _, h := range t.holds {
			known[h.Name], found[h.Name] = counters{}, h.Remains
			if err := c.fillHold(ctx, t.Name, h); err != nil {
				return err
			}
		}
	}

	visit, copied := c.collect(known, func(name string, e *stored) error {
		switch t := found[name]; {
		case t == nil && isHoldName(name):
			return nil
		case t == nil || t.find(e.Offset) == len(t.runs):
			return errChanged
		case !isHoldName(name):
			e.Position += shifts[name][t.find(e.Offset)]
		default:
			topic := name[:len(name)-len(holdName("", 0))]
			// If a topic's last counters are lost, the offsets beyond are given out again.
			if p, _ := pointerTo(name, e); p.end() <= known[topic].next || p.end() <= known[topic].End {
				if err := c.set(ctx, p.key(nil, topic), p.append(nil)); err != nil {
					return err
				}
			}
		}
		return c.put(ctx, name, e)
	})
	visitAll := func(it item) error {
		if it.key[0] == memoPrefix && !it.deleted && !it.torn {
			return c.set(ctx, it.key, it.value)
		}
		return visit(it)
	}
	if err := c.files.walk(ctx, true, visitAll, func(string) {}); err != nil {
		return err
	}
	for name, t := range found {
		if !slices.Equal(t.runs, copied[name].runs) {
			return errChanged
		}
	}
	for key, value := range c.State {
		if err := c.set(ctx, append([]byte{statePrefix}, key...), value); err != nil {
			return err
		}
	}
	return c.set(ctx, []byte{markKey}, c.newest.append(nil))
}

// fill writes a topic's fillers. They differ in size from what they replace, so
// it returns how far the positions of each run shift.
func (c *copier) fill(ctx context.Context, t *Remains) (extent Extent, shifts []int64, err error) {
	extent = Extent{Start: t.Start, End: t.End, Kept: t.kept, Floor: t.floor}
	for runs, lost := t.runs, t.Lost; len(runs)+len(lost) > 0; {
		if len(lost) == 0 || len(runs) > 0 && runs[0].from < lost[0].From {
			extent.EndPosition += runs[0].sizeBytes
			if runs[0].to <= t.Start {
				extent.StartPosition = extent.EndPosition
			}
			shifts = append(shifts, extent.EndPosition-runs[0].position)
			runs = runs[1:]
			continue
		}
		for part := lost[0]; part.From < lost[0].To; part.From = part.To {
			part.To = min(part.From+fillerRecordsMax, lost[0].To)
			data := c.filler(part)
			extent.EndPosition += int64(len(data))
			e := stored{Entry: Entry{part.From, int(part.To - part.From), extent.EndPosition, part.BeforeMicros, data}}
			if err := c.put(ctx, t.Name, &e); err != nil {
				return extent, nil, err
			}
		}
		lost = lost[1:]
	}
	return extent, shifts, nil
}

func (c *copier) fillHold(ctx context.Context, topic string, h *heldRemains) error {
	for _, loss := range h.Lost {
		data := append(make([]byte, heldHeaderBytes), c.filler(Loss{h.id, h.id + 1, loss.AfterMicros, loss.BeforeMicros})...)
		putHeldHeader(data, h.id, 1)
		for i := loss.From; i < loss.To; i++ {
			if err := c.put(ctx, h.Name, &stored{Entry: Entry{i, 1, h.sizeBytes, loss.BeforeMicros, data}}); err != nil {
				return err
			}
		}
	}
	if h.release != open {
		return nil
	}
	return c.set(ctx, openKey(topic, h.owner), hold{h.id, h.End, h.sizeBytes}.append(nil))
}

func (c *copier) put(ctx context.Context, name string, e *stored) error {
	count, last := uint32(e.Count), e.Offset+int64(e.Count)-1
	if e.own {
		count |= ownEntryBit
	}
	c.value = append(c.value[:entryHeaderBytes], e.Data...)
	putEntryHeader(c.value, count, e.Position, e.TimeMicros)
	if e.released.entries > 0 {
		if err := c.set(ctx, appendKey(nil, releasePrefix, name, last), c.value); err != nil {
			return err
		}
	}
	return c.set(ctx, appendEntryKey(nil, name, last), c.value)
}

func (c *copier) set(ctx context.Context, key, value []byte) error {
	return cmp.Or(c.target.db.Set(key, value, pebble.NoSync), c.target.Err(), ctx.Err())
}
