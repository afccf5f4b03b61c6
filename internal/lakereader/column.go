package lakereader

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
)

const bufferValues = 64

// column walks the values of one Parquet leaf, holding one page at a time.
// A value is valid until the next call.
type column struct {
	leaf    *parquet.Column
	pages   parquet.Pages
	page    parquet.Page
	values  parquet.ValueReader
	buffer  [bufferValues]parquet.Value
	pending []parquet.Value
	// err is the first failure, or io.EOF after the last value.
	err error
	// overrun records that a value was taken after the last one.
	overrun bool
}

func openColumn(leaf *parquet.Column) *column {
	return &column{leaf: leaf, pages: leaf.Pages()}
}

// peek returns the next value. Past the end that is a null which starts a row,
// so every loop over levels ends, and failure reports the cause.
func (c *column) peek() parquet.Value {
	for len(c.pending) == 0 && c.err == nil {
		c.fill()
	}
	if len(c.pending) == 0 {
		return parquet.Value{}
	}
	return c.pending[0]
}

func (c *column) take() parquet.Value {
	v := c.peek()
	if len(c.pending) == 0 {
		c.overrun = true
	} else {
		c.pending = c.pending[1:]
	}
	return v
}

func (c *column) fill() {
	if c.values == nil {
		c.release()
		if c.page, c.err = c.pages.ReadPage(); c.err != nil {
			return
		}
		c.values = c.page.Values()
	}
	n, err := c.values.ReadValues(c.buffer[:])
	c.pending = c.buffer[:n]
	if errors.Is(err, io.EOF) {
		c.values = nil
	} else {
		c.err = err
	}
}

func (c *column) failure() error {
	err := c.err
	if err == nil || errors.Is(err, io.EOF) {
		if !c.overrun {
			return nil
		}
		err = errors.New("it has fewer values than the file has rows")
	}
	return fmt.Errorf("column %q is damaged: %w", strings.Join(c.leaf.Path(), "."), err)
}

func (c *column) release() {
	if c.page != nil {
		parquet.Release(c.page)
		c.page = nil
	}
}

func (c *column) close() {
	c.release()
	_ = c.pages.Close()
}
