package values

import "time"

const dateLength = len("2006-01-02")

// pair returns the two-digit number at i, or a number so negative that no sum
// of pairs hides it.
func pair(b []byte, i int) int64 {
	if i+1 >= len(b) || b[i]-'0' > 9 || b[i+1]-'0' > 9 {
		return -1 << 20
	}
	return int64(b[i]-'0')*10 + int64(b[i+1]-'0')
}

func (c *Civil) scanDate(b []byte) bool {
	if len(b) < dateLength || b[4] != '-' || b[7] != '-' {
		return false
	}
	c[0], c[1], c[2] = pair(b, 0)*100+pair(b, 2), pair(b, 5), pair(b, 8)
	return true
}

// scanClock reads "T15:04", "T15:04:05" or "T15:04:05.999999999", and returns the rest.
func (c *Civil) scanClock(b []byte) (rest []byte, ok bool) {
	if len(b) < 6 || b[0]|0x20 != 't' && b[0] != ' ' || b[3] != ':' {
		return nil, false
	}
	c[3], c[4] = pair(b, 1), pair(b, 4)
	if len(b) < 9 || b[6] != ':' {
		return b[6:], true
	}
	c[5], b = pair(b, 7), b[9:]
	if len(b) == 0 || b[0] != '.' {
		return b, true
	}
	i := 1
	for ; i < len(b) && i <= 9 && b[i]-'0' <= 9; i++ {
		c[6] = c[6]*10 + int64(b[i]-'0')
	}
	c[6] *= int64(exactPowers[10-i])
	return b[i:], i > 1
}

// scanOffset reads "Z", "+02", "+0200" or "+02:00", perhaps after a space.
func scanOffset(b []byte) (seconds int64, ok bool) {
	if len(b) == 1 {
		return 0, b[0]|0x20 == 'z'
	}
	if b[0] == ' ' {
		b = b[1:]
	}
	hours, minutes := pair(b, 1), int64(0)
	switch {
	case len(b) == 5, len(b) == 6 && b[3] == ':':
		minutes = pair(b, len(b)-2)
	case len(b) != 3:
		return 0, false
	}
	seconds, ok = hours*3600+minutes*60, uint64(hours) < 24 && uint64(minutes) < 60
	if b[0] == '-' {
		return -seconds, ok
	}
	return seconds, ok && b[0] == '+'
}

// Date reads "2006-01-02" as days since 1970.
func Date(text []byte) (int64, bool) {
	var c Civil
	if len(text) != dateLength || !c.scanDate(text) {
		return 0, false
	}
	return c.Days()
}

// scanTimestamp reads a date, with or without a time, and returns the rest.
func (c *Civil) scanTimestamp(text []byte) (rest []byte, ok bool) {
	if !c.scanDate(text) {
		return nil, false
	}
	if len(text) == dateLength {
		return nil, true
	}
	return c.scanClock(text[dateLength:])
}

// Timestamp reads an ISO 8601 date, with or without a time and an offset, as
// microseconds since 1970. Without an offset it is read in zone.
func Timestamp(text []byte, zone *time.Location) (micros int64, ok bool) {
	if micros, ok := usualTimestamp(text); ok {
		return micros, true
	}
	var c Civil
	rest, ok := c.scanTimestamp(text)
	if !ok {
		return 0, false
	}
	if len(rest) == 0 {
		return c.In(zone)
	}
	offset, ok := scanOffset(rest)
	if !ok {
		return 0, false
	}
	return c.atOffset(offset)
}

// LocalTimestamp reads the same texts as a wall clock's reading. One without an offset
// stands as it is, and one with an offset becomes its WallClock in zone.
func LocalTimestamp(text []byte, zone *time.Location) (micros int64, ok bool) {
	var c Civil
	if rest, ok := c.scanTimestamp(text); ok && len(rest) == 0 {
		return c.atOffset(0)
	}
	if micros, ok = Timestamp(text, zone); !ok {
		return 0, false
	}
	return WallClock(micros, zone)
}

// IsRFC3339 says whether text is a Timestamp that has seconds and ends in "Z"
// or an offset like "+02:00". The RFC allows a space for the "T".
func IsRFC3339(text []byte) bool {
	n := len(text)
	if n < len("2006-01-02T15:04:05Z") || text[16] != ':' {
		return false
	}
	hasOffset := text[n-3] == ':' && (text[n-6] == '+' || text[n-6] == '-') && text[n-7] != ' '
	if text[n-1]|0x20 != 'z' && !hasOffset {
		return false
	}
	_, ok := Timestamp(text, time.UTC)
	return ok
}
