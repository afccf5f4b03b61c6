package bench

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/google/uuid"
)

func newEvents(seed uint64) Generator {
	r := newRandom(seed)
	now := time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)
	return func(dst []byte) []byte {
		now = now.Add(time.Duration(r.ExpFloat64() * float64(2*time.Millisecond)))
		// Devices report late, so times are only roughly in order.
		happened := now.Add(-time.Duration(r.logNormal(150, 1) * float64(time.Millisecond)))
		kind := pick(r, "page_view", "click", "scroll", "search", "add_to_cart", "checkout", "purchase", "sign_in")

		o := object{out: append(dst, '{')}
		o.text("event_id", randomUUID(r))
		o.text("time", happened.Format("2006-01-02T15:04:05.000Z"))
		o.text("type", kind)
		if r.chance(0.9) {
			o.integer("user_id", int64(1_000_000+r.skewed(5_000_000)))
		}
		o.open("page")
		o.text("path", pick(r, "/products/", "/reviews/", "/brands/", "/help/")+strconv.Itoa(r.skewed(20_000)))
		if r.chance(0.4) {
			o.text("referrer", pick(r, "search", "email", "social", "partner", "display"))
		}
		o.integer("load_ms", int64(r.logNormal(400, 0.7)))
		o.close()
		o.open("device")
		o.text("os", pick(r, "android", "ios", "windows", "macos", "linux"))
		o.text("country", pick(r, "US", "IN", "DE", "BR", "GB", "JP", "FR", "CA", "MX", "ID", "ES", "IT", "AU", "NL", "PL", "SE"))
		o.key("mobile")
		o.out = strconv.AppendBool(o.out, r.chance(0.6))
		o.close()
		if kind == "add_to_cart" || kind == "checkout" || kind == "purchase" {
			o.number("amount", r.logNormal(35, 0.9), 2)
		}
		if r.chance(0.8) {
			o.key("tags")
			separator := byte('[')
			for range 1 + r.skewed(4) {
				tag := pick(r, "organic", "returning", "promo", "member", "new", "beta", "gift", "sale", "app", "b2b")
				o.out, separator = strconv.AppendQuote(append(o.out, separator), tag), ','
			}
			o.out = append(o.out, ']')
		}
		o.close()
		return o.out
	}
}

func randomUUID(r random) string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], r.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], r.Uint64()>>2|1<<63)
	return id.String()
}
