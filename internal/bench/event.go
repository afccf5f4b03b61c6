package bench

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/google/uuid"
)

var firstEvent = time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)

func newEvents(seed uint64) func(*object) {
	r, now := newRandom(seed), firstEvent
	return func(o *object) {
		now = now.Add(time.Duration(r.ExpFloat64() * float64(2*time.Millisecond)))
		// Devices report late, so times are only roughly in order.
		happened := now.Add(-time.Duration(r.logNormal(150, 1) * float64(time.Millisecond)))
		action := pick(r, "page_view", "click", "scroll", "search", "add_to_cart", "checkout", "purchase", "sign_in")

		o.text("event_id", randomUUID(r))
		o.timestamp("time", happened)
		o.text("type", action)
		if f := o.sometimes("user_id", longKind, r.chance(0.9)); f.presence == present {
			f.integer = int64(1_000_000 + r.skewed(5_000_000))
		}
		page := o.open("page")
		page.text("path", pick(r, "/products/", "/reviews/", "/brands/", "/help/")+strconv.Itoa(r.skewed(20_000)))
		if f := page.sometimes("referrer", stringKind, r.chance(0.4)); f.presence == present {
			f.text = pick(r, "search", "email", "social", "partner", "display")
		}
		page.integer("load_ms", int64(r.logNormal(400, 0.7)))
		device := o.open("device")
		device.text("os", pick(r, "android", "ios", "windows", "macos", "linux"))
		device.text("country", pick(r, "US", "IN", "DE", "BR", "GB", "JP", "FR", "CA", "MX", "ID", "ES", "IT", "AU", "NL", "PL", "SE"))
		device.boolean("mobile", r.chance(0.6))
		if f := o.sometimes("amount", doubleKind, action == "add_to_cart" || action == "checkout" || action == "purchase"); f.presence == present {
			f.round(r.logNormal(35, 0.9), 2)
		}
		if f := o.sometimes("tags", stringsKind, r.chance(0.8)); f.presence == present {
			f.texts = f.texts[:0]
			for range 1 + r.skewed(4) {
				f.texts = append(f.texts, pick(r, "organic", "returning", "promo", "member", "new", "beta", "gift", "sale", "app", "b2b"))
			}
		}
	}
}

func randomUUID(r random) string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], r.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], r.Uint64()>>2|1<<63)
	return id.String()
}

func newReadings(seed uint64) func(*object) {
	r, now := newRandom(seed), firstEvent
	return func(o *object) {
		now = now.Add(time.Duration(r.ExpFloat64() * float64(50*time.Microsecond)))
		o.timestamp("time", now.Add(-time.Duration(r.logNormal(150, 1)*float64(time.Millisecond))))
		o.integer("meter", 1+r.Int64N(900_000))
		o.text("unit", pick(r, "kW", "V", "A", "Hz", "kVA"))
		o.number("value", r.logNormal(40, 1), 2)
	}
}
