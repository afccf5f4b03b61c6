//go:build ignore

// This runs protoc-gen-go's generator without protoc, at the version in go.mod.
package main

import (
	"log"
	"os"

	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/pluginpb"

	"lakeward/internal/schemas"
	"lakeward/internal/schemas/protobuf"
)

func main() {
	if err := generate("shapes.proto", "shapes.pb.go"); err != nil {
		log.Fatal(err)
	}
}

func generate(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	schema, err := protobuf.Parse(&schemas.Source{Kind: schemas.Protobuf, Text: string(text)})
	if err != nil {
		return err
	}
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: []string{from}}
	for _, file := range schema.Files() {
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	request.ProtoFile[len(request.ProtoFile)-1].Name = &from
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	code, err := gengo.GenerateFile(plugin, plugin.FilesByPath[from]).Content()
	if err != nil {
		return err
	}
	return os.WriteFile(to, code, 0o644)
}
