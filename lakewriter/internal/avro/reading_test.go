package avro

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/decode"
)

func TestBareIntegersOfZerobusAreFilled(t *testing.T) {
	const lastMicro, lastDay = 253402300799999999, 2932896
	w := newWriter(t, `{'type':'record','name':'R','fields':[{'name':'a','type':'long'}]}`)
	for kind, last := range map[delta.Kind]int64{delta.Timestamp: lastMicro, delta.TimestampNTZ: lastMicro, delta.Date: lastDay} {
		table := decode.Prepare(&delta.Type{Kind: delta.Struct, Fields: []delta.Field{{Name: "a", Type: &delta.Type{Kind: kind}, Nullable: true}}}, config.FormatAuto)
		var records [][]byte
		for _, v := range []int64{-1, last, last + 1} {
			records = append(records, binary.AppendVarint(nil, v))
		}
		d, filled := bothWaysUnder(t, entry.Reading{EpochMicros: true}, w, table, decode.Options{Timezone: time.FixedZone("east", 3600)}, records...)
		if got := d.Rows.Root.Leaves[0].Ints; filled != 2 || d.RescuedRows != 1 || !slices.Equal(got, []int64{-1, last}) {
			t.Errorf("%s: %d were filled and %d rescued, as %v", table, filled, d.RescuedRows, got)
		}
	}
}

func TestBareBytesHaveTheirLength(t *testing.T) {
	m, err := CompileBare(`"bytes"`)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := m.Bind(nil).AppendJSON(nil, []byte("\x06abc")); string(got) != `"YWJj"` {
		t.Errorf("got %s, %v", got, err)
	}
}
