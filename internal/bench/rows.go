package bench

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/twmb/franz-go/pkg/sr"
)

// cycleBytesMax shortens the cycle of long rows.
const cycleBytesMax = 600e6

// Rows are records' values, made before a run so that making them does not slow
// the producers. They serve any number of runs, one at a time.
type Rows struct {
	data   Data
	values [][]byte
	// whole is set if the values are a whole cycle, and so may be sent again.
	whole      bool
	valueBytes int64
	schemaID   int
	// encoded has the batches of the last run with each codec.
	encoded map[string]*batches
}

// Generate makes the rows for runs of up to maxRows, or with zero for runs of any length.
func Generate(ctx context.Context, d Data, maxRows int) (*Rows, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	count := d.Workload.cycleRows
	if maxRows > 0 {
		count = min(count, maxRows)
	}
	r := &Rows{data: d.withDefaults(), values: make([][]byte, 0, count)}
	next, header := d.Generator(), d.Format.HeaderBytes()
	row := make([]byte, header)
	var memory arena
	for len(r.values) < count && r.valueBytes < cycleBytesMax {
		if len(r.values)%1024 == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		row = next(row[:header])
		r.values, r.valueBytes = append(r.values, memory.keep(row)), r.valueBytes+int64(len(row))
	}
	r.whole = len(r.values) == d.Workload.cycleRows || r.valueBytes >= cycleBytesMax
	r.setSchemaID(1)
	return r, nil
}

// Register gives the rows' schema, if they have one, to a schema registry as
// that of a topic's values, and puts its id in every row. Until then the id is 1.
func (r *Rows) Register(ctx context.Context, registryURL, topic string) error {
	if r.data.Format == JSON {
		return nil
	}
	schemas, err := r.data.Schemas(ctx)
	if err != nil {
		return err
	}
	schema := sr.Schema{Type: sr.TypeAvro, Schema: schemas.Avro}
	if r.data.Format == Protobuf {
		schema = sr.Schema{Type: sr.TypeProtobuf, Schema: schemas.Protobuf}
	}
	client, err := sr.NewClient(sr.URLs(registryURL), sr.HTTPClient(newHTTPClient()))
	if err != nil {
		return err
	}
	id, err := client.RegisterSchema(ctx, topic+"-value", schema, -1, -1)
	if err != nil {
		return fmt.Errorf("registering the schema of topic %q at %s: %w", topic, registryURL, err)
	}
	r.setSchemaID(id)
	return nil
}

func newHTTPClient() *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
}

func (r *Rows) setSchemaID(id int) {
	if id == r.schemaID {
		return
	}
	r.schemaID, r.encoded = id, map[string]*batches{}
	if r.data.Format != JSON {
		for _, value := range r.values {
			binary.BigEndian.PutUint32(value[1:], uint32(id))
		}
	}
}

// sizeBytes is that of the first count values of a run.
func (r *Rows) sizeBytes(count int) int64 {
	total := int64(count/len(r.values)) * r.valueBytes
	for _, value := range r.values[:count%len(r.values)] {
		total += int64(len(value))
	}
	return total
}

// WriteFile writes the first count rows of a run as JSON Lines. Rows of another
// format are written as the JSON with the same values.
func (r *Rows) WriteFile(ctx context.Context, path string, count int) (err error) {
	if r.data.Format != JSON {
		if r, err = Generate(ctx, Data{Workload: r.data.Workload, Seed: r.data.Seed}, count); err != nil {
			return err
		}
	}
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("writing the rows: %w", err)
	}
	// The writer keeps its first error for Flush.
	w := bufio.NewWriterSize(f, 1<<20)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		_, _ = w.Write(r.values[i%len(r.values)])
		_ = w.WriteByte('\n')
	}
	if err := errors.Join(context.Cause(ctx), w.Flush(), f.Close()); err != nil {
		return fmt.Errorf("writing the rows to %s: %w", path, err)
	}
	return nil
}

// arena packs many slices into few allocations.
type arena struct{ block []byte }

func (a *arena) keep(data []byte) []byte {
	if len(data) > cap(a.block)-len(a.block) {
		a.block = make([]byte, 0, max(len(data), min(2*cap(a.block), 16<<20), 64<<10))
	}
	a.block = append(a.block, data...)
	return a.block[len(a.block)-len(data):]
}
