package lakewriter

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/config"
	"lakeward/internal/schemas"
	protoschema "lakeward/internal/schemas/protobuf"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/protobuf"
	"lakeward/lakewriter/internal/typed"
)

// unframedKeptMax bounds the cache of loaded schemas. A full one starts afresh.
const unframedKeptMax = 256

// unframedCache spares each session the compilation, for as long as the files stay the same.
var unframedCache struct {
	sync.Mutex
	bySettings map[unframedSettings]*unframedSchema
}

type unframedSettings struct {
	path, message string
	format        config.Format
}

type unframedSchema struct {
	message typed.Message
	// files has the content of all that were read, by path.
	files map[string][]byte
	bytes int
}

// CheckSchemaFile says what is wrong with the file that a topic's schema setting names, if anything.
func CheckSchemaFile(settings config.Topic) error {
	_, err := loadUnframed(settings)
	return err
}

// loadUnframed returns the message that a topic's settings name, or nil.
func loadUnframed(settings config.Topic) (typed.Message, error) {
	if settings.Schema == "" {
		return nil, nil
	}
	key := unframedSettings{settings.Schema, settings.Message, settings.Format}
	cache := &unframedCache
	cache.Lock()
	defer cache.Unlock()
	if kept := cache.bySettings[key]; kept != nil && kept.unchanged() {
		return kept.message, nil
	}
	loaded := &unframedSchema{files: map[string][]byte{}}
	var err error
	if loaded.message, err = loaded.load(key); err != nil {
		return nil, fmt.Errorf("schema file %s: %w", key.path, err)
	}
	if cache.bySettings == nil || len(cache.bySettings) >= unframedKeptMax {
		cache.bySettings = map[unframedSettings]*unframedSchema{}
	}
	cache.bySettings[key] = loaded
	return loaded.message, nil
}

func (u *unframedSchema) unchanged() bool {
	var again unframedSchema
	for path, content := range u.files {
		if now, err := again.read(path); err != nil || !bytes.Equal(now, content) {
			return false
		}
	}
	return true
}

func (u *unframedSchema) read(path string) ([]byte, error) {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	content, err := io.ReadAll(io.LimitReader(file, protoschema.BytesMax+1))
	if u.bytes += len(content); u.bytes > protoschema.BytesMax || len(u.files) > protoschema.FilesMax {
		return nil, fmt.Errorf("with its imports it has more than %d MiB or %d files; leave out what the records do not use",
			protoschema.BytesMax>>20, protoschema.FilesMax)
	}
	if u.files != nil {
		u.files[path] = content
	}
	return content, err
}

func (u *unframedSchema) load(settings unframedSettings) (typed.Message, error) {
	content, err := u.read(settings.path)
	if err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(settings.path))
	format := config.FormatProtobuf
	if extension == ".avsc" || extension == ".json" {
		format = config.FormatAvro
	}
	if settings.format != format && settings.format != config.FormatAuto && settings.format != "" {
		return nil, fmt.Errorf("it is read as %s, and the topic's format is %s; set `format` to %[1]s or auto", format, settings.format)
	}
	source := &schemas.Source{Kind: schemas.Protobuf, References: map[string]*schemas.Source{}}
	switch {
	case format == config.FormatAvro:
		return loadAvro(content, settings.message)
	case extension == ".proto":
		source.Text = string(content)
		err = u.addImports(source.References, filepath.Dir(settings.path), filepath.Base(settings.path), source.Text)
	default:
		err = addDescriptors(source, content)
	}
	if err != nil {
		return nil, err
	}
	return protobuf.Named(source, settings.message)
}

func loadAvro(content []byte, message string) (typed.Message, error) {
	if message != "" {
		return nil, errors.New("an Avro schema describes one type; remove the `message` setting")
	}
	schema, err := avro.Compile(&schemas.Source{Kind: schemas.Avro, Text: strings.TrimPrefix(string(content), "\ufeff")})
	if err != nil {
		return nil, err
	}
	selected, _, err := schema.Select(nil)
	return selected, err
}

// addImports adds all that a file imports, directly or not.
func (u *unframedSchema) addImports(found map[string]*schemas.Source, directory, name, text string) error {
	imports, err := protoschema.Imports(name, text)
	if err != nil {
		return err
	}
	for _, path := range imports {
		if found[path] != nil || protoschema.IsBuiltIn(path) {
			continue
		}
		content, err := u.readImport(directory, path)
		if err != nil {
			return fmt.Errorf("%s imports %q: %w", name, path, err)
		}
		found[path] = &schemas.Source{Kind: schemas.Protobuf, Text: string(content)}
		if err := u.addImports(found, directory, path, found[path].Text); err != nil {
			return err
		}
	}
	return nil
}

// readImport looks beside the schema's file and then, as shop/v1/order.proto imports
// "shop/v1/item.proto", in the directories above it.
func (u *unframedSchema) readImport(directory, path string) ([]byte, error) {
	if !filepath.IsLocal(path) {
		return nil, errors.New(`an import must be a relative path without ".."`)
	}
	root, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	for ; ; root = filepath.Dir(root) {
		if content, err := u.read(filepath.Join(root, path)); !errors.Is(err, fs.ErrNotExist) {
			return content, err
		}
		if root == filepath.Dir(root) {
			return nil, fmt.Errorf("there is no such file in %s or above it; put it there, or name a descriptor set", directory)
		}
	}
}

// addDescriptors makes a source that imports all the files of a descriptor set.
func addDescriptors(source *schemas.Source, content []byte) error {
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(content, &set) != nil || len(set.File) == 0 {
		return errors.New("it is not a descriptor set, and its name ends in neither .proto nor .avsc; " +
			"rename it, or make a set with protoc --include_imports --descriptor_set_out")
	}
	all := &descriptorpb.FileDescriptorProto{Name: proto.String("descriptor set")}
	for _, file := range set.File {
		if source.References[file.GetName()] != nil {
			continue // sets are joined by concatenation
		}
		file.SourceCodeInfo = nil
		text, err := descriptorText(file)
		if err != nil {
			return err
		}
		source.References[file.GetName()] = &schemas.Source{Kind: schemas.Protobuf, Text: text}
		all.Dependency = append(all.Dependency, file.GetName())
	}
	for _, file := range set.File {
		for _, path := range file.Dependency {
			if source.References[path] == nil && !protoschema.IsBuiltIn(path) {
				return fmt.Errorf("the set lacks %q, which %s imports; make it with protoc --include_imports", path, file.GetName())
			}
		}
	}
	var err error
	source.Text, err = descriptorText(all)
	return err
}

func descriptorText(file *descriptorpb.FileDescriptorProto) (string, error) {
	data, err := proto.Marshal(file)
	return base64.StdEncoding.EncodeToString(data), err
}
