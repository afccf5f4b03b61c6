package expression

import (
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"lakeward/internal/delta"
)

// Spark judges many more expressions in the integration tests. These need no Spark.

func testScope(tb testing.TB) Scope {
	zone, err := time.LoadLocation("America/Sao_Paulo")
	if err != nil {
		tb.Fatal(err)
	}
	column := func(t *delta.Type, v Value) Column { return Column{Type: t, Read: func() Value { return v }} }
	row := map[string]Column{
		"i":    column(of(delta.Integer), Value{Int: 1}),
		"l":    column(of(delta.Long), Value{Int: 1<<53 + 1}),
		"none": column(of(delta.Long), null),
		"f":    column(of(delta.Float), Value{Float: float64(float32(0.1))}),
		"nan":  column(of(delta.Double), Value{Float: math.NaN()}),
		"m":    column(&delta.Type{Kind: delta.Decimal, Precision: 38, Scale: 2}, Value{Int: -150, High: -1}),
		"s":    column(of(delta.String), Value{Bytes: []byte("é'b")}),
		"up":   column(of(delta.String), Value{Bytes: []byte("x")}),
		"n.k":  column(of(delta.Long), Value{Int: 5}),
		"ts":   column(of(delta.Timestamp), Value{Int: time.Date(2018, 11, 4, 2, 30, 0, 0, time.UTC).UnixMicro()}),
		"old":  column(of(delta.Timestamp), Value{Int: firstMicros}),
		"n":    column(of(delta.Struct), Value{}),
	}
	return Scope{Zone: zone, Column: func(path []string) (Column, error) {
		if c, ok := row[strings.ToLower(strings.Join(path, "."))]; ok {
			c.Name = strings.Replace(strings.ToLower(path[len(path)-1]), "up", "Up", 1)
			return c, nil
		}
		return Column{}, errors.New("no such column")
	}}
}

var outcomesOf = map[string]string{
	"i > - 1 AND `I` != 3 -- why\n":                            "true",
	"none > 0":                                                 "null",
	"none > 0 OR i = 1":                                        "true",
	"none > 0 AND i = 2":                                       "false",
	"NOT none > 0":                                             "null",
	"none <=> NULL AND n IS NOT NULL":                          "true",
	"i NOT IN (2, NULL)":                                       "null",
	"i IN (3, 2, 1, none)":                                     "true",
	"l = 9007199254740992":                                     "false",
	"l = 9007199254740992D":                                    "true",
	"nan = nan AND nan > double('inf')":                        "true",
	"f = 0.1":                                                  "false",
	"m BETWEEN -1.50 AND -1.49 AND m < i":                      "true",
	"length(s) = 3 AND s LIKE '_\\'%'":                         "true",
	`"Up" = 'x' AND s = 'é''b' AND up <> "up"`:                 "true",
	"get_field(n, 'k') = 5 AND n . k = 5":                      "true",
	"date(ts) = '2018-11-03' AND hour(ts) = 23":                "true",
	"arrow_cast(ts, 'Date32') = '2018-11-04'::date":            "true",
	"date_format(ts, 'yyyy-MM-dd H') = '2018-11-03 23'":        "true",
	"date_trunc('day', ts) = '2018-11-03 03:00:00Z'":           "true",
	"timestamp(date '2018-11-04') = '2018-11-04 03:00:00Z'":    "true",
	"trunc(ts, 'week') = date '2018-10-29'":                    "true",
	"year(old) > 0":                                            "out of range",
	"i = 1" + strings.Repeat(" AND i IS NOT NULL", 5*depthMax): "true",
}

var refusals = map[string]string{
	"":                                 "ends too early",
	"i + 1 > 0":                        `"+" is not supported`,
	"i > 0 i":                          `"i" is not supported`,
	"hash(i) > 0":                      "hash(integer) is not supported",
	"i":                                "not a condition",
	"NOT s":                            "not a condition",
	"gone > 0":                         "no such column",
	"i > '0'":                          "comparing integer with string",
	"f > 16777217":                     "needs a cast",
	"f > i":                            "needs a cast",
	"m > 0.001":                        "needs a cast",
	"m > 1e0":                          "a cast from decimal(38,2) to double",
	"n = n":                            "needs a cast",
	"ts IN ('2018-11-04')":             "needs a cast",
	"l < 9223372036854775808":          "needs a cast",
	"ts > '2018-11-4'":                 "as timestamp",
	"ts < current_timestamp()":         "current time",
	"cast(1.5 AS int) = 1":             `reading "1.5" as integer`,
	"cast(l AS int) = 1":               "a cast from long to integer",
	`s = "Up"`:                         "double quotes",
	`s = '\u0041'`:                     "escape",
	`s LIKE 'a\\b'`:                    "escape",
	"s LIKE s":                         "like(string, string)",
	"s LIKE 'a' ESCAPE 'b'":            "ESCAPE",
	"s = 'a":                           "not closed",
	"i = 128Y":                         "the number",
	"date_format(ts, 'YYYY') = ''":     `"YYYY" in a date pattern`,
	"date_trunc('decade', ts) IS NULL": "truncating",
	"extract(second FROM ts) = 0":      "date_part",

	strings.Repeat("(", 5000):                   "nests deeper",
	strings.Repeat("NOT ", 5000):                "nests deeper",
	"i" + strings.Repeat("::int", 5000):         "nests deeper",
	strings.Repeat(" ", textBytesMax+1):         "longer than",
	"s LIKE '" + strings.Repeat("_", 300) + "'": "more than 256",
}

func TestOutcomes(t *testing.T) {
	for text, want := range outcomesOf {
		e, err := Compile(text, of(delta.Boolean), testScope(t))
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		got := "false"
		switch v, ok := e.Evaluate(); {
		case !ok:
			got = "out of range"
		case v.Null:
			got = "null"
		case v.True():
			got = "true"
		}
		if allocations := testing.AllocsPerRun(5, func() { e.Evaluate() }); got != want || allocations > 0 {
			t.Errorf("%s is %s with %v allocations, want %s", text, got, allocations, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range refusals {
		if _, err := Compile(text, of(delta.Boolean), testScope(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v, want %s", text, err, want)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(from []rune) (drawn []rune) {
		for range random.IntN(7) {
			drawn = append(drawn, from[random.IntN(len(from))])
		}
		return drawn
	}
	for range 5000 {
		pattern, text, spelled := draw([]rune{'a', 'é', anyOne, anyRun}), string(draw([]rune("aé\n"))), ""
		for _, r := range pattern {
			spelled += map[rune]string{'a': "a", 'é': "é", anyOne: ".", anyRun: ".*"}[r]
		}
		if got := matches(pattern, []byte(text)); got != regexp.MustCompile("(?s)^"+spelled+"$").MatchString(text) {
			t.Fatalf("%s on %q is %v", spelled, text, got)
		}
	}
}

func TestParseWidth(t *testing.T) {
	w, err := ParseWidth("struct<n:decimal(5,2),x y:map<CHAR(1),array<varchar(20)>>,e:struct<>,`a:b`:array<int>>")
	if err != nil || len(w.Inside) != 4 || w.Inside[0] != nil || w.Inside[3] != nil {
		t.Fatalf("%+v, %v", w, err)
	}
	if key, element := w.Inside[1].Inside[0], w.Inside[1].Inside[1].Inside[0]; key.Characters != 1 || element.Characters != 20 {
		t.Errorf("the widths are %d and %d", key.Characters, element.Characters)
	}
	for _, text := range []string{"", "varchar", "varchar(-1)", "array<char(1)", "char(1) x", strings.Repeat("array<", 5000)} {
		if _, err := ParseWidth(text); err == nil {
			t.Errorf("%.40q parses", text)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, seeds := range []map[string]string{outcomesOf, refusals, {"struct<a:map<char(1),decimal(5,2)>>": ""}} {
		for text := range seeds {
			f.Add(text[:min(len(text), 200)])
		}
	}
	scope := testScope(f)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseWidth(text)
		for _, kind := range []delta.Kind{delta.Boolean, delta.Date, delta.String, delta.Long} {
			if e, err := Compile(text, of(kind), scope); err == nil {
				if v, _ := e.Evaluate(); kind == delta.Boolean && !v.Null && v.Int&^1 != 0 {
					t.Errorf("%q is %+v", text, v)
				}
			}
		}
	})
}
