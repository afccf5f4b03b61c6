package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/definitions"
	"lakeward/protocol/mqtt/internal/packet"
	"lakeward/protocol/mqtt/internal/sessions"
)

// willWaitMax bounds a will's wait for a budget, during which its client cannot come back.
const willWaitMax = 5 * time.Second

// newWill refuses a will that could not be stored while there is still a client to tell.
func (c *connection) newWill(r *packet.Connect) (*sessions.Will, error) {
	if r.Will.Topic == nil {
		return nil, nil
	}
	m := message{Message: r.Will, will: true}
	table := tableOf(c.server.options.Routes, m.Topic)
	if err := cmp.Or(definitions.CheckName(table), c.stream.Principal().Check(auth.Write, table), m.checkProperties()); err != nil {
		return nil, fault("refused", codeOf(err), fmt.Errorf("the will cannot be stored: %w", m.advise(err)))
	}
	m.Topic, m.Payload, m.Properties = bytes.Clone(m.Topic), bytes.Clone(m.Payload), bytes.Clone(m.Properties)
	// The will may outlive the connection, and has no part in QoS 2.
	p := publisher{server: c.server, client: c.client, stream: c.stream, session: new(sessions.Session)}
	return &sessions.Will{
		Delay: time.Duration(r.WillDelaySeconds) * time.Second, Bytes: m.dataBytes(),
		Store: func() {
			outcome := "accepted"
			if err := p.storeWill(m, table); err != nil {
				outcome = "lost"
				p.server.port.Warn("will", "cannot store an MQTT will", "client", p.client, "error", err)
			}
			p.server.metrics.wills.WithLabelValues(outcome).Inc()
		},
	}, nil
}

// storeWill waits for a full table only once in a stop, which thousands of wills would otherwise hold up.
func (p *publisher) storeWill(m message, table string) (err error) {
	began, wait := time.Now(), willWaitMax
	if _, full := p.server.fullTables.Load(table); full {
		wait = 0
	}
	defer func() {
		if err != nil && p.server.stopping.Load() && time.Since(began) >= unparkedWaitMax {
			p.server.fullTables.Store(table, true)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	g := newGathering()
	defer g.free()
	if err := g.start(ctx, p.stream, began.Add(wait), m.dataBytes()); err != nil {
		return err
	}
	g.add(m, table)
	_, err = p.store(ctx, g)
	return err
}
