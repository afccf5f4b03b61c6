//go:build unix

package protobuf

import (
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"buf.build/go/hyperpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/protobuf/shapes"
	"lakeward/lakewriter/internal/typed"
)

var benchmarkShapes = []proto.Message{&shapes.Small{}, &shapes.Nested{}, &shapes.Wide{}}

// variedRows returns about that many bytes of rows that all differ. Each field has a
// usual size, around which its values vary, and one in four is absent from a third of the rows.
func variedRows(shape proto.Message, sizeBytes int) (rows [][]byte, totalBytes int) {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]byte, 0, 2*sizeBytes)
	for len(all) < sizeBytes {
		m, start := shape.ProtoReflect().New(), len(all)
		vary(random, m)
		all, _ = proto.MarshalOptions{}.MarshalAppend(all, m.Interface())
		rows = append(rows, all[start:])
	}
	return rows, len(all)
}

func vary(random *rand.Rand, m protoreflect.Message) {
	if at, ok := m.Interface().(*timestamppb.Timestamp); ok {
		at.Seconds, at.Nanos = 1_790_000_000+random.Int64N(1e6), random.Int32N(1000)*1e6
		return
	}
	for i := range m.Descriptor().Fields().Len() {
		switch f := m.Descriptor().Fields().Get(i); {
		case f.IsList():
			for list, n := m.Mutable(f).List(), random.IntN(6); n > 0; n-- {
				list.Append(variedValue(random, f, list.NewElement()))
			}
		case f.Number()%4 != 0 || random.IntN(3) > 0:
			m.Set(f, variedValue(random, f, m.NewField(f)))
		}
	}
}

func variedValue(random *rand.Rand, f protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
	usual := int(f.Number()) * 7
	switch f.Kind() {
	case protoreflect.MessageKind:
		vary(random, empty.Message())
		return empty
	case protoreflect.StringKind:
		text := make([]rune, 2+usual%24+random.IntN(12))
		for i := range text {
			text[i] = 'a' + random.Int32N(26)
		}
		if random.IntN(50) == 0 {
			text[0] = 'é'
		}
		return protoreflect.ValueOf(string(text))
	case protoreflect.Int32Kind:
		// A few are negative, which takes ten bytes.
		size := int32(1) << (5 + usual%20)
		return protoreflect.ValueOf(random.Int32N(size) - size/50)
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOf(random.Uint32N(1 << (5 + usual%26)))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOf(random.Int64N(1 << (8 + usual%50)))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(random.NormFloat64() * 100)
	case protoreflect.FloatKind:
		return protoreflect.ValueOf(random.Float32())
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(random.IntN(4)))
	default:
		return protoreflect.ValueOf(random.IntN(2) == 0)
	}
}

// intoColumns returns a pass over the rows with Fill, from the .proto text alone.
func intoColumns(tb testing.TB, shape proto.Message, rows [][]byte) (pass func(), b typed.Binding) {
	text, err := os.ReadFile("shapes/shapes.proto")
	if err != nil {
		tb.Fatal(err)
	}
	m, err := Named(sourceOf(string(text)), string(proto.MessageName(shape)))
	if err != nil {
		tb.Fatal(err)
	}
	buffer := columns.New(m.Bind(nil).Type())
	b = m.Bind(typed.NewTarget(buffer.Root))
	return func() {
		buffer.Reset()
		for _, row := range rows {
			if _, ok := b.Fill(row); !ok {
				tb.Fatalf("%x left the fast path", row)
			}
			buffer.Rows++
		}
	}, b
}

func withGeneratedCode(tb testing.TB, shape proto.Message, rows [][]byte) func() {
	m := proto.Clone(shape)
	return func() {
		for _, row := range rows {
			if err := proto.Unmarshal(row, m); err != nil {
				tb.Fatal(err)
			}
		}
	}
}

// withHyperpb has all that its manual advises: a type recompiled with a profile of
// such rows, memory that is reused, and strings that alias the input.
func withHyperpb(tb testing.TB, shape proto.Message, rows [][]byte) func() {
	compiled, shared := hyperpb.CompileMessageDescriptor(shape.ProtoReflect().Descriptor()), new(hyperpb.Shared)
	pass := func(rows [][]byte, options ...hyperpb.UnmarshalOption) {
		for _, row := range rows {
			if err := shared.NewMessage(compiled).Unmarshal(row, options...); err != nil {
				tb.Fatal(err)
			}
			shared.Free()
		}
	}
	profile, alias := compiled.NewProfile(), hyperpb.WithAllowAlias(true)
	pass(rows[:500], hyperpb.WithRecordProfile(profile, 1))
	compiled = compiled.Recompile(profile)
	return func() { pass(rows, alias) }
}

// processorTime leaves out what other programs take, and counts the garbage collector.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAgainstPeers takes turns with the peers, which only parse, on one core. It
// reports the medians of our speed and of how many times faster that is than each.
func BenchmarkAgainstPeers(b *testing.B) {
	for _, shape := range benchmarkShapes {
		b.Run(string(proto.MessageName(shape).Name()), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			// A server's heap is large, so that collections are rare. A test's is not.
			defer debug.SetGCPercent(debug.SetGCPercent(400))
			rows, totalBytes := variedRows(shape, 2<<20)
			ours, _ := intoColumns(b, shape, rows)
			generated, hyper := withGeneratedCode(b, shape, rows), withHyperpb(b, shape, rows)
			seconds := func(pass func()) float64 {
				start := processorTime(b)
				pass()
				return (processorTime(b) - start).Seconds()
			}
			ours()
			var speeds, overGenerated, overHyperpb []float64
			for b.Loop() {
				took := seconds(ours)
				speeds = append(speeds, float64(totalBytes)/1e6/took)
				overHyperpb = append(overHyperpb, seconds(hyper)/took)
				overGenerated = append(overGenerated, seconds(generated)/took)
			}
			for unit, figures := range map[string][]float64{"MB/s": speeds, "x-generated": overGenerated, "x-hyperpb": overHyperpb} {
				slices.Sort(figures)
				b.ReportMetric(figures[len(figures)/2], unit)
			}
			b.ReportMetric(float64(totalBytes/len(rows)), "B/row")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkFill is ours alone, for profiles.
func BenchmarkFill(b *testing.B) {
	for _, shape := range benchmarkShapes {
		b.Run(string(proto.MessageName(shape).Name()), func(b *testing.B) {
			rows, totalBytes := variedRows(shape, 2<<20)
			pass, _ := intoColumns(b, shape, rows)
			pass()
			b.SetBytes(int64(totalBytes))
			b.ReportAllocs()
			for b.Loop() {
				pass()
			}
		})
	}
}

func TestNeitherWayAllocates(t *testing.T) {
	for _, shape := range benchmarkShapes {
		rows, _ := variedRows(shape, 32<<10)
		pass, b := intoColumns(t, shape, rows)
		var text []byte
		if n := testing.AllocsPerRun(3, func() {
			pass()
			for _, row := range rows {
				text, _ = b.AppendJSON(text[:0], row)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", proto.MessageName(shape), n)
		}
	}
}
