package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const partitionsMax = 1024

// Start says where an import begins. The zero value goes on with one that has
// begun, and otherwise takes all that the source has.
type Start struct {
	Time    time.Time
	Offsets Offsets
}

// A cursor's origin says how its start was chosen. Starts are compared by it,
// because a time or "latest" gives another offset tomorrow.
const (
	originEarliest = "the earliest offset"
	originLatest   = "the latest offset"
	originAdded    = "the start of a new partition"
)

// ParseTime reads a date or a time, which is in UTC unless it names a zone.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	var at time.Time
	if ago, err := time.ParseDuration(strings.ToLower(text)); err == nil && ago > 0 {
		return at, fmt.Errorf("%q names another time at each run, so the import could not be resumed; give the time, which is now %s", text, now.Add(-ago).UTC().Format(time.RFC3339))
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err == nil {
			at = parsed
		}
	}
	switch {
	case at.UnixMilli() < 0:
		return at, fmt.Errorf("%q is not a time since 1970; write it like 2026-03-01 or 2026-03-01T12:00:00+01:00", text)
	case at.After(now):
		return at, fmt.Errorf("%q is in the future; a time without a zone is UTC", text)
	}
	return at, nil
}

// origin is empty if the user has said nothing of this partition.
func (s Start) origin(topic string, number int) string {
	offset, given := s.Offsets[topic][int32(number)]
	switch {
	case !s.Time.IsZero():
		return "time " + s.Time.UTC().Format(time.RFC3339Nano)
	case !given:
		return ""
	case offset == earliest:
		return originEarliest
	case offset == latest:
		return originLatest
	}
	return offsetOrigin(offset)
}

func offsetOrigin(offset int64) string { return "offset " + strconv.FormatInt(offset, 10) }

func (s Start) checkAgainst(t *topic, own map[int]cursor) error {
	for _, number := range slices.Sorted(maps.Keys(own)) {
		c, origin := own[number], s.origin(t.name, number)
		if origin == "" || origin == c.Origin || origin == offsetOrigin(c.Start) || c.Origin == originAdded && s.Offsets[t.name][int32(number)] <= 0 {
			continue
		}
		return fmt.Errorf("topic %q, partition %d: its import began at %s and has reached offset %d, so it cannot begin at %s; "+
			"leave the start option out to go on, or %s", t.name, number, c.Origin, c.Position, origin, t.startOver())
	}
	return nil
}

// plan is a topic's ends at the source, and the cursors that the server lacks.
type plan struct {
	ends  []int64
	fresh []cursor
}

func (r *run) plan(ctx context.Context, t *topic, count int, own map[int]cursor) (p plan, err error) {
	if count > partitionsMax {
		return p, fmt.Errorf("topic %q has %d partitions and a topic here can have %d; copy it to a topic with fewer first", t.name, count, partitionsMax)
	}
	if count < len(own) {
		return p, passing{error: t.recreated()} // unless this broker has yet to hear of the newest
	}
	if p.ends, err = r.source.offsets(ctx, t.name, count, latest); err != nil || count == len(t.partitions) {
		return p, err
	}
	if err := r.Start.checkAgainst(t, own); err != nil {
		return p, err
	}
	given := r.Start.Offsets[t.name]
	if r.Start.Offsets != nil && len(given) == 0 {
		return p, fmt.Errorf("the offsets have none for topic %q, only for %q; import it separately", t.name, r.Start.Offsets.Topics())
	}
	if len(given) > count {
		return p, fmt.Errorf("the offsets name %d partitions of topic %q and the source has %d; check that they are from this cluster", len(given), t.name, count)
	}
	firsts, err := r.source.offsets(ctx, t.name, count, earliest)
	if err != nil {
		return p, err
	}
	var timed []int64
	if !r.Start.Time.IsZero() {
		if timed, err = r.source.offsets(ctx, t.name, count, r.Start.Time.UnixMilli()); err != nil {
			return p, err
		}
	}
	for number := range count {
		if _, begun := own[number]; begun {
			continue
		}
		c := cursor{Source: fmt.Sprintf("%s%s/%d", t.clusterPrefix(), t.idText(), number), Origin: r.Start.origin(t.name, number)}
		switch offset := given[int32(number)]; {
		case len(own) > 0 || c.Origin == "" && given != nil:
			// All of it is newer than the start, so whatever is gone from it is a loss.
			c.Origin = originAdded
			r.notice("Topic %q has a new partition, %d, which is copied from its start.", t.name, number)
		case c.Origin == "" || c.Origin == originEarliest:
			c.Origin, c.Start = originEarliest, firsts[number]
		case c.Origin == originLatest || timed != nil && timed[number] < 0:
			c.Start = p.ends[number]
		case timed != nil:
			if c.Start = timed[number]; c.Start == firsts[number] && c.Start > 0 {
				r.notice("Topic %q, partition %d: the source has nothing from before that time, and may have removed later records too; it starts at offset %d.", t.name, number, c.Start)
			}
		case offset > p.ends[number]:
			return p, fmt.Errorf("topic %q, partition %d: offset %d is beyond its end, %d; check that the offsets are from this cluster and that the topic was not created again", t.name, number, offset, p.ends[number])
		default:
			c.Start = offset
		}
		if c.Start < firsts[number] && !r.SkipLost {
			return p, lost(&partition{topic: t, number: int32(number)}, c.Start, firsts[number])
		}
		p.fresh = append(p.fresh, c)
	}
	return p, nil
}

func lost(p *partition, from, first int64) error {
	return fmt.Errorf("%s: the source has removed offsets %d to %d, which were not copied; lengthen the topic's retention, and add --skip-lost to go on without them", p, from, first-1)
}

// begin carries a plan out. All of a topic's starts are fixed in one append, so
// no partition's start depends on when a later run happens to reach it.
func (r *run) begin(ctx context.Context, t *topic, plan plan) error {
	if len(plan.ends) > len(t.partitions) {
		state, err := r.Server.open(ctx, t.table, len(plan.ends), plan.fresh)
		if err != nil {
			return err
		}
		own, err := t.cursors(state)
		if err != nil {
			return err
		}
		// Another importer may have been first.
		if err := r.Start.checkAgainst(t, own); err != nil {
			return err
		}
		for number := len(t.partitions); number < len(plan.ends); number++ {
			c := own[number]
			t.partitions = append(t.partitions, &partition{topic: t, number: int32(number), leader: -1, cursor: c, tally: newTally(c)})
		}
		if err := t.adopt(own); err != nil {
			return err
		}
	}
	for number, end := range plan.ends {
		t.partitions[number].end = end
	}
	return nil
}
