package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"lakeward/broker"
	"lakeward/internal/registry"
	"lakeward/internal/schemas"
	"lakeward/protocol/rest/internal/rawjson"
	"lakeward/protocol/rest/internal/serializer"
)

const (
	// workBytesMax bounds the memory for serializing one key or value.
	workBytesMax = 64 << 20
	// crowdedWait is how long a request waits for the registry with memory that others may need.
	crowdedWait = time.Second
)

// dataFormat is how a key or value is written in a request, as v3 spells it.
type dataFormat string

const (
	formatBinary     dataFormat = "BINARY"
	formatJSON       dataFormat = "JSON"
	formatString     dataFormat = "STRING"
	formatAvro       dataFormat = "AVRO"
	formatProtobuf   dataFormat = "PROTOBUF"
	formatJSONSchema dataFormat = "JSONSCHEMA"
)

var (
	schemaKinds   = map[dataFormat]schemas.Kind{formatAvro: schemas.Avro, formatProtobuf: schemas.Protobuf, formatJSONSchema: schemas.JSON}
	schemaFormats = map[schemas.Kind]dataFormat{schemas.Avro: formatAvro, schemas.Protobuf: formatProtobuf, schemas.JSON: formatJSONSchema}
)

// dataSpec is what a request says of its keys or its values.
type dataSpec struct {
	isKey bool
	// format may be left to the schema.
	format dataFormat
	// Without a subject, the strategy names it.
	subject, strategy string
	text              string
	id, version       int32
}

// codec writes the keys or values of one dataSpec.
type codec struct {
	isKey      bool
	format     dataFormat
	schema     registry.Found
	serializer serializer.Serializer
}

func side(isKey bool) string {
	if isKey {
		return "key"
	}
	return "value"
}

// workspace is the leased memory in which records become batches.
type workspace struct {
	call  *call
	lease *broker.Lease
	// spareBytes are leased and not yet used.
	spareBytes int
	// noRoom is why the last call of room failed.
	noRoom error
}

// room makes sure of memory that is needed only for a moment.
func (w *workspace) room(size int) error {
	const stepBytes = 16 << 10
	if w.noRoom = nil; size <= w.spareBytes {
		return nil
	}
	more, deadline := size-w.spareBytes+stepBytes, time.Now().Add(budgetWait)
	switch {
	case size > workBytesMax:
		w.noRoom = fmt.Errorf("%w: serializing it takes more than %d bytes of memory; send smaller records", broker.ErrTooLarge, workBytesMax)
	case w.lease == nil:
		w.lease, w.noRoom = w.call.broker.Reserve(w.call.Context(), deadline, more)
	default:
		w.noRoom = w.lease.Extend(w.call.Context(), deadline, more)
	}
	if w.noRoom == nil {
		w.spareBytes += more
	}
	return w.noRoom
}

// take is room for memory that stays in use.
func (w *workspace) take(size int) error {
	if err := w.room(size); err != nil {
		return err
	}
	w.spareBytes -= size
	return nil
}

// handOver returns the lease, and starts afresh.
func (w *workspace) handOver() *broker.Lease {
	lease := w.lease
	w.lease, w.spareBytes = nil, 0
	return lease
}

// codec finds or registers a spec's schema, if its format has one.
func (p *proxy) codec(w *workspace, spec dataSpec) (_ codec, err error) {
	result, kind := codec{isKey: spec.isKey, format: spec.format}, schemaKinds[spec.format]
	if kind == "" && spec.format != "" {
		return result, nil
	}
	wait := answerWait
	if !w.lease.Park() {
		wait = crowdedWait
	}
	ctx, cancel := context.WithTimeout(w.call.Context(), wait)
	defer cancel()
	find := func(q registry.Query) error {
		if result.schema, err = p.find(ctx, w.call.stream.Principal(), q); err != nil {
			return registryRefusal(spec, err)
		}
		return p.compile(&result, result.schema.Source)
	}
	// The subject's name may come from the schema. And no schema is registered that cannot be used.
	if spec.text != "" {
		err = p.compile(&result, &schemas.Source{Kind: kind, Text: spec.text})
	} else if spec.id != 0 && spec.strategy != "" {
		err = find(registry.Query{ID: spec.id})
	}
	if err != nil {
		return result, err
	}
	subject, err := spec.subjectIn(w.call.topic, result.serializer)
	if err != nil {
		return result, err
	}
	if err := find(registry.Query{Subject: subject, Kind: kind, Text: spec.text, ID: spec.id, Version: spec.version}); err != nil {
		return result, err
	}
	if result.format = schemaFormats[result.schema.Source.Kind]; kind != "" && result.format != spec.format {
		return result, proxyErrorf(codeRegistry, "the %s's schema, id %d, is for %s and not %s", side(spec.isKey), result.schema.ID, result.format, spec.format)
	}
	return result, nil
}

func (p *proxy) compile(c *codec, source *schemas.Source) error {
	size, err := registry.Measure(source)
	if err == nil {
		c.serializer, err = p.serializers.Get(source, size)
	}
	if err != nil {
		return proxyErrorf(codeInvalidSchema, "the %s's schema: %v", side(c.isKey), err)
	}
	return nil
}

// The strategies for a subject's name. A dataSpec leaves the first out.
const (
	strategyTopic       = "TOPIC_NAME"
	strategyRecord      = "RECORD_NAME"
	strategyTopicRecord = "TOPIC_RECORD_NAME"
)

func (s dataSpec) subjectIn(topic string, schema serializer.Serializer) (string, error) {
	switch {
	case s.strategy == "":
		return cmp.Or(s.subject, topic+"-"+side(s.isKey)), nil
	case schema == nil || schema.Name() == "":
		return "", fmt.Errorf("the %s's strategy %s needs the schema or schema_id of a named record; give one, or the subject", side(s.isKey), s.strategy)
	case s.strategy == strategyRecord:
		return schema.Name(), nil
	}
	return topic + "-" + schema.Name(), nil
}

func registryRefusal(spec dataSpec, err error) error {
	code, hint := codeRegistry, ""
	switch refusal, ok := errors.AsType[*registry.Error](err); {
	case !ok || refusal.Status() >= http.StatusInternalServerError:
		code, hint = http.StatusServiceUnavailable, "; send it again"
	case refusal.Code == registry.CodeForbidden:
		code = codeForbidden
	case spec == dataSpec{isKey: spec.isKey} && registry.Missing(err):
		hint = ` For data without a schema, add "type": "JSON", "STRING" or "BINARY"`
	}
	return proxyErrorf(code, "the %s's schema: %v%s", side(spec.isKey), err, hint)
}

// encode returns the bytes of a key or value, which may be a part of data.
func (c codec) encode(w *workspace, data rawjson.Value) (encoded []byte, err error) {
	if data.Kind() == rawjson.Null {
		return nil, nil
	}
	switch {
	case c.serializer != nil:
		if encoded, err = c.serializer.Serialize(c.schema.ID, data, w.room); w.noRoom != nil {
			err = w.noRoom
		}
	case c.format == formatJSON && c.isKey:
		// Equal keys must have equal bytes, however the request is laid out.
		var compact bytes.Buffer
		err = json.Compact(&compact, data)
		encoded = compact.Bytes()
	case c.format == formatJSON:
		encoded = data
	case c.format == formatString:
		encoded, err = data.Text()
	case c.format == formatBinary:
		encoded, err = fromBase64(data)
	case c.isKey:
		return nil, proxyErrorf(codeNoKeySchema, "it has a key, so the request needs a key_schema or a key_schema_id")
	default:
		return nil, proxyErrorf(codeNoValueSchema, "it has a value, so the request needs a value_schema or a value_schema_id")
	}
	if err != nil {
		return nil, fmt.Errorf("the %s: %w", side(c.isKey), err)
	}
	return encoded, nil
}

// fromBase64 takes both alphabets, with or without padding and line breaks.
func fromBase64(v rawjson.Value) ([]byte, error) {
	text, err := v.Text()
	if err != nil {
		return nil, fmt.Errorf("%w of base64", err)
	}
	alphabet := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	// Strictness catches most plain text that was sent by mistake.
	data, err := alphabet.Strict().AppendDecode([]byte{}, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, fmt.Errorf("%.40s is not base64; encode it, or send it in another format", v)
	}
	return data, nil
}

// fieldReader reads optional fields, and keeps the first fault.
type fieldReader struct{ err error }

func (f *fieldReader) text(name string, v rawjson.Value) string {
	if v.Kind() == rawjson.Null {
		return ""
	}
	text, err := v.Text()
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%q: %w", name, err)
	}
	return string(text)
}

// integer also takes digits in quotes, as the proxy does.
func (f *fieldReader) integer(name string, v rawjson.Value, least, otherwise int32) int32 {
	if v.Kind() == rawjson.Null {
		return otherwise
	}
	n, err := strconv.ParseInt(string(bytes.Trim(v, `"`)), 10, 32)
	if (err != nil || int32(n) < least) && f.err == nil {
		f.err = fmt.Errorf("%q is %.40s, and must be an integer of at least %d", name, v, least)
	}
	return int32(n)
}
