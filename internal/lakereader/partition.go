package lakereader

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/delta"
)

// partitionPrinters gives the values that the log, not the file, holds for a file's rows.
func partitionPrinters(schema *delta.Type, layout delta.Layout, values map[string]*string) (map[string]printer, error) {
	printers := map[string]printer{}
	for _, f := range schema.Fields {
		text, ok := values[layout.PhysicalName(f)]
		switch {
		case !ok:
		// The protocol reads an empty partition value as null, for every type.
		case text == nil || *text == "":
			printers[f.Name] = null
		default:
			value := partitionJSON(f.Type, *text)
			if value == nil {
				return nil, fmt.Errorf("partition column %q: reading %q as %s is not supported; %s", f.Name, *text, f.Type, otherReader)
			}
			printers[f.Name] = constant(value)
		}
	}
	return printers, nil
}

// partitionJSON returns nil for text that it cannot read with certainty.
func partitionJSON(t *delta.Type, text string) []byte {
	switch t.Kind {
	case delta.String:
		return AppendString(nil, []byte(text))
	case delta.Binary:
		return appendBase64(nil, []byte(text))
	case delta.Boolean:
		if b, err := strconv.ParseBool(text); err == nil {
			return strconv.AppendBool(nil, b)
		}
	case delta.Byte, delta.Short, delta.Integer, delta.Long:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.AppendInt(nil, n, 10)
		}
	case delta.Float, delta.Double:
		if f, err := strconv.ParseFloat(text, floatBits(t)); err == nil {
			return appendFloat(nil, f, floatBits(t))
		}
	case delta.Decimal:
		if r, ok := new(big.Rat).SetString(text); ok {
			if digits, exact := r.FloatPrec(); exact && digits <= t.Scale {
				return []byte(r.FloatString(t.Scale))
			}
		}
	case delta.Date:
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return appendTime(nil, day, time.DateOnly)
		}
	case delta.Timestamp:
		if instant, ok := parseTime(text); ok {
			return appendTime(nil, instant, instantLayout)
		}
	case delta.TimestampNTZ:
		if local, ok := parseTime(text); ok {
			return appendTime(nil, local, localLayout)
		}
	}
	return nil
}

// parseTime reads a time as the log has it. The table does not record the zone of
// one that names none, so that is UTC, as delta-rs takes it. A date alone is what a
// column had before it was widened.
func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339Nano, localLayout, time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
