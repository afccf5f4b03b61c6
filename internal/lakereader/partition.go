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
func partitionPrinters(schema *delta.Type, values map[string]*string) (map[string]printer, error) {
	printers := map[string]printer{}
	for _, f := range schema.Fields {
		text, ok := values[f.Name]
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
	switch {
	case t.Kind == delta.String:
		return appendString(nil, []byte(text))
	case t.Kind == delta.Boolean:
		if b, err := strconv.ParseBool(text); err == nil {
			return strconv.AppendBool(nil, b)
		}
	case t.Kind == delta.Byte || t.Kind == delta.Short || t.Kind == delta.Integer || t.Kind == delta.Long:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.AppendInt(nil, n, 10)
		}
	case t.Kind == delta.Float || t.Kind == delta.Double:
		if f, err := strconv.ParseFloat(text, floatBits(t)); err == nil {
			return appendFloat(nil, f, floatBits(t))
		}
	case t.Kind == delta.Decimal:
		if r, ok := new(big.Rat).SetString(text); ok {
			if digits, exact := r.FloatPrec(); exact && digits <= t.Scale {
				return []byte(r.FloatString(t.Scale))
			}
		}
	case t.Kind == delta.Date:
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return appendTime(nil, day, time.DateOnly)
		}
	case t.Kind == delta.Timestamp:
		// Without a zone, the text is in its writer's, which the table does not record.
		if instant, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return appendTime(nil, instant, instantLayout)
		}
	case t.Name == localTimestamp:
		if local, err := time.Parse(localLayout, strings.Replace(text, " ", "T", 1)); err == nil {
			return appendTime(nil, local, localLayout)
		}
	}
	return nil
}
