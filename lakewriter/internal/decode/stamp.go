package decode

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"lakeward/internal/entry"
)

// StampHeader is added to a row's headers if a repair will need its reading.
const StampHeader = "lakeward.reading"

// Stamp is a reading as a row keeps it, such as "protobuf; epoch_unit=us; schema=<digest>".
type Stamp struct {
	Format      entry.Format
	EpochMicros bool
	// SchemaDigest is the SHA-256 of the schema in hex, if the format has one.
	SchemaDigest string
}

var stampForm = regexp.MustCompile(`^([a-z]+)(; epoch_unit=us)?(?:; schema=([0-9a-f]{64}))?$`)

// ParseStamp reads the value of a StampHeader.
func ParseStamp(text []byte) (s Stamp, ok bool) {
	match := stampForm.FindSubmatch(text)
	for ; match != nil && s.Format <= entry.Avro; s.Format++ {
		if s.Format.String() == string(match[1]) && s.Format.HasSchema() == (match[3] != nil) {
			return Stamp{s.Format, match[2] != nil, string(match[3])}, true
		}
	}
	return Stamp{}, false
}

// SchemaDigest names a stream's schema.
func SchemaDigest(schema string) string {
	sum := sha256.Sum256([]byte(schema))
	return hex.EncodeToString(sum[:])
}

// stamper remembers the last stamp, since a digest costs more than a small record.
type stamper struct {
	reading entry.Reading
	digest  string
	text    []byte
}

func (s *stamper) stamp(r entry.Reading) []byte {
	if s.text != nil && s.reading == r {
		return s.text
	}
	*s = stamper{reading: r, text: []byte(r.Format.String())}
	if r.EpochMicros {
		s.text = append(s.text, "; epoch_unit=us"...)
	}
	if r.Format.HasSchema() {
		s.digest = SchemaDigest(r.Schema)
		s.text = append(append(s.text, "; schema="...), s.digest...)
	}
	return s.text
}

// hasStamp says that a producer has sent the header itself. Ours must then follow it, so as to be the last.
func hasStamp(r *entry.Record) bool {
	for key := range r.Headers() {
		if string(key) == StampHeader {
			return true
		}
	}
	return false
}

// stampRescued follows the meta of a row that has rescued values. They are JSON whatever the format was.
func (d *Decoder) stampRescued(r *entry.Record) {
	if d.rowMeta.leaves != nil && (d.reading.EpochMicros || hasStamp(r)) {
		d.rowMeta.addStamp(r, d.stamper.stamp(d.reading.Reading))
	}
}

// stampRejected follows the meta of a rejected row.
func (d *Decoder) stampRejected(r *entry.Record, how entry.Reading) {
	if how == (entry.Reading{}) && !hasStamp(r) {
		return
	}
	stamp := d.stamper.stamp(how)
	d.rejectedMeta.addStamp(r, stamp)
	if d.weightBytes += len(stamp); how.Format.HasSchema() {
		if d.RejectedSchemas == nil {
			d.RejectedSchemas = map[string]string{}
		}
		d.RejectedSchemas[d.stamper.digest] = how.Schema
	}
}

// addStamp adds one more header to the row that add has begun.
func (m *meta) addStamp(r *entry.Record, stamp []byte) {
	rep := m.headers.Rep
	if r.HeaderCount == 0 {
		m.padHeaders(m.buffer.Rows)
		rep = 0
	}
	m.leaves[metaHeaderKey].AddBytes([]byte(StampHeader), rep)
	m.leaves[metaHeaderValue].AddBytes(stamp, rep)
}
