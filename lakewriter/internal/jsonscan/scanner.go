package jsonscan

import "fmt"

// DepthMax is how deep objects and arrays may nest; the outermost is at 1.
const DepthMax = 64

// Failed is the position that a scanning method returns after a fault.
const Failed = -1

// Scanner reads one JSON text. Its methods take the position of a token's first
// byte and return the position after the token, or Failed.
type Scanner struct {
	Data []byte

	problem string
	at      int
}

// Fail records a fault at position i.
func (s *Scanner) Fail(i int, problem string) int {
	s.problem, s.at = problem, i
	return Failed
}

// Expected records that something else stands at position i, or nothing.
func (s *Scanner) Expected(i int, what string) int {
	if i >= len(s.Data) {
		return s.Fail(len(s.Data), "the JSON ends early, before "+what)
	}
	return s.Fail(i, "invalid JSON: expected "+what)
}

// Fault describes the last fault. Positions count from 0.
func (s *Scanner) Fault() string {
	return fmt.Sprintf("%s at byte %d", s.problem, s.at)
}

// Problem is Fault without the position.
func (s *Scanner) Problem() string { return s.problem }

// Space skips white space.
func Space(b []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r'
	for uint(i) < uint(len(b)) && b[i] <= ' ' && uint64(spaces)>>b[i]&1 != 0 {
		i++
	}
	return i
}

// Open enters the object or array at i, which is at the given depth. It returns
// the position of the first member, or, if there is none, the end and false.
func (s *Scanner) Open(i, depth int) (next int, more bool) {
	if depth > DepthMax {
		return s.Fail(i, fmt.Sprintf("nested deeper than %d levels", DepthMax)), false
	}
	closer := s.Data[i] + 2 // in ASCII, '}' and ']' are two after their openers
	i = Space(s.Data, i+1)
	if i < len(s.Data) && s.Data[i] == closer {
		return i + 1, false
	}
	return i, true
}

// Next moves from the end of a member to the next one, or, at closer, returns
// the container's end and false. It passes Failed on.
func (s *Scanner) Next(i int, closer byte) (next int, more bool) {
	if i == Failed {
		return Failed, false
	}
	i = Space(s.Data, i)
	if i < len(s.Data) {
		switch s.Data[i] {
		case ',':
			return Space(s.Data, i+1), true
		case closer:
			return i + 1, false
		}
	}
	return s.Expected(i, "',' or '"+string(rune(closer))+"'"), false
}

// Key reads a key and its colon. It returns the key between its quotes, still
// escaped, and the position of the value.
func (s *Scanner) Key(i int) (key []byte, escaped bool, next int) {
	if i >= len(s.Data) || s.Data[i] != '"' {
		return nil, false, s.Expected(i, "a key in double quotes")
	}
	end, escaped := s.String(i)
	if end == Failed {
		return nil, false, Failed
	}
	colon := Space(s.Data, end)
	if colon >= len(s.Data) || s.Data[colon] != ':' {
		return nil, false, s.Expected(colon, "':'")
	}
	return s.Data[i+1 : end-1], escaped, Space(s.Data, colon+1)
}

var words = [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"}

// Word reads null, true, false, NaN, Infinity or -Infinity. Its first byte
// tells which.
func (s *Scanner) Word(i int) int {
	rest := s.Data[min(i, len(s.Data)):]
	for _, word := range &words {
		if len(rest) >= len(word) && rest[0] == word[0] && string(rest[:len(word)]) == word {
			return i + len(word)
		}
	}
	return s.Expected(i, "a value")
}

// Skip reads any value inside a container at the given depth.
func (s *Scanner) Skip(i, depth int) int {
	if i >= len(s.Data) {
		return s.Expected(i, "a value")
	}
	var more bool
	switch s.Data[i] {
	case '"':
		i, _ = s.String(i)
	case '{':
		for i, more = s.Open(i, depth+1); more; i, more = s.Next(i, '}') {
			if _, _, i = s.Key(i); i != Failed {
				i = s.Skip(i, depth+1)
			}
		}
	case '[':
		for i, more = s.Open(i, depth+1); more; i, more = s.Next(i, ']') {
			i = s.Skip(i, depth+1)
		}
	default:
		var n Number
		if end := n.Scan(s.Data, i); end != Failed {
			return end
		}
		return s.Word(i)
	}
	return i
}
