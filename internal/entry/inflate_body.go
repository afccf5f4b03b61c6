package entry

// Inflate inflates data that is no batch, with a batch's errors. The result is
// valid until the reader's next use.
func (r *Reader) Inflate(codec Codec, data []byte, inflatedBytesMax int) ([]byte, error) {
	return r.inflater.inflate(codec, data, inflatedBytesMax)
}
