package jsonscan

// Number is a scanned number: ±Mantissa × 10^Exponent, unless it is Long.
type Number struct {
	Mantissa uint64
	Exponent int
	Negative bool
	// Integer says that it was written without a fraction or an exponent.
	Integer bool
	// Long says that it has too many digits for Mantissa; use its text.
	Long bool
}

const (
	mantissaDigits = 19
	// exponentMax saturates exponents. It is above the length of any record, so
	// no run of zeros can make up for it.
	exponentMax = 1 << 30
)

// Scan reads the number at i and returns its end, or Failed.
func (n *Number) Scan(b []byte, i int) int {
	negative := uint(i) < uint(len(b)) && b[i] == '-'
	if negative {
		i++
	}
	start := i
	var mantissa uint64
	for ; uint(i) < uint(len(b)) && b[i]-'0' <= 9; i++ {
		mantissa = mantissa*10 + uint64(b[i]-'0')
	}
	digits := i - start
	if digits == 0 || digits > 1 && b[start] == '0' {
		return Failed
	}
	integer, exponent := true, 0
	if uint(i) < uint(len(b)) && b[i] == '.' {
		i++
		start = i
		for ; uint(i) < uint(len(b)) && b[i]-'0' <= 9; i++ {
			mantissa = mantissa*10 + uint64(b[i]-'0')
		}
		if i == start {
			return Failed
		}
		integer, exponent = false, start-i
		digits += i - start
	}
	if uint(i) < uint(len(b)) && b[i]|0x20 == 'e' {
		var written int
		if written, i = scanExponent(b, i+1); i == Failed {
			return Failed
		}
		integer, exponent = false, exponent+written
	}
	n.Mantissa, n.Exponent = mantissa, exponent
	n.Negative, n.Integer, n.Long = negative, integer, digits > mantissaDigits
	return i
}

func scanExponent(b []byte, i int) (exponent, end int) {
	sign := 1
	if i < len(b) && (b[i] == '+' || b[i] == '-') {
		if b[i] == '-' {
			sign = -1
		}
		i++
	}
	start := i
	for ; i < len(b) && b[i]-'0' <= 9; i++ {
		exponent = min(exponent*10+int(b[i]-'0'), exponentMax)
	}
	if i == start {
		return 0, Failed
	}
	return sign * exponent, i
}
