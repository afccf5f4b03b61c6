package entry

// NewRecord returns a record as a Reader would. It keeps key and value.
func NewRecord(timestampMillis int64, key, value []byte, headers ...RecordHeader) Record {
	r := Record{TimestampMillis: timestampMillis, Key: key, Value: value, HeaderCount: len(headers)}
	for _, h := range headers {
		r.headers = appendNullable(append(appendLength(r.headers, append([]byte{}, h.Key...)), h.Key...), h.Value)
	}
	return r
}
