package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/schemas"
)

// The limits on a schema together with all that it imports.
const (
	BytesMax = 8 << 20
	FilesMax = 1000

	nestingMax = 100
	// parseTimeMax is checked between files.
	parseTimeMax = 30 * time.Second
)

// rootName is the path of a schema that names none, as in Confluent's registry.
const rootName = "default"

// Schema is a parsed schema. It is shared and never changed.
type Schema struct {
	files []protoreflect.FileDescriptor
	// text is empty if the schema came as a descriptor.
	text string
	// unlinked are the custom options that were left out of the descriptor.
	unlinked []byte
}

// File returns the schema's own file.
func (s *Schema) File() protoreflect.FileDescriptor { return s.files[len(s.files)-1] }

// Files returns File and all that it imports, each after its own imports.
func (s *Schema) Files() []protoreflect.FileDescriptor { return s.files }

// Parse returns an error whose text is fit for whoever registers the schema.
func Parse(source *schemas.Source) (schema *Schema, err error) {
	// The libraries trust a descriptor to come from protoc, and some damage makes them panic.
	defer func() {
		if cause := recover(); cause != nil {
			schema, err = nil, fmt.Errorf("the Protobuf schema is malformed (%v); check it with protoc", cause)
		}
	}()
	l := loader{sources: flatten(source), linked: map[string]linker.File{}, deadline: time.Now().Add(parseTimeMax)}
	if _, err := l.load(rootName, source.Text, true); err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	return &l.schema, nil
}

// flatten returns all references by their paths. A path can only mean one file,
// so where two versions of it are referred to, the nearer one is taken.
func flatten(root *schemas.Source) map[string]*schemas.Source {
	all := map[string]*schemas.Source{}
	for queue := []*schemas.Source{root}; len(queue) > 0; queue = queue[1:] {
		for _, path := range slices.Sorted(maps.Keys(queue[0].References)) {
			if source := queue[0].References[path]; source != nil && all[path] == nil {
				all[path] = source
				queue = append(queue, source)
			}
		}
	}
	return all
}

// loader links a schema's files one by one, on the caller's goroutine.
type loader struct {
	schema   Schema
	sources  map[string]*schemas.Source
	registry protoregistry.Files
	// linked has nil for a file whose imports are still being loaded.
	linked   map[string]linker.File
	bytes    int
	deadline time.Time
}

func (l *loader) load(path, text string, root bool) (linker.File, error) {
	if l.bytes += len(text); l.bytes > BytesMax {
		return nil, fmt.Errorf("it takes more than %d MiB with its imports; leave out what the records do not use", BytesMax>>20)
	}
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty; give .proto text or a FileDescriptorProto in base64")
	}
	if file := decodeDescriptor(text); file != nil {
		if !root || file.GetName() == "" || l.sources[file.GetName()] != nil {
			file.Name = &path
		}
		imports, err := l.importAll(file.Dependency)
		if err != nil {
			return nil, err
		}
		return l.add(file, imports)
	}
	parsed, err := parseText(path, text)
	if err != nil {
		return nil, err
	}
	imports, err := l.importAll(parsed.FileDescriptorProto().Dependency)
	if err != nil {
		return nil, err
	}
	file, unlinked, err := linkText(parsed, imports)
	if err != nil {
		return nil, err
	}
	if root {
		l.schema.text, l.schema.unlinked = text, unlinked
	}
	return l.add(file, imports)
}

// decodeDescriptor returns nil for all but a FileDescriptorProto in base64. No
// .proto text is base64: each of its statements has a ';' or a '{'.
func decodeDescriptor(text string) *descriptorpb.FileDescriptorProto {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	if err != nil {
		return nil
	}
	file := new(descriptorpb.FileDescriptorProto)
	options := proto.UnmarshalOptions{RecursionLimit: nestingMax, Resolver: new(protoregistry.Types)}
	if options.Unmarshal(data, file) != nil || file.Name == nil && len(file.MessageType)+len(file.EnumType) == 0 {
		return nil
	}
	file.SourceCodeInfo = nil
	return file
}

func (l *loader) importAll(paths []string) (linker.Files, error) {
	var files linker.Files
	for _, path := range paths {
		file, seen := l.linked[path]
		switch {
		case seen && file == nil:
			return nil, fmt.Errorf("%.200q imports itself, directly or through other files", path)
		case !seen && len(l.linked) >= FilesMax:
			return nil, fmt.Errorf("it imports more than %d files; leave out what the records do not use", FilesMax)
		case !seen:
			l.linked[path] = nil
			var err error
			if file, err = l.importOne(path); err != nil {
				return nil, err
			}
			l.linked[path] = file
		}
		files = append(files, file)
	}
	return files, nil
}

func (l *loader) importOne(path string) (linker.File, error) {
	source, compiled := l.sources[path], compiledFile(path)
	switch {
	// Options only link against the one descriptor.proto that the libraries have.
	case compiled != nil && (source == nil || strings.HasPrefix(path, "google/protobuf/")):
		var paths []string
		for i := range compiled.Imports().Len() {
			paths = append(paths, compiled.Imports().Get(i).Path())
		}
		imports, err := l.importAll(paths)
		if err != nil {
			return nil, err
		}
		return l.register(compiled, imports)
	case source != nil && source.Kind != schemas.Protobuf:
		return nil, fmt.Errorf("the import %.200q refers to a schema of type %s", path, source.Kind)
	case source != nil:
		return l.load(path, source.Text, false)
	case confluentFiles[path] != "":
		return l.load(path, confluentFiles[path], false)
	default:
		return nil, fmt.Errorf("the import %.200q is not built in and no reference has that name; add one", path)
	}
}

func (l *loader) add(file *descriptorpb.FileDescriptorProto, imports linker.Files) (linker.File, error) {
	built, err := protodesc.NewFile(file, &l.registry)
	if err != nil {
		return nil, fmt.Errorf("%.200s: %w", file.GetName(), err)
	}
	return l.register(built, imports)
}

func (l *loader) register(file protoreflect.FileDescriptor, imports linker.Files) (linker.File, error) {
	if time.Now().After(l.deadline) {
		return nil, fmt.Errorf("parsing it takes more than %s; leave out what the records do not use", parseTimeMax)
	}
	if err := l.registry.RegisterFile(file); err != nil {
		return nil, err
	}
	l.schema.files = append(l.schema.files, file)
	return linker.NewFile(file, imports)
}
