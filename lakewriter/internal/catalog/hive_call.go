package catalog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// dialTimeout leaves time to try further metastores.
const dialTimeout = 4 * time.Second

// call is a method of hive_metastore.thrift with its arguments.
type call struct {
	method    string
	arguments fields
	// throws says what its exceptions amount to, by their field ids.
	throws map[int16]error
}

// do makes calls on a connection of their own, and returns the result of the last. Calls are
// rare, and a connection that is kept holds one of the metastore's threads.
func (h *hive) do(ctx context.Context, calls ...call) (result value, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, at, err := h.connect(ctx)
	if err != nil {
		return value{}, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	answers := bufio.NewReader(conn)
	for _, c := range calls {
		var answer fields
		if _, err = conn.Write(encodeCall(c.method, c.arguments)); err == nil {
			answer, err = readAnswer(answers, c.method)
		}
		if err != nil && !errors.Is(err, errUnknownMethod) {
			h.current.Store(at + 1) // One that accepts connections can still hang.
		}
		for id, exception := range answer {
			if id != 0 {
				err = &refusal{code: "an exception", message: exception.fields()[1].text(), is: c.throws[id]}
			}
		}
		if err != nil {
			return value{}, fmt.Errorf("%s at %s: %w", c.method, h.addresses[at], err)
		}
		result = answer[0]
	}
	return result, nil
}

// connect starts with the metastore that answered last.
func (h *hive) connect(ctx context.Context) (_ net.Conn, at int64, err error) {
	first, count := h.current.Load(), int64(len(h.addresses))
	for i := range count {
		at = (first + i) % count
		var conn net.Conn
		if conn, err = h.dial(ctx, "tcp", h.addresses[at]); err == nil {
			h.current.Store(at)
			return conn, at, nil
		}
		if ctx.Err() != nil {
			h.current.Store(at + 1)
			break
		}
	}
	return nil, 0, fmt.Errorf("connecting to the metastore at %s: %w", h.addresses[at], err)
}
