//go:build interop

package integration

import (
	"slices"
	"strings"
)

// restarts returns how the client sends at its safest.
func (r *matrixRun) restarts() matrixManner {
	manner := r.restart("restart"+matrixSpread, matrixSettings{}, true)
	if r.client.safest != nil {
		manner = r.restart("restart-safest"+matrixSpread, r.client.safest, !r.client.repartitionsRetries)
	}
	if r.client.repartitionsRetries {
		r.restart("restart-one-partition", r.client.safest, true)
	}
	if manner.idempotent == r.client.neverIdempotent || manner.acks == 0 {
		r.t.Errorf("with its safest settings the client sent %+v", manner)
	}
	return manner
}

// restart kills the server at the worst moment: it has stored a batch, and the
// client has not heard so and has more to send. Keyless takes every other record's key away.
func (r *matrixRun) restart(topic string, settings matrixSettings, keyless bool) matrixManner {
	claim := matrixClaim{mayLack: map[int]bool{}}
	next := func(count int) matrixStep {
		step := matrixStep{Topic: topic, Settings: settings, Records: matrixRecords(len(claim.sent), count)}
		for i := range step.Records {
			if keyless && i%2 == 1 {
				step.Records[i].Key = nil
			}
		}
		claim.sent = append(claim.sent, step.Records...)
		return step
	}
	note := func(reports []string) (failure string) {
		for i, report := range reports {
			claim.mayLack[len(claim.sent)-len(reports)+i] = report != ""
		}
		return matrixFailure(reports)
	}
	r.create(topic)
	r.deliver(next(400))
	manner := r.manner(topic)

	r.tap.setTrap(topic)
	failure := note(r.sendDuring(next(2000), func() {
		r.server.await("a batch in flight", r.tap.isSprung)
		r.killAndServe()
	}))
	// The safest settings are published as riding out a restart.
	if failure != "" && (manner.idempotent || len(settings) > 0) {
		r.t.Errorf("%s: the client gave up on a record: %s", topic, failure)
	}
	// A client that does not retry may still lose a send to each connection that it had.
	const attemptsMax = 20
	for attempt := 1; ; attempt++ {
		before := len(r.tap.seen(topic))
		failure := note(r.send(next(400)))
		if failure == "" && (manner.acks != 0 || len(r.tap.seen(topic)) > before) {
			break
		}
		if manner.idempotent || attempt == attemptsMax {
			r.t.Fatalf("%s: the client does not recover from the restart: %s", topic, failure)
		}
	}
	if manner.acks == 0 {
		// Such a client calls a record delivered once it is written to a socket, even a dead
		// one. All that can be asked is that it reaches the new server.
		for id := range claim.sent {
			claim.mayLack[id] = true
		}
		r.server.await("records after the restart", func() bool {
			return strings.Contains(r.server.get("/metrics"), `lakeward_acknowledged_bytes_total{table="`+topic+`"}`)
		})
	}
	if claim.once = manner.idempotent; claim.once && !matrixResent(r.tap.seen(topic)) {
		r.t.Errorf("%s: no stored batch was sent again, so nothing tested de-duplication", topic)
	}
	r.expect(topic, claim)
	return manner
}

// matrixResent says whether a batch whose acknowledgement was withheld came again.
func matrixResent(batches []matrixBatch) bool {
	for i, lost := range batches {
		if lost.withheld && lost.code == 0 && slices.ContainsFunc(batches[i+1:], func(b matrixBatch) bool {
			return b.partition == lost.partition && b.producer == lost.producer && b.epoch == lost.epoch && b.sequence == lost.sequence
		}) {
			return true
		}
	}
	return false
}
