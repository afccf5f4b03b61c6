package decode

import "lakeward/internal/entry"

// variant reads any value but null into a variant column.
func (d *Decoder) variant(n *node, i int, rep uint8, depth int) int {
	end := d.scan.Skip(i, depth)
	if end == failed {
		return failed
	}
	text := d.scan.Data[i:end]
	// Protobuf knows which of its strings are text, and has written those as the JSON that they hold.
	if text[0] == '"' && d.reading.EpochMicros && d.reading.Format != entry.Protobuf {
		text = d.variantInText(text)
	}
	if n.dropsBelow() {
		text = d.appendKept(nil, text, n.scope.Rule, false)
	}
	var fits bool
	if n.leaf.Data, fits = n.variants.Append(n.leaf.Data, text); !fits {
		return d.misfit(n, i, end, rep, depth)
	}
	n.leaf.EndBytes(rep)
	return end
}
