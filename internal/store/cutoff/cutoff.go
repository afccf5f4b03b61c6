package cutoff

import "context"

type key struct{}

// With returns a context whose requests all end when cut is called, also
// those that are made with context.WithoutCancel.
func With(ctx context.Context) (_ context.Context, cut context.CancelFunc) {
	limit, cut := context.WithCancel(context.Background())
	return context.WithValue(ctx, key{}, limit), cut
}

// Apply returns the context for one request, which also ends with the limit that ctx carries.
func Apply(ctx context.Context) (_ context.Context, release func()) {
	limit, ok := ctx.Value(key{}).(context.Context)
	if !ok {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(limit, cancel)
	return ctx, func() { stop(); cancel() }
}
