package rest

import (
	"encoding/json"
	"fmt"

	"lakeward/broker"
)

const openBytesMax = 1 << 20

type cursor struct {
	Source    string `json:"source"`
	Origin    string `json:"origin"`
	Start     int64  `json:"start"`
	Position  int64  `json:"position"`
	Mark      string `json:"mark"`
	Records   int64  `json:"records"`
	EndOffset int64  `json:"end_offset"`
}

func (d *Door) listCursors(c *call) (any, error) {
	ctx, cancel := c.bounded()
	defer cancel()
	states, err := c.stream.Cursors(ctx, c.topic)
	if err != nil {
		return nil, err
	}
	cursors := make([]cursor, len(states))
	for i, s := range states {
		cursors[i] = cursor{s.Source, s.Origin, s.Start, s.Position, s.Mark, s.Records, s.EndOffset}
	}
	progress := d.options.Progress(c.topic)
	if progress.CommittedOffset, err = c.stream.CommittedOffset(ctx, c.topic, states, progress.CommittedOffset); err != nil {
		return nil, err
	}
	return map[string]any{"cursors": cursors, "table": progress}, nil
}

// openCursors first gives the topic at least the partitions that are asked for.
func (d *Door) openCursors(c *call) (any, error) {
	lease, data, err := c.readBody(openBytesMax)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	var body struct {
		Partitions int32                `json:"partitions"`
		Cursors    []broker.CursorStart `json:"cursors"`
	}
	if err := json.Unmarshal(data, &body); err != nil || body.Partitions < 1 {
		return nil, fmt.Errorf(`%w: send JSON like {"partitions":1,"cursors":[{"source":"a","start":0}]}`, errRequest)
	}
	lease.Release() // The wait for the lake must hold no one's memory.
	ctx, cancel := c.bounded()
	defer cancel()
	if err := c.stream.EnsurePartitions(ctx, c.topic, body.Partitions); err != nil {
		return nil, err
	}
	if err := c.stream.OpenCursors(ctx, c.topic, body.Cursors); err != nil {
		return nil, err
	}
	return d.listCursors(c)
}

func forgetCursors(c *call) (any, error) {
	prefix := c.URL.Query().Get("prefix")
	if prefix == "" {
		return nil, fmt.Errorf("%w: name the start of the sources to forget with ?prefix=", errRequest)
	}
	ctx, cancel := c.bounded()
	defer cancel()
	forgotten, err := c.stream.ForgetCursors(ctx, c.topic, prefix)
	return map[string]int{"forgotten": forgotten}, err
}
