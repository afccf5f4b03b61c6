package lakewriter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/config"
	"lakeward/lakewriter/internal/protobuf/shapes"
)

func TestLoadUnframed(t *testing.T) {
	root := t.TempDir()
	write := func(name, content string) {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{
		File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(shapes.File_shapes_proto)},
	})
	write("set.binpb", string(set))
	write("shop/order.PROTO", "\ufeffpackage shop;\r\nimport \"shop/item.proto\";\r\nmessage Order { optional Item item = 1; }\r\n")
	write("shop/item.proto", `package shop; import "id.proto"; message Item { optional Id id = 1; message Id {} }`)
	write("shop/id.proto", `message Id { optional int32 n = 1; }`)
	write("twice.proto", `message A { message B {} } message C { message B {} }`)
	write("lost.proto", `import "no/such.proto";`)
	write("broken.proto", "\nmessage {")
	write("a.avsc", "\ufeff"+`{"type":"record","name":"A","fields":[{"name":"a","type":"long"}]}`)
	write("notes.txt", "message A {}")
	load := func(name, message string, format config.Format) string {
		m, err := loadUnframed(config.Topic{Schema: filepath.Join(root, name), Message: message, Format: format})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint("first ", m.Bind(nil).Type().Fields[0].Name)
	}
	for _, c := range [][4]string{
		{"shop/order.PROTO", "", "auto", "first item"},
		{"shop/order.PROTO", " .shop.Item", "protobuf", "first id"},
		{"shop/order.PROTO", "Id", "auto", "first n"},
		{"shop/order.PROTO", "", "json", "set `format` to protobuf or auto"},
		{"set.binpb", "Customer", "auto", "first name"},
		{"set.binpb", "", "auto", "several messages; set `message` to one of shapes.Nested, "},
		{"twice.proto", "B", "auto", "one of A.B, C.B"},
		{"twice.proto", "D", "auto", `no message "D"; set ` + "`message` to one of A, A.B, C, C.B"},
		{"lost.proto", "", "auto", `lost.proto imports "no/such.proto": there is no such file`},
		{"broken.proto", "", "auto", "broken.proto:2:9: syntax error"},
		{"a.avsc", "", "auto", "first a"},
		{"a.avsc", "A", "avro", "remove the `message` setting"},
		{"notes.txt", "", "auto", "it is not a descriptor set"},
		{"shop", "", "auto", "is not a regular file"},
		{"absent.proto", "", "auto", "no such file"},
	} {
		if got := load(c[0], c[1], config.Format(c[2])); !strings.Contains(got, c[3]) {
			t.Errorf("%q: got %s", c, got)
		}
	}

	settings := config.Topic{Schema: filepath.Join(root, "shop/order.PROTO"), Message: "Id", Format: config.FormatAuto}
	first, _ := loadUnframed(settings)
	if again, _ := loadUnframed(settings); again != first {
		t.Error("the same files were compiled again")
	}
	write("shop/id.proto", `message Id { optional int32 m = 1; }`)
	if got := load("shop/order.PROTO", "Id", config.FormatAuto); got != "first m" {
		t.Errorf("after an import changed: %s", got)
	}
}
