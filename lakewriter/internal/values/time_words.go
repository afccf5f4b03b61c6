package values

import "encoding/binary"

const highBits = 0x8080808080808080

// form is eight bytes of a layout, in which a '0' stands for any digit.
type form struct{ bytes, past uint64 }

func formOf(layout string) (f form) {
	for i := range 8 {
		past := uint64(0x80 - 1)
		if layout[i] == '0' {
			past = 0x80 - 10
		}
		f.bytes, f.past = f.bytes|uint64(layout[i])<<(8*i), f.past|past<<(8*i)
	}
	return f
}

// pairs returns in each byte the number that it and the next make, and whether any byte breaks the form.
func (f *form) pairs(b []byte) (pairs, broken uint64) {
	w := binary.LittleEndian.Uint64(b) ^ f.bytes
	return w*10 + w>>8, (w | (w + f.past)) & highBits
}

var yearForm, dayForm, clockForm = formOf("0000-00-"), formOf("00T00:00"), formOf("00:00:00")

// daysBefore has the days before each month of a common year, and then that year's.
var daysBefore = [...]uint64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// usualTimestamp reads "2006-01-02T15:04:05Z", with up to nine decimals, by whole words. It takes only
// the years 1970 to 2099, of which every fourth is a leap year, and no leap day. It refuses nothing.
func usualTimestamp(text []byte) (micros int64, ok bool) {
	const secondsEnd = len("2006-01-02T15:04:05")
	last := len(text) - 1
	if last < secondsEnd || text[last] != 'Z' {
		return 0, false
	}
	date, brokenDate := yearForm.pairs(text)
	days, brokenDays := dayForm.pairs(text[8:])
	clock, brokenClock := clockForm.pairs(text[11:])
	year, month, day := date&0xff*100+date>>16&0xff-1970, date>>40&0xff-1, days&0xff-1
	hour, minute, second := clock&0xff, clock>>24&0xff, clock>>48&0xff
	if brokenDate|brokenDays|brokenClock != 0 || year >= 2100-1970 || month >= 12 || day >= daysBefore[month+1]-daysBefore[month] ||
		hour >= 24 || minute >= 60 || second >= 60 {
		return 0, false
	}
	var fraction uint64
	if decimals := last - secondsEnd - 1; decimals >= 0 {
		if decimals < 1 || decimals > 9 || text[secondsEnd] != '.' {
			return 0, false
		}
		for _, c := range text[secondsEnd+1 : last] {
			if c-'0' > 9 {
				return 0, false
			}
			fraction = fraction*10 + uint64(c-'0')
		}
		fraction = fraction * uint64(int64(exactPowers[9-decimals])) / 1000
	}
	// From March on, the year's own leap day counts.
	day += year*365 + (year+1+(month+14)/16)/4 + daysBefore[month]
	return int64((day*daySeconds+hour*3600+minute*60+second)*secondMicros + fraction), true
}
