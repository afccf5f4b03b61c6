package delta

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestGate(t *testing.T) {
	versions := func(reader, writer int, lists string) string {
		return fmt.Sprintf(`{"protocol":{"minReaderVersion":%d,"minWriterVersion":%d%s}}`, reader, writer, lists)
	}
	writer := func(list string) string { return versions(1, 7, `,"writerFeatures":[`+list+`]`) }
	reader := func(list string) string {
		return versions(3, 7, `,"readerFeatures":[`+list+`],"writerFeatures":[`+list+`]`)
	}
	nested := func(typeName, metadata string) string {
		return metadataLine(`{"name":"l","nullable":true,"type":{"type":"array","elementType":{"type":"struct","fields":[`+
			`{"name":"x","type":`+typeName+`,"metadata":{`+metadata+`}}]}}}`, "")
	}
	const opens, lists = 1, 2
	for _, test := range []struct {
		protocol, metadata string
		refusal            string
		still              int // how far reading gets in spite of the refusal
	}{
		{protocol: versions(1, 1, "")},
		{protocol: versions(2, 6, "")},
		{protocol: writer(`"appendOnly","invariants","checkConstraints","generatedColumns","changeDataFeed"`)},
		{protocol: reader(`"vacuumProtocolCheck"`)},
		{metadata: metadataLine(idField, `"delta.appendOnly":"true","delta.enableChangeDataFeed":"true"`)},
		{metadata: nested(`"long"`, `"comment":"NOT NULL"`)},

		{protocol: versions(4, 7, ""), refusal: "reader version 4"},
		{protocol: reader(`"catalogManaged"`), refusal: `"catalogManaged"`},
		{protocol: reader(`"v2Checkpoint","deletionVectors","typeWidening","variantShredding"`)},
		{protocol: versions(1, 8, ""), refusal: "writer version 8", still: lists},
		{protocol: writer(`"icebergCompatV2"`), refusal: `"icebergCompatV2"`, still: lists},
		{protocol: writer(`"collations"`), refusal: `"collations"`, still: lists},
		{metadata: metadataLine(idField, `"delta.columnMapping.mode":"name"`), refusal: `"columnMapping"`, still: opens},
		{metadata: nested(`"long"`, `"delta.typeChanges":[]`)},
		{metadata: strings.Replace(metadataLine(idField, ""), "parquet", "orc", 1), refusal: `"orc"`, still: opens},
		{metadata: strings.Replace(metadataLine(idField, ""), "[]", `["day"]`, 1), refusal: `partitioning by "day"`, still: lists},
		{metadata: nested(`{"type":"map","keyType":"long","valueType":"void"}`, ""), refusal: `type "void"`, still: lists},
		{
			metadata: metadataLine(strings.Replace(idField, "id", "_change_type", 1), `"delta.enableChangeDataFeed":"true"`),
			refusal:  `"_change_type"`, still: lists,
		},
	} {
		t.Run(test.refusal, func(t *testing.T) {
			l := newLake(t)
			l.write(commitName(0), cmp.Or(test.protocol, plainProtocol), cmp.Or(test.metadata, metadataLine(idField, "")))
			table, err := Open(t.Context(), l, testDir)
			if test.refusal != "" && test.still < opens {
				wantError(t, err, ErrUnsupported, test.refusal)
				return
			}
			must(t, err)
			if test.refusal == "" {
				must(t, table.Writable())
				l.grow(table, 1)
				return
			}
			wantError(t, table.Writable(), ErrUnsupported, test.refusal)
			wantError(t, l.fail(table, Conflict, next(table, "f")), ErrUnsupported, `table "orders"`)
			equal(t, "log", l.names(), []string{commitName(0)})
			if _, err := table.Files(t.Context()); test.still < lists {
				wantError(t, err, ErrUnsupported, test.refusal)
			} else {
				must(t, err)
			}
		})
	}
}
