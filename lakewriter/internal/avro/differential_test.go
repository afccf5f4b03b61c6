package avro

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	library "github.com/twmb/avro"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	parser "lakeward/internal/schemas/avro"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/rules"
)

func TestRandomSchemas(t *testing.T) {
	var filled, sent int
	for seed := range uint64(400) {
		f, s := checkRandomSchema(t, seed, nil)
		filled, sent = filled+f, sent+s
	}
	if filled < sent/2 {
		t.Errorf("Fill took only %d of %d ordinary records", filled, sent)
	}
}

func FuzzRandomSchemas(f *testing.F) {
	f.Add(uint64(1000), []byte{2, 2, 0})
	f.Fuzz(func(t *testing.T, seed uint64, record []byte) { checkRandomSchema(t, seed, record) })
}

// checkRandomSchema compares the JSON text with the library's values, and Fill with the
// general path. It returns how many ordinary records Fill took into their own table.
func checkRandomSchema(t *testing.T, seed uint64, extra []byte) (filled, sent int) {
	text := randomSchema(seed, 0)
	defer func() {
		if t.Failed() {
			t.Logf("seed %d: %s", seed, text)
		}
	}()
	w, theirs := newWriter(t, text), library.MustParse(text)
	e := encoder{Rand: rand.New(rand.NewPCG(seed, 2))}
	var ordinary, all [][]byte
	for range 10 {
		record, wild := e.value(nil, w.root, 0), encoder{e.Rand, 15}.value(nil, w.root, 0)
		ordinary, all = append(ordinary, record), append(all, record, wild, e.damage(record), e.damage(wild))
	}
	all = append(all, extra)
	unbound := w.Bind(nil)
	for i, record := range all {
		ours, err := unbound.AppendJSON(nil, record)
		if err != nil && i%4 < 2 && i < len(all)-1 {
			t.Fatalf("the valid record %x: %v", record, err)
		}
		compareWithLibrary(t, theirs, w.root, record, ours, err)
	}

	own := tableFor(w)
	_, filled = bothWays(t, w, own, decode.Options{}, ordinary...)
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	drops := rules.New([]config.Column{{Path: []string{"f1"}, Drop: true}, {Path: []string{"f0", "f0"}, Drop: true}})
	other := tableFor(newWriter(t, randomSchema(seed, 1)))
	bothWays(t, w, own, decode.Options{Timezone: berlin}, all...)
	bothWays(t, w, other, decode.Options{}, all...)
	bothWays(t, w, own, decode.Options{Columns: drops}, all...)
	for i := range own.Fields {
		if own.Fields[i].Name[0] != '_' {
			require(e, &own.Fields[i])
		}
	}
	bothWays(t, w, own, decode.Options{}, all...)
	return filled, len(ordinary)
}

// require makes some columns NOT NULL.
func require(e encoder, f *delta.Field) {
	f.Nullable = e.IntN(4) > 0
	t := *f.Type
	t.Fields, t.ElementNullable, f.Type = slices.Clone(t.Fields), e.IntN(2) > 0, &t
	for i := range t.Fields {
		require(e, &t.Fields[i])
	}
}

// Where the two differ on purpose: the library lets damage pass, or has a lower limit.
var (
	onlyWeRefuse   = regexp.MustCompile(`not UTF-8|neither 0 nor 1|a block is larger|nests deeper`)
	onlyTheyRefuse = regexp.MustCompile(`zero-byte|overflows|out of range`)
)

func compareWithLibrary(t *testing.T, schema *library.Schema, root *parser.Type, record, ours []byte, err error) {
	t.Helper()
	var want, got any
	rest, theirErr := schema.Decode(record, &want, library.TaggedUnions())
	if theirErr == nil && len(rest) > 0 {
		theirErr = fmt.Errorf("%d bytes are left", len(rest))
	}
	switch {
	case err != nil && theirErr == nil && !onlyWeRefuse.MatchString(err.Error()):
		t.Fatalf("only we refuse %x: %v", record, err)
	case err == nil && theirErr != nil && !onlyTheyRefuse.MatchString(theirErr.Error()):
		t.Fatalf("only the library refuses %x: %v", record, theirErr)
	case err == nil && theirErr == nil:
		decoder := json.NewDecoder(bytes.NewReader(ours))
		decoder.UseNumber()
		if err := decoder.Decode(&got); err != nil || !same(root, got, want) {
			t.Fatalf("%x is %s, and for the library %v (%v)", record, ours, want, err)
		}
	}
}

// same says whether our JSON value means what the library decoded.
func same(t *parser.Type, got, want any) bool {
	object, _ := got.(map[string]any)
	switch t.Kind {
	case parser.Union:
		tagged, _ := want.(map[string]any)
		present := slices.DeleteFunc(slices.Clone(t.Branches), func(b *parser.Type) bool { return b.Kind == parser.Null })
		for _, b := range present {
			if v, ok := tagged[b.ShortName()]; ok {
				return len(present) == 1 && same(b, got, v) || len(object) == 1 && same(b, object[b.ShortName()], v)
			}
		}
		return got == nil && want == nil
	case parser.Record:
		fields := want.(map[string]any)
		return object != nil && len(object) == len(fields) &&
			!slices.ContainsFunc(t.Fields, func(f parser.Field) bool { return !same(f.Type, object[f.Name], fields[f.Name]) })
	case parser.Map:
		entries := want.(map[string]any)
		for key, v := range entries {
			if !same(t.Element, object[key], v) {
				return false
			}
		}
		return object != nil && len(object) == len(entries)
	case parser.Array:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, want.([]any), func(a, b any) bool { return same(t.Element, a, b) })
	default:
		return sameScalar(t, got, want)
	}
}

func sameScalar(t *parser.Type, got, want any) bool {
	text := fmt.Sprint(got)
	number, isNumber := new(big.Rat).SetString(text)
	switch want := want.(type) {
	case float32:
		f, err := strconv.ParseFloat(text, 32)
		return err == nil && (math.Float32bits(float32(f)) == math.Float32bits(want) || math.IsNaN(f) && math.IsNaN(float64(want)))
	case float64:
		f, err := strconv.ParseFloat(text, 64)
		return err == nil && (math.Float64bits(f) == math.Float64bits(want) || math.IsNaN(f) && math.IsNaN(want))
	case int32:
		return got == json.Number(fmt.Sprint(want))
	case int64:
		if t.Text("connect.name") != "" {
			return isNumber && number.Cmp(big.NewRat(want, 1000)) == 0
		}
		return got == json.Number(fmt.Sprint(want))
	case *big.Rat:
		return isNumber && number.Cmp(want) == 0
	case time.Duration:
		return got == json.Number(fmt.Sprint(want.Microseconds()))
	case time.Time:
		return text == timeText(t.Text("logicalType"), want.UTC())
	case []byte:
		return got == base64.StdEncoding.EncodeToString(want)
	case [16]byte:
		return got == uuid.UUID(want).String()
	case library.Duration:
		return text == fmt.Sprintf("map[days:%d milliseconds:%d months:%d]", want.Days, want.Milliseconds, want.Months)
	default:
		return got == want
	}
}

func timeText(logicalType string, v time.Time) string {
	switch fits := v.Year() >= 1 && v.Year() <= 9999; {
	case fits && logicalType == "date":
		return v.Format(time.DateOnly)
	case fits && strings.HasPrefix(logicalType, "local"):
		return v.Format("2006-01-02T15:04:05.999999999")
	case fits:
		return v.Format(time.RFC3339Nano)
	case logicalType == "date":
		return fmt.Sprint(v.Unix()/86400, " days since 1970")
	case strings.HasSuffix(logicalType, "millis"):
		return fmt.Sprint(v.UnixMilli(), " ms since 1970")
	default:
		return fmt.Sprint(v.UnixMicro(), " us since 1970")
	}
}
