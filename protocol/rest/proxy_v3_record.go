package rest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakeward/internal/entry"
	"lakeward/protocol/rest/internal/rawjson"
)

var (
	recordFieldsV3 = []string{"partition_id", "headers", "key", "value", "timestamp"}
	headerFieldsV3 = []string{"name", "value"}
	dataFieldsV3   = []string{"type", "subject", "subject_name_strategy", "schema_id", "schema_version", "schema", "data"}
	formatsV3      = []dataFormat{formatBinary, formatJSON, formatString, formatAvro, formatProtobuf, formatJSONSchema}
)

// recordV3 is one record of a stream, ready for a batch.
type recordV3 struct {
	key, value      []byte
	headers         []entry.RecordHeader
	timestampMillis int64
	report          *deliveryReport
}

// deliveryReport answers one record.
type deliveryReport struct {
	Code      int         `json:"error_code"`
	Cluster   string      `json:"cluster_id"`
	Topic     string      `json:"topic_name"`
	Partition int32       `json:"partition_id"`
	Offset    int64       `json:"offset"`
	Timestamp string      `json:"timestamp"`
	Key       *dataReport `json:"key,omitempty"`
	Value     *dataReport `json:"value,omitempty"`

	// err takes the place of all the above.
	err error
}

type dataReport struct {
	Format    dataFormat `json:"type,omitempty"`
	Subject   string     `json:"subject,omitempty"`
	ID        int32      `json:"schema_id,omitempty"`
	Version   int32      `json:"schema_version,omitempty"`
	SizeBytes int        `json:"size"`
}

// parserV3 turns a stream's objects into records.
type parserV3 struct {
	workspace
	proxy *proxy
	// lookups has the last key's and the last value's, which the next ones mostly repeat.
	lookups map[bool]lookup
}

type lookup struct {
	spec  dataSpec
	codec codec
	err   error
}

func (p *parserV3) parse(object []byte) (r recordV3, err error) {
	// The serialized record and its copy in the batch are each about as large.
	if err := p.take(2*len(object) + runBytes); err != nil {
		return r, err
	}
	whole, err := rawjson.Parse(object)
	if err != nil {
		return r, fmt.Errorf("the record: %w", err)
	}
	var partition, headers, key, value, timestamp rawjson.Value
	f := fieldReader{whole.Fields(recordFieldsV3, &partition, &headers, &key, &value, &timestamp)}
	r.report = &deliveryReport{Partition: f.integer("partition_id", partition, 0, 0)}
	written := f.text("timestamp", timestamp)
	if f.err != nil {
		return r, fmt.Errorf("the record: %w", f.err)
	}
	instant := time.Now()
	if r.timestampMillis = -1; timestamp.Kind() != rawjson.Null {
		if instant, err = time.Parse(time.RFC3339, strings.ToUpper(written)); err != nil || instant.UnixMilli() < 0 {
			return r, fmt.Errorf("the timestamp %.40s must be like 2026-08-20T05:45:00Z, and not before 1970", timestamp)
		}
		r.timestampMillis = instant.UnixMilli()
	}
	r.report.Timestamp = instant.UTC().Format("2006-01-02T15:04:05.999Z")
	if r.headers, err = p.headers(headers); err != nil {
		return r, err
	}
	if r.key, r.report.Key, err = p.data(key, true); err != nil {
		return r, err
	}
	if r.value, r.report.Value, err = p.data(value, false); err != nil {
		return r, err
	}
	// A schema's defaults can make it larger.
	return r, p.take(2 * max(0, len(r.key)+len(r.value)-len(object)))
}

func (p *parserV3) headers(list rawjson.Value) (headers []entry.RecordHeader, err error) {
	const headerBytes = 128
	switch list.Kind() {
	case rawjson.Null:
		return nil, nil
	case rawjson.Array:
	default:
		return nil, errors.New(`the headers must be an array like [{"name":"a","value":"BASE64"}]`)
	}
	for header := range list.Elements() {
		var name, value rawjson.Value
		f := fieldReader{header.Fields(headerFieldsV3, &name, &value)}
		h := entry.RecordHeader{Key: f.text("name", name)}
		switch {
		case f.err != nil:
		case name.Kind() == rawjson.Null:
			f.err = errors.New("it has no name")
		case value.Kind() != rawjson.Null:
			h.Value, f.err = fromBase64(value)
		}
		if err := cmp.Or(f.err, p.take(headerBytes)); err != nil {
			return nil, fmt.Errorf("header %d: %w", len(headers), err)
		}
		headers = append(headers, h)
	}
	return headers, nil
}

func (p *parserV3) data(object rawjson.Value, isKey bool) ([]byte, *dataReport, error) {
	if object.Kind() == rawjson.Null {
		return nil, nil, nil
	}
	spec, data, err := readSpec(object, isKey)
	if err != nil {
		return nil, nil, fmt.Errorf("the %s: %w", side(isKey), err)
	}
	if data.Kind() == rawjson.Null && spec == (dataSpec{isKey: isKey}) {
		return nil, nil, nil
	}
	last, known := p.lookups[isKey]
	if !known || last.spec != spec {
		last.spec = spec
		last.codec, last.err = p.proxy.codec(&p.workspace, spec)
		p.lookups[isKey] = last
	}
	if last.err != nil {
		return nil, nil, last.err
	}
	encoded, err := last.codec.encode(&p.workspace, data)
	schema := last.codec.schema
	return encoded, &dataReport{last.codec.format, schema.Subject, schema.ID, schema.Version, len(encoded)}, err
}

func readSpec(object rawjson.Value, isKey bool) (spec dataSpec, data rawjson.Value, err error) {
	var format, subject, strategy, id, version, text rawjson.Value
	f := fieldReader{object.Fields(dataFieldsV3, &format, &subject, &strategy, &id, &version, &text, &data)}
	spec = dataSpec{
		isKey: isKey, format: dataFormat(strings.ToUpper(f.text("type", format))),
		subject: f.text("subject", subject), strategy: f.text("subject_name_strategy", strategy), text: f.text("schema", text),
		id: f.integer("schema_id", id, 1, 0), version: f.integer("schema_version", version, 1, 0),
	}
	strategies := []string{strategyTopic, strategyRecord, strategyTopicRecord}
	switch plain := spec.format != "" && schemaKinds[spec.format] == ""; {
	case f.err != nil:
		err = f.err
	case spec.format != "" && !slices.Contains(formatsV3, spec.format):
		err = fmt.Errorf("its type %.40s is none of %q", format, formatsV3)
	case spec.strategy != "" && !slices.Contains(strategies, spec.strategy):
		err = fmt.Errorf("its subject_name_strategy %.40s is none of %q", strategy, strategies)
	case plain && spec != dataSpec{isKey: isKey, format: spec.format}:
		err = fmt.Errorf("the type %s has no schema or subject; leave them out, or change the type", spec.format)
	case spec.subject != "" && spec.strategy != "":
		err = errors.New("give a subject or a subject_name_strategy, not both")
	case spec.id != 0 && spec.version != 0, spec.text != "" && (spec.id != 0 || spec.version != 0):
		err = errors.New("give only one of schema, schema_id and schema_version")
	case spec.text != "" && spec.format == "":
		err = errors.New("a schema needs its type: AVRO, PROTOBUF or JSONSCHEMA")
	case spec.strategy == strategyTopic:
		spec.strategy = ""
	}
	return spec, data, err
}
