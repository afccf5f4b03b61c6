package tail

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// From is where a tail starts. The zero value is now.
type From struct {
	Kind FromKind
	// One of these goes with the kind.
	Offset   int64
	Time     time.Time
	Ago      time.Duration
	Position Position
}

// FromKind is a way to name a start.
type FromKind uint8

// The kinds. FromLast counts its Offset back from the end.
const (
	FromNow FromKind = iota
	FromStart
	FromOffset
	FromLast
	FromTime
	FromAgo
	FromPosition
)

const fromBytesMax = 100

// ParseFrom reads a start as people type it. A time that names no zone is in UTC, as _meta is.
func ParseFrom(typed string) (From, error) {
	if len(typed) <= fromBytesMax {
		if from, ok := parseFrom(strings.Join(strings.Fields(strings.ToLower(typed)), " ")); ok {
			return from, nil
		}
	}
	return From{}, fmt.Errorf("%.100q is no place to start; give now, start, an offset like 42, -10 for the last ten, "+
		"an age like 10m, or a time like 2026-01-31 or 2026-01-31T09:30:00Z", typed)
}

func parseFrom(text string) (From, bool) {
	switch text {
	case "now", "end", "latest":
		return From{}, true
	case "start", "beginning", "earliest":
		return From{Kind: FromStart}, true
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(text, "-"), 10, 63); err == nil && text[0] == '-' {
		return From{Kind: FromLast, Offset: int64(n)}, true
	} else if err == nil {
		return From{Kind: FromOffset, Offset: int64(n)}, true
	}
	if p, err := ParsePosition(text); err == nil {
		return From{Kind: FromPosition, Position: p}, true
	}
	if ago, ok := parseAge(text); ok {
		return From{Kind: FromAgo, Ago: ago}, true
	}
	at, ok := parseTime(text)
	return From{Kind: FromTime, Time: at}, ok
}

// String is what ParseFrom reads back.
func (f From) String() string {
	switch f.Kind {
	case FromStart:
		return "start"
	case FromOffset:
		return strconv.FormatInt(f.Offset, 10)
	case FromLast:
		return "-" + strconv.FormatInt(f.Offset, 10)
	case FromTime:
		return f.Time.UTC().Format(time.RFC3339Nano)
	case FromAgo:
		return strconv.FormatInt(f.Ago.Milliseconds(), 10) + "ms"
	case FromPosition:
		return string(f.Position.Append(nil))
	default:
		return "now"
	}
}

const (
	day    = 24 * time.Hour
	ageMax = 100 * 365 * day
)

var (
	agePart  = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) ?([a-z]+) ?`)
	ageUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// parseAge reads 10m, -1h30m and "2 days ago".
func parseAge(text string) (time.Duration, bool) {
	var nanos float64
	for rest := strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-"); ; {
		part := agePart.FindStringSubmatch(rest)
		if part == nil || ageUnits[part[2]] == 0 {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64) // The pattern has checked it.
		nanos += count * float64(ageUnits[part[2]])
		if rest = rest[len(part[0]):]; rest == "" {
			return time.Duration(min(nanos, float64(ageMax))).Round(time.Millisecond), true
		}
	}
}

// timeText has a date, a clock and a zone. In a URL's query, a zone's plus that was not escaped is a space.
var timeText = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)(?:[t ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?(?: ?(?:z|utc|gmt)|( ?[+-]| )(\d\d):?(\d\d)?(?: [a-z]{3,5})?)?)?$`)

func parseTime(text string) (time.Time, bool) {
	part := timeText.FindStringSubmatch(text)
	if part == nil {
		return time.Time{}, false
	}
	layout, text := "2006-1-2 15:04:05", part[1]+" "+cmp.Or(part[2], "00:00")+cmp.Or(part[3], ":00")
	if part[4] != "" {
		layout, text = layout+"-0700", text+cmp.Or(strings.TrimSpace(part[4]), "+")+part[5]+cmp.Or(part[6], "00")
	}
	at, err := time.Parse(layout, text)
	return at, err == nil && at.UTC().Year() >= 0 && at.UTC().Year() <= 9999
}
