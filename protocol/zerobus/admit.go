package zerobus

import (
	"context"
	"errors"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"lakeward/internal/auth"
)

// newcomerKey finds the function that gives up a call's place among the newcomers.
type newcomerKey struct{}

// arrive runs before a call costs a goroutine, and must not block.
func (s *serving) arrive(ctx context.Context, _ *tap.Info) (context.Context, error) {
	conn, places := connectionOf(ctx), s.strangeNewcomers
	select {
	case <-conn.known:
		places = s.newcomers
	default:
	}
	if !places.TryAcquire(1) {
		return ctx, status.Error(codes.Unavailable, "too many calls have yet to authenticate; try again")
	}
	conn.keep()
	leave := sync.OnceFunc(func() { places.Release(1) })
	context.AfterFunc(ctx, leave)
	return context.WithValue(ctx, newcomerKey{}, leave), nil
}

// admit authenticates a streaming call, and gives it a place until it ends.
func (s *serving) admit(ctx context.Context) (principal *auth.Principal, leave func(), err error) {
	if principal, err = s.authenticate(ctx); err != nil {
		return nil, nil, err
	}
	if !s.streams.TryAcquire(1) {
		return nil, nil, status.Errorf(codes.ResourceExhausted, "%d streams are open, which is the limit; close some, or raise --memory", s.options.StreamsMax)
	}
	ctx.Value(newcomerKey{}).(func())()
	return principal, func() { s.streams.Release(1) }, nil
}

func (s *serving) authenticate(ctx context.Context) (*auth.Principal, error) {
	if !s.options.Guard.Required() {
		return auth.Anonymous, nil
	}
	conn := connectionOf(ctx)
	ctx, cancel := context.WithTimeout(ctx, s.options.authenticationTimeout)
	defer cancel()
	principal, err := s.options.Guard.Request(ctx, headerOf(ctx, "authorization"), conn.tls)
	if err == nil {
		conn.admit()
		return principal, nil
	}
	s.metrics.Warn("authentication", "refused a gRPC call", "from", conn.RemoteAddr().String(), "error", auth.Explain(err))
	if errors.Is(err, auth.ErrUnavailable) {
		return nil, statusOf(err).Err()
	}
	return nil, status.Error(codes.Unauthenticated, err.Error())
}

func headerOf(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

// guardOthers stands before the library's streaming calls. Health needs no credentials, and reflection does.
func (s *serving) guardOthers(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	switch {
	case strings.HasPrefix(info.FullMethod, "/"+serviceName+"/"):
	case info.FullMethod == grpc_health_v1.Health_Watch_FullMethodName:
		// A watcher never leaves by itself, so it would hold up a shutdown.
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		err := handler(service, watcher{stream, ctx})
		if s.stopping.Err() != nil {
			return errStopping
		}
		return err
	default:
		_, leave, err := s.admit(stream.Context())
		if err != nil {
			return err
		}
		defer leave()
	}
	return handler(service, stream)
}

type watcher struct {
	grpc.ServerStream
	ctx context.Context
}

func (w watcher) Context() context.Context { return w.ctx }
