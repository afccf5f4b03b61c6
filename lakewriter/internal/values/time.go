package values

import (
	"time"

	"lakeward/lakewriter/internal/jsonscan"
)

const (
	daySeconds   = 86400
	secondMicros = 1_000_000

	// Dates and timestamps stay in the years 1 to 9999, which every reader can show.
	firstDay = -719162
	lastDay  = 2932896

	// An epoch number must fall in the years 2000 to 2099 under some unit.
	epochFromMicros = 946684800 * secondMicros
	epochToMicros   = 4102444800 * secondMicros
)

// Civil is a wall-clock reading: year, month, day, hour, minute, second and nanosecond.
type Civil [7]int64

// Days returns the date as days since 1970.
func (c *Civil) Days() (int64, bool) {
	year, month, day := c[0], c[1], c[2]
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	length := [...]int64{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		length++
	}
	// Count from March, so that the leap day ends the year.
	if month -= 3; month < 0 {
		year, month = year-1, month+12
	}
	const marchOfYearZero = -719468
	return marchOfYearZero + year*365 + year/4 - year/100 + year/400 + (153*month+2)/5 + day - 1, day <= length
}

// seconds returns the reading as if it were UTC.
func (c *Civil) seconds() (int64, bool) {
	days, ok := c.Days()
	ok = ok && uint64(c[3]) < 24 && uint64(c[4]) < 60 && uint64(c[5]) < 60 && uint64(c[6]) < 1e9
	return days*daySeconds + c[3]*3600 + c[4]*60 + c[5], ok
}

func (c *Civil) atOffset(offsetSeconds int64) (int64, bool) {
	seconds, ok := c.seconds()
	seconds -= offsetSeconds
	return seconds*secondMicros + c[6]/1000, ok && timestampInRange(seconds)
}

// In returns the instant at which a zone's clocks show the reading, unless a
// clock change skips or repeats it.
func (c *Civil) In(zone *time.Location) (micros int64, ok bool) {
	wall, ok := c.seconds()
	if !ok || zone == time.UTC {
		return c.atOffset(0)
	}
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	var chosen int64
	found := false
	for _, near := range [...]int64{wall - daySeconds, wall, wall + daySeconds} {
		if offset := offsetAt(near); offsetAt(wall-offset) == offset {
			if found && offset != chosen {
				return 0, false
			}
			chosen, found = offset, true
		}
	}
	micros, ok = c.atOffset(chosen)
	return micros, ok && found
}

func timestampInRange(seconds int64) bool {
	return seconds >= firstDay*daySeconds && seconds < (lastDay+1)*daySeconds
}

// Millis converts milliseconds since 1970 to a timestamp.
func Millis(millis int64) (micros int64, ok bool) {
	return millis * 1000, millis >= firstDay*daySeconds*1000 && timestampInRange(millis/1000)
}

// DayNumber returns a date given as days since 1970.
func DayNumber(n *jsonscan.Number, text []byte) (int64, bool) {
	days, ok := Int(n, text)
	return days, ok && days >= firstDay && days <= lastDay
}

// EpochIn returns the timestamp for a count of units since 1970, from seconds to nanoseconds.
func EpochIn(n *jsonscan.Number, text []byte, unit time.Duration) (micros int64, ok bool) {
	scale := -3
	for ; unit > 1; unit /= 1000 {
		scale += 3
	}
	w, exact, fits := scaled(n, text, scale, 18)
	// An instant is cut towards the past, as it is when written as text.
	if micros = int64(w.Low); n.Negative && !exact {
		micros--
	}
	return micros, fits && micros >= firstDay*daySeconds*secondMicros && timestampInRange(micros/secondMicros)
}

// Epoch returns the timestamp for a count of seconds, milliseconds, microseconds
// or nanoseconds since 1970. The century is so short that at most one unit fits.
func Epoch(n *jsonscan.Number, text []byte) (micros int64, ok bool) {
	for _, scale := range [...]int{3, 6, 0, -3} {
		w, _, fits := scaled(n, text, scale, 16)
		if micros := int64(w.Low); fits && micros >= epochFromMicros && micros < epochToMicros {
			return micros, true
		}
	}
	return 0, false
}

// WallClock returns what a zone's clocks show at an instant, as microseconds since
// 1970 on such a clock. It fails where a clock change makes two instants look the same.
func WallClock(micros int64, zone *time.Location) (int64, bool) {
	if zone == time.UTC {
		return micros, true
	}
	t := time.UnixMicro(micros).In(zone)
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	c := Civil{int64(year), int64(month), int64(day), int64(hour), int64(minute), int64(second), int64(t.Nanosecond())}
	if _, unique := c.In(zone); !unique {
		return 0, false
	}
	return c.atOffset(0)
}
