package decode

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/entry"
)

// checkRun decodes the same records with and without numberRun.
func checkRun(t *testing.T, values ...string) {
	schema := Prepare(schemaOf("d:double,n:long,thirteen_byte:double,last:string"), config.FormatAuto)
	var results [2]string
	var buffers [2]any
	for i := range results {
		d := New(schema, Options{})
		d.root.triedSheet = true
		for _, f := range d.root.children {
			f.runs = f.runs && i == 0
		}
		for _, v := range values {
			for _, form := range []string{`{"d":%s,"n":%[1]s,`, `{"d":1, "n": %s, "n":%[1]s,`, `{"d": %s,  "n":-2,"thirteen_byte":%[1]s,`} {
				d.Add(&entry.Record{Value: fmt.Appendf(nil, form+`"last":"long enough for the window"}`, v)}, 0)
			}
		}
		d.EndBatch(&Batch{})
		results[i], buffers[i] = fmt.Sprint(assemble(d.Rows)), assemble(d.Rejected)
	}
	if results[0] != results[1] || !reflect.DeepEqual(buffers[0], buffers[1]) {
		t.Fatalf("%q in a run:\n%s\n%v\notherwise:\n%s\n%v", values, results[0], buffers[0], results[1], buffers[1])
	}
}

func TestNumberRunAgreesWithTheGeneralPath(t *testing.T) {
	checkRun(t, "null", "-null", "nul", "nulls", "NaN", "", "1e5", "1\xff", "\xff1", "1.\xb05", "1 ", "--1", "1.2.3", "1:", "1/")
	for _, sign := range []string{"", "-"} {
		for _, digits := range []string{"987654321", "000000000", "012345678", "100000009"} {
			var values []string
			for length := range len(digits) + 1 {
				values = append(values, sign+digits[:length])
				for point := range length + 1 {
					values = append(values, sign+digits[:point]+"."+digits[point:length])
				}
			}
			checkRun(t, values...)
		}
	}
}

func FuzzNumberRun(f *testing.F) {
	f.Add("-12.5|null|0")
	f.Fuzz(func(t *testing.T, values string) { checkRun(t, strings.Split(values, "|")...) })
}
