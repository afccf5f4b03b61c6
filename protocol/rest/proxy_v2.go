package rest

import (
	"bufio"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"

	"lakeward/broker"
	"lakeward/internal/entry"
	"lakeward/protocol/rest/internal/rawjson"
)

const (
	// runsMax bounds how often a request's records change partition. Each run is a batch.
	runsMax = 10_000
	// runBytes is about what a batch costs beside its records.
	runBytes = 512
)

var formatsV2 = map[string]dataFormat{
	"application/vnd.kafka.json.v2+json":       formatJSON,
	"application/vnd.kafka.binary.v2+json":     formatBinary,
	"application/vnd.kafka.avro.v2+json":       formatAvro,
	"application/vnd.kafka.protobuf.v2+json":   formatProtobuf,
	"application/vnd.kafka.jsonschema.v2+json": formatJSONSchema,
}

var (
	requestFieldsV2 = []string{"records", "key_schema", "key_schema_id", "value_schema", "value_schema_id"}
	recordFieldsV2  = []string{"key", "value", "partition"}
)

// requestV2 is one request on its way to batches, which keep its records' order.
type requestV2 struct {
	workspace
	key, value codec
	// partition is that of the records which name none.
	partition int32
	runs      []run
	sizeBytes int
}

// run is consecutive records of one partition.
type run struct {
	partition int32
	entry.Builder
}

// produceV2 stores all of a request's records or none.
func (p *proxy) produceV2(c *call) (any, error) {
	mediaType, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type")) // A broken one is unknown.
	format := formatsV2[mediaType]
	if format == "" {
		return nil, proxyErrorf(http.StatusUnsupportedMediaType,
			"the Content-Type is %.100q; send application/vnd.kafka.json.v2+json, or binary, avro, protobuf or jsonschema in place of the first json", mediaType)
	}
	r := requestV2{workspace: workspace{call: c}}
	if text := c.PathValue("partition"); text != "" {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%w: %.40q", broker.ErrUnknownPartition, text)
		}
		r.partition = int32(n)
	}
	lease, body, err := c.readBody(bodyBytesMax)
	if err != nil {
		return nil, err
	}
	r.lease, r.spareBytes = lease, len(body)
	defer func() { r.handOver().Release() }()
	records, err := r.open(p, format, body)
	if err != nil {
		return nil, err
	}
	if err := r.addAll(records); err != nil {
		return nil, err
	}
	return nil, r.store()
}

// open reads all but the records, which it returns.
func (r *requestV2) open(p *proxy, format dataFormat, body []byte) (records rawjson.Value, err error) {
	const example = `send JSON like {"records":[{"value":…}]}`
	request, err := rawjson.Parse(body)
	if len(body) == 0 {
		return nil, proxyErrorf(http.StatusUnprocessableEntity, "the body is empty; %s", example)
	} else if err != nil {
		return nil, fmt.Errorf("the body: %w", err)
	}
	var keyText, keyID, valueText, valueID rawjson.Value
	f := fieldReader{request.Fields(requestFieldsV2, &records, &keyText, &keyID, &valueText, &valueID)}
	key := dataSpec{isKey: true, format: format, text: f.text("key_schema", keyText), id: f.integer("key_schema_id", keyID, 1, 0)}
	value := dataSpec{format: format, text: f.text("value_schema", valueText), id: f.integer("value_schema_id", valueID, 1, 0)}
	if f.err != nil {
		return nil, proxyErrorf(http.StatusUnprocessableEntity, "the body: %v", f.err)
	}
	if records.Kind() != rawjson.Array || records.Empty() {
		return nil, proxyErrorf(http.StatusUnprocessableEntity, "the body has no array of records; %s", example)
	}
	if r.key, err = r.codec(p, key); err == nil {
		r.value, err = r.codec(p, value)
	}
	return records, err
}

func (r *requestV2) codec(p *proxy, spec dataSpec) (codec, error) {
	if spec.id != 0 {
		spec.text = "" // Clients that have learnt the id go on sending both.
	} else if spec.text == "" && schemaKinds[spec.format] != "" {
		return codec{isKey: spec.isKey}, nil // which takes only nulls
	}
	return p.codec(&r.workspace, spec)
}

func (r *requestV2) addAll(records rawjson.Value) error {
	ctx, cancel := r.call.bounded()
	defer cancel()
	index := 0
	for record := range records.Elements() {
		if ctx.Err() != nil {
			return proxyErrorf(http.StatusServiceUnavailable, "the records were not serialized in time; send them again, or fewer at once")
		}
		if err := r.add(record); err != nil {
			return fmt.Errorf("record %d: %w", index, err)
		}
		index++
	}
	return nil
}

func (r *requestV2) add(record rawjson.Value) error {
	var keyData, valueData, label rawjson.Value
	f := fieldReader{record.Fields(recordFieldsV2, &keyData, &valueData, &label)}
	partition := f.integer("partition", label, 0, r.partition)
	if f.err != nil {
		return proxyErrorf(http.StatusUnprocessableEntity, "%v", f.err)
	}
	key, err := r.key.encode(&r.workspace, keyData)
	if err != nil {
		return err
	}
	value, err := r.value.encode(&r.workspace, valueData)
	if err != nil {
		return err
	}
	size := entry.BatchBytes(1, len(key)+len(value)) - entry.BatchBytes(0, 0)
	if n := len(r.runs); n == 0 || r.runs[n-1].partition != partition {
		r.runs, size = append(r.runs, run{partition: partition}), size+runBytes
	}
	switch r.sizeBytes += len(key) + len(value); {
	case len(r.runs) > runsMax:
		return fmt.Errorf("%w: the records change partition more than %d times; sort them by it, or send fewer", broker.ErrTooLarge, runsMax)
	case r.sizeBytes > bodyBytesMax:
		return fmt.Errorf("%w: once serialized the records have more than %d bytes; send fewer", broker.ErrTooLarge, bodyBytesMax)
	}
	if err := r.take(size); err != nil {
		return err
	}
	r.runs[len(r.runs)-1].Add(-1, key, value)
	return nil
}

func (r *requestV2) store() error {
	batches, counts := make([]broker.Batch, len(r.runs)), make([]int, len(r.runs))
	for i := range r.runs {
		batches[i], counts[i] = broker.Batch{Topic: r.call.topic, Partition: r.runs[i].partition, Data: r.runs[i].Batch()}, r.runs[i].Count()
	}
	r.runs = nil
	results, err := r.call.produce(r.handOver(), batches...)
	if err != nil {
		return renumber(err, results, counts)
	}
	for i := range batches {
		batches[i].Data = nil // A slow reader of the answer holds no lease.
	}

	// The answer can be ten times the request, so it is never in memory whole.
	out := bufio.NewWriter(newAnswerWriter(r.call, contentTypeV2))
	separator := `{"offsets":[`
	for i, result := range results {
		for offset := range int64(counts[i]) {
			text := append(append(out.AvailableBuffer(), separator...), `{"partition":`...)
			text = append(strconv.AppendInt(text, int64(batches[i].Partition), 10), `,"offset":`...)
			text = append(strconv.AppendInt(text, result.Offset+offset, 10), `,"error_code":null,"error":null}`...)
			_, _ = out.Write(text) // It fails only if the client has left.
			separator = ","
		}
	}
	_, _ = fmt.Fprintf(out, `],"key_schema_id":%s,"value_schema_id":%s}`+"\n", r.key.idText(), r.value.idText())
	_ = out.Flush()
	return nil
}

// renumber names a bad record by its place in the request, and not in its batch.
func renumber(err error, results []broker.Result, counts []int) error {
	before := 0
	for i, result := range results {
		if verdict, ok := errors.AsType[*broker.BadRecordsError](result.Err); ok && len(verdict.Records) > 0 {
			first := verdict.Records[0]
			return proxyErrorf(http.StatusUnprocessableEntity, "topic %q refuses bad records, and nothing was stored; record %d: %s", verdict.Topic, before+first.Index, first.Reason)
		}
		before += counts[i]
	}
	return err
}

func (c codec) idText() string {
	if c.serializer == nil {
		return "null"
	}
	return strconv.Itoa(int(c.schema.ID))
}
