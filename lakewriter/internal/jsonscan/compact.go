package jsonscan

// AppendCompact appends a scanned value without its white space. If strict, it
// quotes NaN and the infinities, so that any JSON parser takes the result.
func AppendCompact(dst, value []byte, strict bool) []byte {
	s := Scanner{Data: value}
	copied := 0
	for i := 0; i < len(value); {
		switch c := value[i]; {
		case c == '"':
			i, _ = s.String(i)
		case c <= ' ':
			dst = append(dst, value[copied:i]...)
			i = Space(value, i)
			copied = i
		case strict && (c == 'N' || c == 'I' || c == '-' && value[i+1] == 'I'):
			end := s.Word(i)
			dst = append(append(dst, value[copied:i]...), '"')
			dst = append(append(dst, value[i:end]...), '"')
			i, copied = end, end
		default:
			i++
		}
	}
	return append(dst, value[copied:]...)
}
