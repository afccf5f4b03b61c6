package protobuf

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/lakewriter/internal/typed"
)

// stackKept bounds the entries that a writer's stacks keep between records.
const stackKept = 1 << 14

// writer turns a record that check has passed into JSON text.
//
// A message's value is the merge of all its occurrences. So each message is scanned
// onto a stack and sorted by field, and the methods take runs of that stack. A run
// stays valid when the stack grows, because nothing below the top is changed.
type writer struct {
	data, out []byte
	// limit is the length of out at which the writer gives up.
	limit int
	full  bool
	// lossy says that the value just written is not all that its bytes hold.
	// The message around it then keeps those bytes too.
	lossy   bool
	stack   []occurrence
	choices []choice
	entries []mapKey
}

// choice is the member of a oneof that came last, and since when no other did.
type choice struct{ rank, since int32 }

func (w *writer) begin(dst, data []byte) {
	if cap(w.stack) > stackKept {
		w.stack, w.entries = nil, nil
	}
	w.data, w.out, w.limit, w.full, w.lossy = data, dst, len(dst)+typed.JSONBytesMax, false, false
}

// finish returns the text, and keeps nothing of the caller's.
func (w *writer) finish() (text []byte, ok bool) {
	text, ok = w.out, !w.over()
	w.data, w.out = nil, nil
	return text, ok
}

func (w *writer) over() bool { return w.full || len(w.out) > w.limit }

func (w *writer) record(m *message, to *outlet, dst, payload []byte) ([]byte, error) {
	if len(payload) > math.MaxInt32 {
		return dst, fmt.Errorf("the record is larger than Protobuf's limit of %d bytes", math.MaxInt32)
	}
	if err := check(m, payload, 0, 1); err != nil {
		return dst, err
	}
	w.begin(dst, payload)
	w.object(m, to, w.scan(m, []occurrence{{to: int32(len(payload))}}))
	w.stack = w.stack[:0]
	text, ok := w.finish()
	if !ok {
		return dst, fmt.Errorf("the record has more than %d values, or takes more than %d MiB as JSON; send smaller records",
			typed.SlotsMax, typed.JSONBytesMax>>20)
	}
	return text, nil
}

// scan pushes the fields of a message's parts, by rank and then as they came,
// without the members of a oneof that another replaced. The caller pops them.
func (w *writer) scan(m *message, parts []occurrence) []occurrence {
	base := len(w.stack)
	w.choices = append(w.choices[:0], make([]choice, m.oneofs)...)
	for _, part := range parts {
		for i := part.from; i < part.to && !w.full; {
			o, number, _ := read(w.data[:part.to], int(i)) // checked
			o.rank = int32(len(m.fields)) + int32(number)
			if f := m.byNumber[number]; f != nil && f.accepts(o.wire) && !w.refused(f, o) {
				if o.rank = int32(f.index); f.oneof >= 0 && w.choices[f.oneof].rank != o.rank {
					w.choices[f.oneof] = choice{o.rank, o.start}
				}
			}
			w.stack, i = append(w.stack, o), o.end
			w.full = len(w.stack) > typed.SlotsMax
		}
	}
	if m.oneofs > 0 {
		w.stack = w.stack[:base+len(slices.DeleteFunc(w.stack[base:], func(o occurrence) bool {
			if int(o.rank) >= len(m.fields) || m.fields[o.rank].oneof < 0 {
				return false
			}
			return o.start < w.choices[m.fields[o.rank].oneof].since
		}))]
	}
	slices.SortFunc(w.stack[base:], func(a, b occurrence) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.start, b.start))
	})
	return w.stack[base:]
}

// refused says whether an occurrence is a single number that its closed enum lacks.
func (w *writer) refused(f *field, o occurrence) bool {
	return f.enum != nil && o.wire == protowire.VarintType && f.enum.refuses(w.bits(o))
}

func (w *writer) bits(o occurrence) uint64 {
	bits, _ := readBits(o.wire, w.data[o.from:o.to])
	return bits
}

// cut splits off the leading occurrences that have a rank.
func cut(sorted []occurrence, rank int) (run, rest []occurrence) {
	n := 0
	for n < len(sorted) && int(sorted[n].rank) == rank {
		n++
	}
	return sorted[:n], sorted[n:]
}

// object writes a scanned message with a key for each field that has a value.
func (w *writer) object(m *message, to *outlet, rest []occurrence) {
	outer := w.lossy
	w.out = append(w.out, '{')
	var run []occurrence
	for _, f := range m.fields {
		if run, rest = cut(rest, f.index); len(run) == 0 && !f.implied || w.over() {
			continue
		}
		w.out = append(append(append(w.out, '"'), f.key...), '"', ':')
		w.lossy = false
		w.field(f, to.of(f), run)
		if w.out = append(w.out, ','); w.lossy {
			w.unknown(f.number, run)
		}
	}
	for len(rest) > 0 && !w.over() {
		run, rest = cut(rest, int(rest[0].rank))
		w.unknown(protowire.Number(int(run[0].rank)-len(m.fields)), run)
	}
	w.close('}')
	w.lossy = outer
}

// close ends a container whose members are each followed by a comma.
func (w *writer) close(closer byte) {
	if last := len(w.out) - 1; w.out[last] == ',' {
		w.out = w.out[:last]
	}
	w.out = append(w.out, closer)
}

// unknown writes occurrences, tags included, in base64 under a key that no field can have.
func (w *writer) unknown(number protowire.Number, run []occurrence) {
	w.out = append(strconv.AppendInt(append(w.out, '"', '#'), int64(number), 10), `":"`...)
	start := len(w.out)
	for _, o := range run {
		w.out = append(w.out, w.data[o.start:o.end]...)
	}
	// The bytes are joined in place, and their text is then moved over them.
	end := len(w.out)
	w.out = base64.StdEncoding.AppendEncode(w.out, w.out[start:end])
	w.out = append(append(w.out[:start], w.out[end:]...), '"', ',')
}

func (w *writer) field(f *field, to *outlet, run []occurrence) {
	switch {
	case f.isMap:
		w.mapping(f.message, to, run)
	case f.list:
		w.out = append(w.out, '[')
		for i := 0; i < len(run) && !w.over(); i++ {
			if run[i].wire != f.wire {
				w.packed(f, to, w.data[run[i].from:run[i].to])
				continue
			}
			w.value(f, to, run[i:i+1])
			w.out = append(w.out, ',')
		}
		w.close(']')
	default:
		w.value(f, to, run)
	}
}

func (w *writer) packed(f *field, to *outlet, values []byte) {
	for len(values) > 0 && !w.over() {
		bits, size := readBits(f.wire, values)
		if values = values[size:]; f.enum.refuses(bits) {
			w.lossy = true
			continue
		}
		w.out = append(to.appendScalar(w.out, f, bits, nil), ',')
	}
}

// value writes one value: the merge of a message's occurrences, a scalar's last, or the default.
func (w *writer) value(f *field, to *outlet, run []occurrence) {
	if f.message == nil {
		bits, text := w.scalar(f, run)
		w.out = to.appendScalar(w.out, f, bits, text)
		return
	}
	base := len(w.stack)
	if fields := w.scan(f.message, run); f.message.form == plain {
		w.object(f.message, to, fields)
	} else {
		w.wellKnown(f.message, to, fields)
	}
	w.stack = w.stack[:base]
}

func (w *writer) scalar(f *field, run []occurrence) (bits uint64, text []byte) {
	if len(run) == 0 {
		return f.defaultBits, f.defaultText
	}
	last := run[len(run)-1]
	if last.wire == protowire.BytesType {
		return 0, w.data[last.from:last.to]
	}
	return w.bits(last), nil
}
