package protobuf

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"lakeward/lakewriter/internal/typed"
)

// oracle compares our JSON text with what google.golang.org/protobuf has read.
type oracle struct {
	*dice
	problem string
	// excused says that the record has a number which its closed enum lacks. The Go
	// library alone keeps that in the field; TestRules has the cases.
	excused bool
}

func (o *oracle) expect(same bool, where protoreflect.Descriptor, got, want any) {
	if !same && o.problem == "" {
		o.problem = fmt.Sprintf("%s: got %v, want %v", where.FullName(), got, want)
	}
}

func (o *oracle) object(got any, m protoreflect.Message) {
	object, ok := got.(map[string]any)
	o.expect(ok, m.Descriptor(), got, "an object")
	unknown := map[string]string{}
	for _, raw := range splitFields(m.GetUnknown()) {
		number, _, _ := protowire.ConsumeTag(raw)
		unknown[fmt.Sprint("#", number)] += string(raw)
	}
	for _, f := range o.fieldsOf(m.Descriptor()) {
		value, has := object[string(f.Name())]
		delete(object, string(f.Name()))
		wanted := m.Has(f) || !f.HasPresence() || f.HasDefault()
		if o.expect(has == wanted, f, has, wanted); has && wanted {
			o.field(value, f, m.Get(f))
		}
		key, inner := fmt.Sprint("#", f.Number()), f
		if f.IsMap() {
			inner = f.MapValue()
		}
		if kept, ok := object[key].(string); ok {
			o.excused = o.excused || inner.Enum() != nil && inner.Enum().IsClosed()
			// The bytes of a field that says more than its value may be kept as well.
			if f.IsMap() || f.Message() != nil && f.Message().ParentFile().Package() == "google.protobuf" && kept != "" {
				delete(object, key)
				delete(unknown, key)
			}
		}
	}
	for key, raw := range unknown {
		o.expect(object[key] == base64.StdEncoding.EncodeToString([]byte(raw)), m.Descriptor(), object[key], []byte(raw))
		delete(object, key)
	}
	o.expect(len(object) == 0, m.Descriptor(), object, "no more keys")
}

func (o *oracle) field(got any, f protoreflect.FieldDescriptor, want protoreflect.Value) {
	switch {
	case f.IsMap():
		object, ok := got.(map[string]any)
		entries := map[string]protoreflect.Value{}
		want.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			entries[string([]rune(key.String()))] = value
			return true
		})
		if o.expect(ok && len(object) == len(entries), f, got, entries); len(entries) == want.Map().Len() {
			for key, value := range entries {
				o.value(object[key], f.MapValue(), value)
			}
		}
	case f.IsList():
		list, ok := got.([]any)
		o.expect(ok && len(list) == want.List().Len(), f, got, want.List().Len())
		for i := range min(len(list), want.List().Len()) {
			o.value(list[i], f, want.List().Get(i))
		}
	default:
		o.value(got, f, want)
	}
}

func (o *oracle) value(got any, f protoreflect.FieldDescriptor, want protoreflect.Value) {
	switch v := want.Interface().(type) {
	case protoreflect.Message:
		o.message(got, v)
	case string:
		// encoding/json reads half a surrogate pair as Go reads a bad byte.
		o.expect(got == string([]rune(v)), f, got, v)
	case []byte:
		o.expect(got == base64.StdEncoding.EncodeToString(v), f, got, v)
	case bool:
		o.expect(got == v, f, got, v)
	case float32, float64:
		number, err := strconv.ParseFloat(fmt.Sprint(got), 64)
		o.expect(err == nil && sameFloat(number, want.Float()), f, got, v)
	case protoreflect.EnumNumber:
		if named := f.Enum().Values().ByNumber(v); named != nil {
			o.expect(got == string(named.Name()), f, got, named.Name())
		} else {
			o.expect(got == json.Number(fmt.Sprint(v)), f, got, v)
		}
	default:
		o.expect(got == json.Number(fmt.Sprint(v)), f, got, v)
	}
}

func (o *oracle) message(got any, m protoreflect.Message) {
	d := m.Descriptor()
	switch name, fields := string(d.Name()), d.Fields(); {
	case name == "Timestamp" || name == "Duration":
		seconds, nanos := m.Get(fields.Get(0)).Int(), int32(m.Get(fields.Get(1)).Int())
		if at := (&timestamppb.Timestamp{Seconds: seconds, Nanos: nanos}); name == "Timestamp" && at.IsValid() {
			o.expect(got == at.AsTime().Format(time.RFC3339Nano), d, got, at)
		} else if name == "Duration" && (&durationpb.Duration{Seconds: seconds, Nanos: nanos}).IsValid() {
			want := new(big.Rat).Add(big.NewRat(seconds, 1), big.NewRat(int64(nanos), 1e9))
			number, ok := new(big.Rat).SetString(fmt.Sprint(got))
			o.expect(ok && number.Cmp(want) == 0, d, got, want)
		} else {
			o.object(got, m)
		}
	case name == "Value":
		if f := m.WhichOneof(d.Oneofs().Get(0)); f != nil && f.Enum() == nil {
			o.value(got, f, m.Get(f))
		} else {
			o.expect(got == nil, d, got, nil)
		}
	case name == "Struct" || strings.HasSuffix(name, "Value"):
		o.field(got, fields.Get(0), m.Get(fields.Get(0)))
	default:
		o.object(got, m)
	}
}

// unmarshal is the library's verdict. It has none on some map entries whose key is
// repeated with a wrong wire type, where it panics.
func (d *dice) unmarshal(payload []byte, m proto.Message) (judged bool, err error) {
	defer func() { judged = recover() == nil }()
	return true, proto.UnmarshalOptions{AllowPartial: true, Resolver: d.extensions}.Unmarshal(payload, m)
}

func (d *dice) compare(t *testing.T, m *message, b typed.Binding, payload []byte) {
	t.Helper()
	text, err := b.AppendJSON(nil, payload)
	want := dynamicpb.NewMessage(m.descriptor)
	judged, wantErr := d.unmarshal(payload, want)
	if !judged || err != nil && strings.Contains(err.Error(), "nested deeper") {
		return
	}
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("we say %v, the library says %v: %x", err, wantErr, payload)
	}
	if err != nil {
		return
	}
	var got any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&got); err != nil {
		t.Fatalf("%x: %v in %s", payload, err, text)
	}
	o := oracle{dice: d}
	if o.object(got, want); o.problem != "" && !o.excused {
		t.Fatalf("%s\n%x\n%s", o.problem, payload, text)
	}
}

// differ tries one random schema, with records of its own and one that it is given.
func differ(t *testing.T, seed uint64, given []byte) {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, 0))}
	text := d.schema()
	defer func() {
		if t.Failed() {
			t.Logf("seed %d:\n%s", seed, text)
		}
	}()
	m := firstMessage(t, text)
	var files protoregistry.Files
	if err := files.RegisterFile(m.descriptor.ParentFile()); err != nil {
		t.Fatal(err)
	}
	d.extensions = dynamicpb.NewTypes(&files)
	b := m.Bind(nil)
	own, wider := newRig(t, m, b.Type(), nil), newRig(t, m, d.otherTable(b.Type(), true), nil)
	other := newRig(t, m, d.otherTable(b.Type(), false), nil)
	dropping := newRig(t, m, b.Type(), dropRule(pick(d, m.fields...).key, pick(d, m.fields...).key))
	for range 4 {
		valid := d.record(m.descriptor)
		d.compare(t, m, b, valid)
		for _, r := range []*rig{own, wider, dropping} {
			if !r.add(valid) || r.fast.Verdict() != "" {
				t.Fatalf("an ordinary record left the fast path, with the verdict %q: %x", r.fast.Verdict(), valid)
			}
		}
		other.add(valid)
		joined := slices.Concat(valid, d.record(m.descriptor))
		if fields := splitFields(valid); len(fields) > 0 && d.oneIn(2) {
			joined = slices.Concat(valid, pick(d, fields...))
		}
		for _, payload := range [][]byte{joined, d.damage(joined), d.damage(valid), d.damage(valid), d.damage(d.damage(valid)), slices.Concat(valid, given), given} {
			d.compare(t, m, b, payload)
			for _, r := range []*rig{own, other, dropping} {
				r.add(payload)
			}
		}
	}
}

func TestAgreesWithTheLibrary(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { differ(t, seed, nil) })
	}
}

func FuzzAgreesWithTheLibrary(f *testing.F) {
	f.Add(uint64(math.MaxUint32), []byte("\x08\x96\x01\x12\x02\x08\x01\x1b\x1c"))
	f.Fuzz(differ)
}
