package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"lakeward/internal/config"
	"lakeward/internal/delta"
)

// Real servers are in integration/. These tests have what those do not do on request.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var orders = Name{"", "raw", "orders"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func connect(t *testing.T, c config.Catalogs) *Client {
	t.Helper()
	client, err := Connect(t.Context(), c)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func structOf(fields ...delta.Field) *delta.Type {
	return &delta.Type{Kind: delta.Struct, Fields: fields}
}

func column(name string, kind delta.Kind) delta.Field {
	return delta.Field{Name: name, Type: &delta.Type{Kind: kind}, Nullable: true}
}

func TestSoughtNames(t *testing.T) {
	for _, c := range []struct {
		kind        config.CatalogKind
		topic, want string
	}{
		{config.Hive, "Sales.Orders", "sales.orders"},
		{config.Hive, "hive_metastore.a.b", "a.b"},
		{config.Hive, "other.a.b", "other.a.b"},
		{config.Glue, "123456789012.a.b", "123456789012.a.b"},
		{config.Unity, "main.A.b", "main.A.b"},
		{config.Unity, "a.b", ""},
		{config.Glue, "other.a.b", ""},
		{config.Hive, "a", ""},
		{config.Hive, "a..b", ""},
		{config.Hive, "a.b.c.d", ""},
	} {
		name, err := (&Client{kind: c.kind}).SoughtName(c.topic, config.TopicCatalog{})
		if c.want == "" && !errors.Is(err, ErrMissing) || c.want != "" && name.String() != c.want {
			t.Errorf("%+v: got %v, %v", c, name, err)
		}
	}
}

func TestLocationsAsCatalogsHoldThem(t *testing.T) {
	for text, want := range map[string]string{
		"s3a://b/t/": "s3://b/t", "file:/a b/50%25": "/a b/50%25", "file:///t": "/t", "file://localhost/t": "/t",
		"abfss://c@acct.dfs.core.windows.net/t": "abfss://c@acct.dfs.core.windows.net/t",
		// None of these may become a path on this machine.
		"": "", "t": "", "/user/hive/t": "", "/a:/b": "", "hdfs://nn/t": "", "dbfs:/t": "", "file://host/t": "", "file:t": "", "x/y://z": "", "file:s3://b/t": "",
	} {
		if got, err := parseLocation(text); got != want || want == "" && !errors.As(err, new(UnfitError)) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	got := []string{hadoopLocation("s3://b/t", "s3a"), hadoopLocation("gs://b/t", "s3a"), unityLocation("s3://b/a b"), unityLocation("/50%")}
	if fmt.Sprint(got) != "[s3a://b/t gs://b/t s3://b/a%20b file:///50%25]" {
		t.Errorf("got %q", got)
	}
}

func TestColumns(t *testing.T) {
	schema := structOf(column("Day", delta.Date), column("n", delta.Integer), column("at", delta.TimestampNTZ), column("a-b", delta.Long),
		delta.Field{Name: "s", Type: structOf(column("x`y", delta.Byte))},
		delta.Field{Name: "long", Type: structOf(column(strings.Repeat("x", 50), delta.String))},
		delta.Field{Name: "d", Type: &delta.Type{Kind: delta.Decimal, Precision: 10, Scale: 2}})
	if got := fmt.Sprint(hiveColumns(schema, 50, []string{"day"})); got != "[{n int} {at timestamp} {d decimal(10,2)}]" {
		t.Errorf("for Hive: %s", got)
	}
	c, err := unityColumns(Table{Schema: schema, Partitions: []string{"n"}}, nil)
	must(t, err)
	got := fmt.Sprint(c[0].PartitionIndex, *c[1].PartitionIndex, []string{c[1].TypeName, c[2].TypeName, c[3].TypeName, c[4].TypeText}, c[6].Precision, c[6].Scale)
	if got != "<nil> 0 [INT TIMESTAMP_NTZ LONG struct<`x``y`:tinyint>] 10 2" {
		t.Errorf("for Unity Catalog: %s", got)
	}
}

// oneEntry is a catalog that fails a test if it is changed.
type oneEntry struct {
	api
	entry
}

func (o oneEntry) get(context.Context, Name) (entry, error) { return o.entry, nil }

func TestEntriesThatAreLeftAlone(t *testing.T) {
	deltas := map[string]string{providerProperty: "DELTA"}
	for _, c := range []struct {
		entry          entry
		register, find string
	}{
		{hiveEntry(externalType, "s3a://b/other", deltas, nil), "it points to", ""},
		{hiveEntry("MANAGED_TABLE", "s3a://b/t", deltas, nil), "no external table", ""},
		{hiveEntry(externalType, "s3a://b/t", map[string]string{"table_type": "ICEBERG"}, nil), "not describe a Delta table", `"ICEBERG", not Delta`},
		{hiveEntry("GOVERNED", "s3a://b/t", deltas, nil), "no external table", "manages its transactions"},
		{hiveEntry(externalType, "", deltas, nil), "not describe a Delta table", "not a full URL"},
	} {
		client := &Client{api: oneEntry{entry: c.entry}}
		wantError(t, client.Register(t.Context(), orders, Table{Location: "s3://b/t"}), c.register)
		if _, err := client.Find(t.Context(), orders); c.find == "" {
			must(t, err)
		} else {
			wantError(t, err, c.find)
		}
	}
}
