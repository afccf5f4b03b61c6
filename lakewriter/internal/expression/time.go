package expression

import (
	"fmt"
	"strings"
	"time"

	"lakeward/internal/delta"
)

// A wall time is what a zone's clocks show, counted as if that were UTC. A
// timestamp_ntz is one.

const (
	secondMicros = 1_000_000
	minuteMicros = 60 * secondMicros
	hourMicros   = 60 * minuteMicros
	dayMicros    = 24 * hourMicros

	// These are the starts of the years 1 and 10000.
	firstMicros = -719162 * dayMicros
	endMicros   = 2932897 * dayMicros
)

// floor rounds towards the past, before 1970 too.
func floor(micros, unit int64) int64 { return micros - (micros%unit+unit)%unit }

func offsetAt(instant int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * secondMicros
}

// instantOf does as Java: of two instants it takes the earlier, and a wall time that a
// clock change skips moves on by as much.
func instantOf(wall int64, zone *time.Location) int64 {
	before, after := offsetAt(wall-dayMicros, zone), offsetAt(wall+dayMicros, zone)
	if before != after && offsetAt(wall-before, zone) != before && offsetAt(wall-after, zone) == after {
		return wall - after
	}
	return wall - before
}

func (c *compiler) inRange(micros int64) int64 {
	if micros < firstMicros || micros >= endMicros {
		c.outOfRange = true
	}
	return micros
}

func (c *compiler) castTime(t term, to delta.Kind) term {
	from, zone := t.Kind, c.Zone
	if from == to {
		return t
	}
	return c.apply(t, of(to), func(v Value) Value {
		wall := v.Int
		switch from {
		case delta.Date:
			wall *= dayMicros
		case delta.Timestamp:
			wall = c.inRange(wall + offsetAt(wall, zone))
		}
		switch to {
		case delta.Date:
			return Value{Int: floor(wall, dayMicros) / dayMicros}
		case delta.Timestamp:
			return Value{Int: c.inRange(instantOf(wall, zone))}
		default:
			return Value{Int: wall}
		}
	})
}

// wallOf returns the wall time of a term that Spark first casts to a timestamp.
func (c *compiler) wallOf(t term) term {
	return c.castTime(c.castTime(t, delta.Timestamp), delta.TimestampNTZ)
}

func civil(wall int64) time.Time { return time.UnixMicro(wall).UTC() }

var parts = map[string]func(time.Time) int{
	"year":       time.Time.Year,
	"quarter":    func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"month":      func(t time.Time) int { return int(t.Month()) },
	"day":        time.Time.Day,
	"dayofmonth": time.Time.Day,
	"dayofyear":  time.Time.YearDay,
	"hour":       time.Time.Hour,
	"minute":     time.Time.Minute,
	"second":     time.Time.Second,
}

func (c *compiler) part(name string, t term) term {
	if t.Kind == delta.Date && (name == "hour" || name == "minute" || name == "second") {
		t = c.wallOf(t)
	}
	part := parts[name]
	return c.apply(c.castTime(t, delta.TimestampNTZ), of(delta.Integer), func(v Value) Value { return Value{Int: int64(part(civil(v.Int)))} })
}

var (
	unitMonths = map[string]int{"year": 12, "yyyy": 12, "yy": 12, "quarter": 3, "month": 1, "mm": 1, "mon": 1}
	unitMicros = map[string]int64{"day": dayMicros, "dd": dayMicros, "hour": hourMicros, "minute": minuteMicros, "second": secondMicros}
)

// truncateDate is TRUNC.
func (c *compiler) truncateDate(t term, unit string) (term, error) {
	t = c.castTime(t, delta.Date)
	if strings.EqualFold(unit, "week") {
		const firstMonday = 4
		return c.apply(t, t.Type, func(v Value) Value { return Value{Int: floor(v.Int-firstMonday, 7) + firstMonday} }), nil
	}
	months := time.Month(unitMonths[strings.ToLower(unit)])
	if months == 0 {
		return term{}, fmt.Errorf("truncating to %.40q is not supported", unit)
	}
	return c.apply(t, t.Type, func(v Value) Value {
		year, month, _ := civil(v.Int * dayMicros).Date()
		return Value{Int: time.Date(year, month-(month-1)%months, 1, 0, 0, 0, 0, time.UTC).UnixMicro() / dayMicros}
	}), nil
}

// truncate is DATE_TRUNC.
func (c *compiler) truncate(t term, unit string) (term, error) {
	t = c.castTime(t, delta.Timestamp)
	micros, zone := unitMicros[strings.ToLower(unit)], c.Zone
	if micros == 0 {
		date, err := c.truncateDate(t, unit)
		if err != nil {
			return term{}, err
		}
		return c.castTime(date, delta.Timestamp), nil
	}
	return c.apply(t, t.Type, func(v Value) Value {
		offset := offsetAt(v.Int, zone)
		wall := floor(v.Int+offset, micros)
		// In an hour that a clock change repeats, a time stays on its own side.
		if offsetAt(wall-offset, zone) == offset {
			return Value{Int: c.inRange(wall - offset)}
		}
		return Value{Int: c.inRange(instantOf(wall, zone))}
	}), nil
}
