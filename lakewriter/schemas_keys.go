package lakewriter

import (
	"context"
	"errors"
	"sync"
	"time"

	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/typed"
)

// A plain key can look framed, so a key's schema is asked for on other terms than
// a value's: once, briefly, and with no record waiting for a registry that is down.
// Keys whose fields fill columns do not come here: they wait as values do.
const (
	keyLookupTimeout = 2 * time.Second
	// keyLookupPause follows a look-up that got no answer.
	keyLookupPause = time.Minute
	// keyMissesMax unknown ids are asked for in each keyMissesPeriod.
	keyMissesMax    = 16
	keyMissesPeriod = 10 * time.Minute
)

var errNoKeySchema = errors.New("the key names no known schema")

// keyLookups finds the schemas of one table's keys. It is safe for concurrent use.
type keyLookups struct {
	compiler *compiler

	mu                   sync.Mutex
	missed               map[schemas.Ref]bool
	forgetAt, pauseUntil time.Time
}

func (k *keyLookups) find(ref schemas.Ref) (typed.Schema, error) {
	if k.compiler.registry == nil {
		return nil, errNoKeySchema
	}
	source := k.compiler.registry.Known(ref)
	if source == nil {
		if source = k.ask(ref); source == nil {
			return nil, errNoKeySchema
		}
	}
	return k.compiler.compile(source)
}

// declines says that ask would not turn to the registry. The caller holds mu, or is the only user.
func (k *keyLookups) declines(ref schemas.Ref, now time.Time) bool {
	return !now.After(k.forgetAt) && (k.missed[ref] || len(k.missed) >= keyMissesMax) || now.Before(k.pauseUntil)
}

// ask holds the lock throughout, so that decoders which meet one id share one look-up.
func (k *keyLookups) ask(ref schemas.Ref) *schemas.Source {
	k.mu.Lock()
	defer k.mu.Unlock()
	if source := k.compiler.registry.Known(ref); source != nil {
		return source
	}
	now := time.Now()
	if now.After(k.forgetAt) {
		k.missed, k.forgetAt = map[schemas.Ref]bool{}, now.Add(keyMissesPeriod)
	}
	if k.declines(ref, now) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), keyLookupTimeout)
	defer cancel()
	sources, errs := k.compiler.registry.Resolve(ctx, []schemas.Ref{ref})
	switch {
	case len(errs) == 1 && errs[0] == nil:
		return sources[0]
	case ctx.Err() != nil || errors.Is(errors.Join(errs...), schemas.ErrUnreachable):
		k.pauseUntil = time.Now().Add(keyLookupPause)
	default:
		k.missed[ref] = true
	}
	return nil
}
