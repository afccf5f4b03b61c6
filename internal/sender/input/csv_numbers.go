package input

import (
	"bytes"
	"strconv"
)

// kind is what a cell can be sent as without a change to its value.
type kind uint8

const (
	textKind kind = iota
	integerKind
	// wideKind is an integer that a long holds and a double may not.
	wideKind
	fractionKind
	// specialKind is NaN or an infinity.
	specialKind
	booleanKind
	kinds
)

// exactDigits is how many digits any double keeps.
const exactDigits = 15

var (
	trueJSON, falseJSON                  = []byte("true"), []byte("false")
	nanJSON, infinityJSON, minusInfinity = []byte("NaN"), []byte("Infinity"), []byte("-Infinity")
)

// classify returns a cell's kind and, unless that is text, its JSON. With a
// decimal mark, numbers may have separators between their thousands.
func classify(text []byte, decimal byte) (kind, []byte) {
	switch string(text) {
	case "true", "True", "TRUE":
		return booleanKind, trueJSON
	case "false", "False", "FALSE":
		return booleanKind, falseJSON
	case "NaN", "nan":
		return specialKind, nanJSON
	case "Infinity", "inf", "Inf":
		return specialKind, infinityJSON
	case "-Infinity", "-inf", "-Inf":
		return specialKind, minusInfinity
	}
	if decimal != 0 {
		text = withoutSeparators(text, decimal)
	}
	return numberKind(text), text
}

func digits(text []byte) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}

// numberKind takes JSON's numbers, which have no plus sign or leading zero, but
// not those that a long or a double would change, nor codes like 12E3.
func numberKind(text []byte) kind {
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	whole := digits(unsigned)
	if whole == 0 || whole > 1 && unsigned[0] == '0' {
		return textKind
	}
	rest, fraction := unsigned[whole:], 0
	if len(rest) == 0 {
		return integerKindOf(text, whole)
	}
	if rest[0] == '.' {
		if fraction = digits(rest[1:]); fraction == 0 {
			return textKind
		}
		rest = rest[1+fraction:]
	}
	if len(rest) == 0 && whole+fraction <= exactDigits {
		return fractionKind
	}
	if len(rest) > 0 {
		if len(rest) < 2 || rest[0] != 'e' && rest[0] != 'E' {
			return textKind
		}
		exponent := rest[1:]
		if exponent[0] == '+' || exponent[0] == '-' {
			exponent = exponent[1:]
		} else if fraction == 0 {
			return textKind
		}
		if len(exponent) == 0 || digits(exponent) != len(exponent) {
			return textKind
		}
	}
	if !survivesDouble(text, unsigned[:len(unsigned)-len(rest)]) {
		return textKind
	}
	return fractionKind
}

func integerKindOf(text []byte, length int) kind {
	if string(text) == "-0" {
		return textKind
	}
	if length <= exactDigits {
		return integerKind
	}
	if _, err := strconv.ParseInt(string(text), 10, 64); err != nil {
		return textKind
	}
	return wideKind
}

// survivesDouble says that the nearest double gives the same digits back: at its
// shortest, or printed to as many digits, as %.17g and NumPy's %.18e do.
func survivesDouble(text, mantissa []byte) bool {
	const printedDigitsMax = 19
	f, err := strconv.ParseFloat(string(text), 64)
	want := significant(mantissa)
	if err != nil || len(want) > printedDigitsMax {
		return false
	}
	for _, precision := range []int{-1, len(want) - 1} {
		got, _, _ := bytes.Cut(strconv.AppendFloat(nil, f, 'e', precision, 64), []byte("e"))
		if bytes.Equal(significant(got), want) {
			return true
		}
	}
	return false
}

func significant(mantissa []byte) []byte {
	return bytes.Trim(bytes.ReplaceAll(mantissa, []byte("."), nil), "-0")
}

var thousandsSeparators = []string{",", ".", " ", "\u00a0", "\u202f", "'", "’"}

// withoutSeparators rewrites a number like 1.234,5 as 1234.5. It returns nil for
// text that is none under this decimal mark, and leaves the rest to numberKind.
func withoutSeparators(text []byte, decimal byte) []byte {
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	lead := digits(unsigned)
	rest := unsigned[lead:]
	if lead == 0 || len(rest) == 0 {
		return text
	}
	plain := append(make([]byte, 0, len(text)), text[:len(text)-len(rest)]...)
	for _, separator := range thousandsSeparators {
		if separator[0] == decimal || lead > 3 || unsigned[0] == '0' || !bytes.HasPrefix(rest, []byte(separator)) {
			continue
		}
		for bytes.HasPrefix(rest, []byte(separator)) && digits(rest[len(separator):]) == 3 {
			plain, rest = append(plain, rest[len(separator):][:3]...), rest[len(separator)+3:]
		}
		break
	}
	switch {
	case len(rest) == 0:
		return plain
	case rest[0] == decimal:
		return append(append(plain, '.'), rest[1:]...)
	case rest[0] == 'e' || rest[0] == 'E':
		return append(plain, rest...)
	}
	return nil
}
