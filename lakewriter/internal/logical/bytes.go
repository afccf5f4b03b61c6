package logical

import "encoding/base64"

// AppendBase64 appends bytes as the JSON string that a binary column reads back.
func AppendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}
