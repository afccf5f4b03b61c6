package sender

import (
	"fmt"
	"regexp"
	"strconv"
)

// Point is how far a run has come.
type Point struct {
	// Stored counts the records from the start of the input that are acknowledged.
	Stored int64
	// Unsure counts the records after those that went out in a request that got no
	// verdict. Only the same request, under the same key, can settle them.
	Unsure int64

	key string
	// checksum is that of the request's body.
	checksum uint32
}

// String returns what ParsePoint takes.
func (p Point) String() string {
	if p.Unsure == 0 {
		return strconv.FormatInt(p.Stored, 10)
	}
	return fmt.Sprintf("%d+%d.%s.%08x", p.Stored, p.Unsure, p.key, p.checksum)
}

var pointForm = regexp.MustCompile(`^(\d{1,18})(?:\+([1-9]\d{0,5})\.([A-Z2-7]{26})\.([0-9a-f]{8}))?$`)

// ParsePoint takes a count of records, or what an earlier run printed.
func ParsePoint(text string) (p Point, _ error) {
	match := pointForm.FindStringSubmatch(text)
	if match == nil {
		return p, fmt.Errorf("%q is neither a count of records nor what an earlier run printed; copy that whole", text)
	}
	// The pattern leaves no room for a failure, except where a part is absent and so 0.
	p.Stored, _ = strconv.ParseInt(match[1], 10, 64)
	p.Unsure, _ = strconv.ParseInt(match[2], 10, 64)
	checksum, _ := strconv.ParseUint(match[4], 16, 32)
	p.key, p.checksum = match[3], uint32(checksum)
	return p, nil
}
