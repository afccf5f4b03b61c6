package lakewriter

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/decode"
)

// rereadInterval is how often refusals make the judge read a table, which someone else
// may have changed to suit the records. It also bounds the wait for that.
const rereadInterval = time.Second

// terms are what batches are judged by. They are shared, and never change.
type terms struct {
	schema   *delta.Type
	settings config.Topic
	options  decode.Options
	// founding says that the table is yet to be created, and the schema may lack its partition columns.
	founding bool
	// clerks has idle decoders of the schema.
	clerks sync.Pool
}

func (t *terms) with(schema *delta.Type) *terms {
	return &terms{schema: schema, settings: t.settings, options: t.options}
}

// currentTerms returns nil if the table has not been seen yet.
func (c *contract) currentTerms(settings config.Topic, l *lookups) (*terms, error) {
	c.lock()
	defer c.mu.Unlock()
	if c.sightings == 0 || c.terms != nil && reflect.DeepEqual(c.terms.settings, settings) {
		return c.terms, nil
	}
	layout := c.layout
	if c.schema == nil {
		layout = createdLayout(settings)
	}
	options, err := decodeOptions(settings, layout, l)
	if err != nil {
		return nil, err
	}
	schema := c.schema
	if options.Evolve {
		schema = withColumnsOf(decode.Prepare(schema, options.Format), c.promised)
	}
	c.terms = &terms{schema: schema, settings: settings, options: options, founding: c.schema == nil && len(layout.Partitions) > 0}
	return c.terms, nil
}

// readTable looks at the table, unless it has been seen and that was tried lately.
func (w *Writer) readTable(ctx context.Context, c *contract, settings config.Topic) error {
	c.lock()
	sightings, fresh := c.sightings, time.Since(c.looked) < rereadInterval
	if !fresh {
		c.looked = time.Now()
	}
	c.mu.Unlock()
	if sightings > 0 && fresh {
		return nil
	}
	err := c.reading.do(ctx, func() error {
		if c.seenSince(sightings) {
			return nil
		}
		var table *delta.Table
		err := w.gatesOf(settings.Lake).logs.do(ctx, func() (err error) {
			table, err = delta.Open(ctx, w.storeOf(c.topic), c.topic)
			return err
		})
		if err == nil && table.Version() >= 0 {
			if err = table.Writable(); err == nil {
				err = decode.CheckTable(table.Schema(), table.Layout(), settings.Timezone)
			}
		}
		c.lock()
		defer c.mu.Unlock()
		// What a commit has reported meanwhile may be newer.
		if err == nil && c.sightings == sightings {
			c.see(table)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("reading its table: %w", err)
	}
	return nil
}

func (c *contract) seenSince(sightings int) bool {
	c.lock()
	defer c.mu.Unlock()
	return c.sightings > sightings
}
