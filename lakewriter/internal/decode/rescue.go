package decode

import (
	"strconv"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
)

// member is a key of the current record that has no column.
type member struct {
	parent *delta.Type
	visit  uint64
	at     int
}

// unknown takes the value at i, whose key has no column in the struct n.
func (d *Decoder) unknown(n *node, visit uint64, i, depth int) int {
	end := d.scan.Skip(i, depth)
	if end == failed {
		return failed
	}
	if d.observing && len(d.unknowns) < maxUnknownsObserved {
		d.unknowns = append(d.unknowns, member{n.column.Type, visit, d.path[depth-1]})
	}
	b := d.scan.Data
	empty := (b[i] == '[' || b[i] == '{') && jsonscan.Space(b, i+1) == end-1
	// A null reads back as null once the column exists; an empty container is
	// not worth a rejection.
	if b[i] == 'n' || empty && d.rescuedLeaf == nil {
		return end
	}
	return d.rescue(i, end, depth, "has no column")
}

// misfit takes the value from i to end, which its column cannot hold.
func (d *Decoder) misfit(n *node, i, end int, rep uint8, depth int) int {
	if !d.null(n, rep, "has an unfit value") {
		return failed
	}
	if d.rescuedLeaf == nil {
		return d.rescue(i, end, depth, "does not fit its column's type, "+n.column.Type.String()+",")
	}
	return d.rescue(i, end, depth, "")
}

// rescue keeps the value from i to end under the current path. Where the table
// cannot keep it, the record is rejected, and why describes the value.
func (d *Decoder) rescue(i, end, depth int, why string) int {
	if end == failed {
		return failed
	}
	if d.rescuedLeaf == nil {
		d.reject("the value of %.200s at byte %d %s and the table has no _rescued column", d.appendPointer(nil, depth), i, why)
		return failed
	}
	d.rescued = d.appendPointer(d.openRescued(), depth)
	d.rescued = jsonscan.AppendCompact(append(d.rescued, '"', ':'), d.scan.Data[i:end], true)
	if len(d.rescued) > len(d.scan.Data)+maxRescuedGrowthBytes {
		d.reject("the paths of the record's rescued values take more than %d MiB", maxRescuedGrowthBytes>>20)
		return failed
	}
	return end
}

// openRescued returns the row's _rescued text, ready for one more key.
func (d *Decoder) openRescued() []byte {
	if len(d.rescued) == 0 {
		return append(d.rescued, '{', '"')
	}
	return append(d.rescued, ',', '"')
}

// appendPointer appends the current path as a JSON Pointer, escaped for a JSON string.
func (d *Decoder) appendPointer(dst []byte, depth int) []byte {
	for _, step := range d.path[:depth] {
		if step < 0 {
			dst = strconv.AppendInt(append(dst, '/'), int64(^step), 10)
			continue
		}
		end, _ := d.scan.String(step)
		dst = jsonscan.AppendPointerStep(dst, d.scan.Data[step+1:end-1])
	}
	return dst
}
