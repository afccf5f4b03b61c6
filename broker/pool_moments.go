package broker

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lakeward/broker/internal/admission"
	"lakeward/wal"
)

// Moment returns, in a pool, a word for a time that nothing which this node has
// acknowledged is later than. It is empty on one node, whose own clock keeps the order.
func (b *Broker) Moment() (moment string) {
	if b.Pooled() {
		b.log.Append(func(tx *wal.Tx) { moment = fmt.Sprintf("%d-%d", b.homes.Lane(), tx.Clock()) })
	}
	return moment
}

// AwaitMoment returns once all that is stored from now on sorts after another node's Moment.
// It waits for the clock and never sets it ahead, since the word comes from a client.
func (b *Broker) AwaitMoment(ctx context.Context, moment string, deadline time.Time) error {
	if !b.Pooled() || moment == "" {
		return nil
	}
	lane, number, _ := strings.Cut(moment, "-")
	micros, err := strconv.ParseInt(number, 10, 64)
	if err != nil || micros < 0 {
		return fmt.Errorf("%w: %.64q is no moment; give that of the last answer as it came", ErrInvalid, moment)
	}
	for {
		var early time.Duration
		b.log.Append(func(tx *wal.Tx) {
			// Within a lane, offsets order the entries of one instant.
			if tx.Clock() > micros || tx.Clock() == micros && lane == strconv.Itoa(b.homes.Lane()) {
				return
			}
			if early = time.UnixMicro(micros).Sub(b.options.Now()); early <= 0 {
				tx.AdvanceClock(micros)
			}
		})
		if early <= 0 {
			return nil
		}
		if early <= time.Until(deadline) {
			select {
			case <-time.After(early):
				continue
			case <-ctx.Done():
			}
		}
		return &admission.Refusal{Reason: "clock", Message: fmt.Sprintf(
			"this node's clock is %v behind the time of the request before; send it again, and synchronize the nodes' clocks", early.Round(time.Millisecond))}
	}
}
