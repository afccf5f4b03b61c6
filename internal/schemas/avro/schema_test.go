package avro

import (
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/schemas"
)

// source takes a schema with single quotes for double ones.
func source(text string, references ...*schemas.Source) *schemas.Source {
	s := &schemas.Source{Kind: schemas.Avro, Text: strings.ReplaceAll(text, "'", `"`), References: map[string]*schemas.Source{}}
	for i, reference := range references {
		s.References[fmt.Sprint("r", i)] = reference
	}
	return s
}

func mustParse(t *testing.T, text string, references ...*schemas.Source) *Schema {
	t.Helper()
	s, err := Parse(source(text, references...))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func record(fields string) string { return `{'type':'record','name':'R','fields':[` + fields + `]}` }

var accepted = []string{
	`'string'`, `{'type':'long'}`, `[]`, record(``), "\ufeff 'int'\r\n",
	"/* a licence */ {'type':'enum', // why\r\n 'name':'E','doc':'http://x /* \\' */','symbols':['A']} // end",
	record(`{'name':'a','type':'string','default':null},{'name':'b','type':['null','int'],'default':'null'}`),
	record(`{'name':'a','type':'int','aliases':['b']},{'name':'b','type':'int','order':'ASCENDING'}`),
	record(`{'name':'größe','type':{'type':'bytes','logicalType':'decimal','precision':2,'scale':5}}`),
	record(`{'name':'next','type':['null',{'type':'R'}]}`),
	record(`{'name':'a','type':'Later'},{'name':'b','type':{'type':'fixed','name':'Later','size':0}}`),
	record(`{'name':'a','type':{'type':'record','name':'x.In','fields':[{'name':'up','type':['null','R']}]}}`),
	`{'type':'error','name':'Envelope','namespace':'my-server.1db','fields':[],'connect.name':'x'}`,
	`{'type':'record','name':'a.R','fields':[{'name':'e','type':{'type':'enum','name':'E','namespace':'','symbols':[]}}]}`,
	`{'type':'record','name':'R','namespace':null,'doc':null,'fields':[]}`,
}

func TestWhatPeopleRegisterIsAccepted(t *testing.T) {
	for _, text := range accepted {
		mustParse(t, text)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		``:               "ends too soon",
		`{'type' 'int'}`: "at byte 8",
		`'int' x`:        "text after its end",
		record(`{'name':'a','type':'int','aliases':[` + strings.Repeat(`'b',`, 100) + `'c']}`):                                                     "more than 100 aliases",
		record(`{'name':'a','type':'int','aliases':['` + strings.Repeat("b", 1025) + `']}`):                                                        "an alias of more than 1024 bytes",
		`{'type':'fixed','name':'F','size':1,'aliases':['` + strings.Repeat("b", 1025) + `']}`:                                                     "an alias of more than 1024 bytes",
		`{'type':'record','name':'` + strings.Repeat("n", 1000) + `.R','fields':[{'name':'a','type':[` + strings.Repeat(`'R',`, 20000) + `'R']}]}`: "names take more than",
		`5`:                                "is not a type",
		`{'type':'array'}`:                 `no "items"`,
		`['int','int']`:                    "duplicate union type",
		`['null',['int']]`:                 "other unions",
		`{'type':'record'}`:                `needs a "name"`,
		`{'type':'fixed','name':'F'}`:      `"size"`,
		`{'type':'record','name':'R'}`:     `"fields"`,
		record(`{'name':'a'}`):             `field "a": a type is missing`,
		record(`{'name':'a','type':'Ad'}`): `"Ad" is not defined`,
		record(`{'name':'a','type':'int'},{'name':'a','type':'int'}`):                       "duplicate record field",
		record(`{'name':'a','type':` + record(``) + `}`):                                    "duplicate named type",
		`{'type':'enum','name':'E','symbols':['A','A']}`:                                    "duplicate enum symbol",
		`{'type':'enum','name':'E','symbols':['A',1]}`:                                      "symbols",
		strings.Repeat(`{'type':'map','values':`, 300) + `'int'` + strings.Repeat(`}`, 300): "more than 256 deep",
		`'int'` + strings.Repeat(" ", textBytesMax):                                         "larger than 8 MiB",
	} {
		if _, err := Parse(source(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: %v, want %q", text, err, want)
		}
	}
}

func TestReferences(t *testing.T) {
	const money = `{'type':'fixed','name':'Money','namespace':'shop','size':8}`
	holder := func(name, field string) string {
		return `{'type':'record','name':'shop.` + name + `','fields':[{'name':'m','type':` + field + `}]}`
	}
	const both = `['shop.A','shop.B']`
	for _, s := range []*Schema{
		mustParse(t, both, source(holder("A", `'Money'`), source(money)), source(holder("B", `'shop.Money'`), source(money))),
		mustParse(t, both, source(holder("A", money)), source(holder("B", money))),
	} {
		if a, b := s.Root.Branches[0].Fields[0].Type, s.Root.Branches[1].Fields[0].Type; a != b || a.Size != 8 {
			t.Errorf("the shared type is %+v and %+v", a, b)
		}
	}
	for want, s := range map[string]*schemas.Source{
		"is not defined":       source(`'shop.Money'`),
		"duplicate named type": source(both, source(holder("A", money)), source(holder("B", strings.Replace(money, "8", "9", 1)))),
		`reference "r0"`:       source(`'int'`, source(`{`)),
		"only refer to Avro":   source(`'int'`, &schemas.Source{Kind: schemas.JSON, Text: "{}"}),
	} {
		if _, err := Parse(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestNormalIgnoresOnlyLayout(t *testing.T) {
	const text = `{'type':'record','name':'a.R','fields':[{'name':'n','type':['long','a.R'],'default':9007199254740993}]}`
	normal := mustParse(t, text).Normal()
	same := `{ 'fields': [{'default':9007199254740993, 'type':[{'type':'long'},'R'], 'name':'n'}], 'namespace':'a', 'name':'R', 'type':'record' }`
	if got := mustParse(t, same).Normal(); got != normal {
		t.Errorf("%s, want %s", got, normal)
	}
	for _, change := range [][2]string{
		{"993", "992"}, {`'long'`, `{'type':'long','logicalType':'time-micros'}`},
		{`'n',`, `'n','aliases':['m'],`}, {`'n',`, `'n','doc':'d',`}, {"a.R", "b.R"},
	} {
		if mustParse(t, strings.ReplaceAll(text, change[0], change[1])).Normal() == normal {
			t.Errorf("%q is lost", change[1])
		}
	}
}

func TestCanRead(t *testing.T) {
	field := func(typ string) string { return record(`{'name':'a','type':` + typ + `}`) }
	decimal := func(precision, scale int) string {
		return fmt.Sprintf(`{'type':'bytes','logicalType':'decimal','precision':%d,'scale':%d}`, precision, scale)
	}
	const ab = `{'type':'enum','name':'E','symbols':['A','B']}`
	for _, c := range [][3]string{
		{`'double'`, `['int','long','float']`, ""},
		{`'bytes'`, `'string'`, ""},
		{field(`'int'`), field(`'long'`), "at /a: the reader's int cannot read the writer's long"},
		{field(`['null','long']`), field(`'int'`), ""},
		{field(`'int'`), field(`['null','int']`), "at /a: the reader's int cannot read the writer's null"},
		{`['null','int']`, `'string'`, "at /: the reader's union has no branch for the writer's string"},
		{field(`{'type':'array','items':'int'}`), field(`{'type':'array','items':'bytes'}`), "at /a/*: the reader's int cannot read the writer's bytes"},
		{record(``), field(`'int'`), ""},
		{field(`'int'`), record(``), `at /a: the reader's field "a" has no default, and the writer lacks it`},
		{field(`['null','int'],'default':null`), record(``), ""},
		{record(`{'name':'b','aliases':['a'],'type':'int'}`), field(`'int'`), ""},
		{field(`['null','R']`), field(`['R','null']`), ""},
		{`{'type':'record','name':'x.R','fields':[]}`, record(``), ""},
		{`{'type':'record','name':'S','aliases':['R'],'fields':[]}`, record(``), ""},
		{`{'type':'record','name':'S','fields':[]}`, record(``), "at /: the reader's record S cannot read the writer's record R"},
		{`{'type':'enum','name':'E','symbols':['A']}`, ab, "at /: the reader's enum E has no default, and lacks the writer's B"},
		{`{'type':'enum','name':'E','symbols':['A'],'default':'A'}`, ab, ""},
		{`{'type':'fixed','name':'F','size':1}`, `{'type':'fixed','name':'F','size':2}`, "at /: the reader's fixed F of 1 bytes cannot read the writer's fixed F of 2 bytes"},
		{decimal(12, 2), decimal(10, 2), ""},
		{decimal(9, 2), decimal(10, 2), "at /: the reader's decimal(9,2) cannot read the writer's decimal(10,2)"},
		{decimal(12, 3), decimal(10, 2), "at /: the reader's decimal(12,3) cannot read the writer's decimal(10,2)"},
	} {
		if got := strings.Join(mustParse(t, c[0]).CanRead(mustParse(t, c[1])), "\n"); got != c[2] {
			t.Errorf("%s reading %s: %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range accepted {
		f.Add(source(text).Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(&schemas.Source{Kind: schemas.Avro, Text: text})
		if err != nil {
			return
		}
		again, err := Parse(&schemas.Source{Kind: schemas.Avro, Text: s.Normal()})
		if err != nil || again.Normal() != s.Normal() {
			t.Fatalf("%s does not parse to itself: %v", s.Normal(), err)
		}
		if reasons := s.CanRead(again); reasons != nil {
			t.Fatalf("it cannot read itself: %q", reasons)
		}
	})
}
