package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
)

const namespace = "bench"

// Schemas describe a workload's rows to each kind of reader.
type Schemas struct {
	Avro, Protobuf string
	// DescriptorSet is Protobuf compiled, with its imports, and Message the row's full name in it.
	DescriptorSet []byte
	Message       string
	// SparkDDL is for Spark's from_json.
	SparkDDL string
}

var typeNames = [...]struct {
	avro            any
	protobuf, spark string
}{
	longKind:      {"long", "int64", "BIGINT"},
	doubleKind:    {"double", "double", "DOUBLE"},
	booleanKind:   {"boolean", "bool", "BOOLEAN"},
	stringKind:    {"string", "string", "STRING"},
	timestampKind: {map[string]string{"type": "long", "logicalType": "timestamp-millis"}, "google.protobuf.Timestamp", "TIMESTAMP"},
	stringsKind:   {map[string]string{"type": "array", "items": "string"}, "repeated string", "ARRAY<STRING>"},
}

// Schemas returns the schemas of the rows, whatever their format.
func (d Data) Schemas(ctx context.Context) (Schemas, error) {
	if d.Variant != Long {
		// No other variant changes the columns, and one would shuffle them.
		d.Variant = Plain
	}
	row, name := d.source()(), typeName(d.Workload.Name)
	record := avroRecord(name, row)
	record["namespace"] = namespace
	avro, err := json.Marshal(record)
	if err != nil {
		return Schemas{}, err
	}
	s := Schemas{Avro: string(avro), Message: namespace + "." + name, SparkDDL: sparkColumns(row, " ")}
	s.Protobuf = protobufMessage(name, row, "")
	if strings.Contains(s.Protobuf, typeNames[timestampKind].protobuf) {
		s.Protobuf = "import \"google/protobuf/timestamp.proto\";\n\n" + s.Protobuf
	}
	s.Protobuf = "syntax = \"proto3\";\npackage " + namespace + ";\n\n" + s.Protobuf
	if s.DescriptorSet, err = compile(ctx, d.Workload.Name+".proto", s.Protobuf); err != nil {
		return Schemas{}, fmt.Errorf("compiling the Protobuf schema of %s: %w", d.Workload.Name, err)
	}
	return s, nil
}

func typeName(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

// nullable is false for a list, which schemas leave empty instead.
func (f *field) nullable() bool { return f.optional && f.kind != stringsKind }

func avroRecord(name string, o *object) map[string]any {
	var fields []map[string]any
	for _, f := range o.fields {
		entry := map[string]any{"name": f.name}
		if f.kind == objectKind {
			entry["type"] = avroRecord(typeName(f.name), f.object)
		} else {
			entry["type"] = typeNames[f.kind].avro
		}
		if f.nullable() {
			entry["type"], entry["default"] = []any{"null", entry["type"]}, nil
		}
		fields = append(fields, entry)
	}
	return map[string]any{"type": "record", "name": name, "fields": fields}
}

func protobufMessage(name string, o *object, indent string) string {
	var nested, fields string
	for i, f := range o.fields {
		declared := typeName(f.name)
		if f.kind == objectKind {
			nested += protobufMessage(declared, f.object, indent+"  ")
		} else {
			declared = typeNames[f.kind].protobuf
		}
		if f.nullable() {
			declared = "optional " + declared
		}
		fields += fmt.Sprintf("%s  %s %s = %d;\n", indent, declared, f.name, i+1)
	}
	return indent + "message " + name + " {\n" + nested + fields + indent + "}\n"
}

func sparkColumns(o *object, separator string) string {
	columns := make([]string, len(o.fields))
	for i, f := range o.fields {
		if columns[i] = "`" + f.name + "`" + separator; f.kind == objectKind {
			columns[i] += "STRUCT<" + sparkColumns(f.object, ": ") + ">"
		} else {
			columns[i] += typeNames[f.kind].spark
		}
	}
	return strings.Join(columns, ", ")
}

func compile(ctx context.Context, path, text string) ([]byte, error) {
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{path: text})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(ctx, path)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	for imports, i := files[0].Imports(), 0; i < imports.Len(); i++ {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(imports.Get(i)))
	}
	set.File = append(set.File, protodesc.ToFileDescriptorProto(files[0]))
	return proto.Marshal(&set)
}
