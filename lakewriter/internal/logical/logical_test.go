package logical

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestConnectTypesHaveColumnsAndText(t *testing.T) {
	const connect, debezium = "org.apache.kafka.connect.data.", "io.debezium.time."
	for _, c := range []struct {
		name         string
		value        int64
		column, text string
	}{
		{connect + "Date", 19753, "date", `"2024-01-31"`},
		{debezium + "Date", FirstDay, "date", `"0001-01-01"`},
		{debezium + "Date", LastDay + 1, "date", `"2932897 days since 1970"`},
		{connect + "Timestamp", -1, "timestamp", `"1969-12-31T23:59:59.999Z"`},
		{connect + "Timestamp", 1700000000000000, "timestamp", `"1700000000000000 ms since 1970"`},
		{debezium + "Timestamp", 1500, "timestamp", `"1970-01-01T00:00:01.5"`},
		{debezium + "MicroTimestamp", 253402300799000000, "timestamp", `"9999-12-31T23:59:59"`},
		{debezium + "MicroTimestamp", math.MinInt64, "timestamp", `"-9223372036854775808 us since 1970"`},
		{debezium + "NanoTimestamp", math.MaxInt64, "timestamp", `"2262-04-11T23:47:16.854775807"`},
		{connect + "Time", 0, "long", "0"},
		{debezium + "Time", 12, "long", "12000"},
		{debezium + "MicroTime", 12, "long", "12"},
		{debezium + "NanoTime", 12000, "long", "12"},
		{debezium + "NanoTime", -12, "long", "-0.012"},
		{debezium + "Year", 2024, "none", "2024"},
	} {
		typ := Connect(c.name, nil)
		if column, text := typ.Column().String(), string(typ.AppendInteger(nil, c.value)); column != c.column || text != c.text {
			t.Errorf("%s %d: %s %s, want %s %s", c.name, c.value, column, text, c.column, c.text)
		}
	}
}

func TestConnectDecimalColumns(t *testing.T) {
	for _, c := range [][3]string{
		{"10", "2", "decimal(10,2)"}, {"", "2", "decimal(38,2)"}, {"65", "2", "string"}, {"5", "-2", "decimal(7,0)"},
		{"", "-2", "decimal(38,0)"}, {"2", "5", "decimal(5,5)"}, {"", "127", "string"}, {"10", "", "none"},
	} {
		typ := Connect("org.apache.kafka.connect.data.Decimal", map[string]string{"connect.decimal.precision": c[0], "scale": c[1]})
		if got := typ.Column().String(); got != c[2] {
			t.Errorf("precision %q, scale %q: %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestDecimalsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		unscaled := make([]byte, random.IntN([]int{3, 20, decimalBytesMax + 1}[random.IntN(3)]))
		for i := range unscaled {
			unscaled[i] = []byte{0, 0, 0x80, 0xff, byte(random.Uint32())}[random.IntN(5)]
		}
		scale := random.IntN(60) - 10
		whole := new(big.Int).SetBytes(unscaled)
		if len(unscaled) > 0 && unscaled[0] >= 0x80 {
			whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		want, _ := new(big.Rat).SetString(whole.String() + "e" + big.NewInt(int64(-scale)).String())
		if got := string(AppendDecimal(nil, unscaled, scale)); got != want.FloatString(max(scale, 0)) {
			t.Fatalf("%x at scale %d: %s, want %s", unscaled, scale, got, want.FloatString(max(scale, 0)))
		}
	}
	if got := string(AppendDecimal(nil, []byte{7}, math.MinInt32)); got != "7e2147483648" {
		t.Errorf("a huge scale: %.40s", got)
	}
	if got := string(AppendDecimal(nil, []byte(strings.Repeat("a", decimalBytesMax+1)), 2)); !strings.HasPrefix(got, `{"scale":2,"value":"YWFh`) {
		t.Errorf("a huge number: %.40s", got)
	}
}
