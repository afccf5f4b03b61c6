package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"lakeward/internal/store/cutoff"
)

const (
	attemptsMax = 4
	// timeoutsMax is lower, since a store that hangs holds up a table and a stop.
	timeoutsMax = 2
	// slowestBytesPerSecond is the least rate that a transfer must keep up.
	slowestBytesPerSecond = 128 << 10
)

// kind labels a request in the metrics.
type kind string

const (
	kindGet    kind = "get"
	kindPut    kind = "put"
	kindUpload kind = "upload"
	kindList   kind = "list"
	kindDelete kind = "delete"
)

var kinds = []kind{kindGet, kindPut, kindUpload, kindList, kindDelete}

// attempt is one request.
type attempt struct {
	bucket  Bucket
	timeout time.Duration
	timer   *time.Timer
}

// allow starts the time-out again, for a transfer of this size.
func (a attempt) allow(sizeBytes int64) {
	a.timer.Reset(a.timeout + time.Duration(sizeBytes/slowestBytesPerSecond)*time.Second)
}

// final is a failure on our side, which another attempt would not mend.
type final struct{ error }

// do makes a request, and again while it fails in a way that may pass. Unless it
// reports doubt, no attempt that failed has had or can still have an effect.
func (s *Store) do(ctx context.Context, k kind, request func(context.Context, attempt) error) (doubt bool, err error) {
	ctx, release := cutoff.Apply(ctx)
	defer release()
	bucket, err := s.connection(ctx)
	if err != nil {
		return false, err
	}
	for attempts, timeouts := 1, 0; ; attempts++ {
		timedOut, err := s.try(ctx, k, bucket, request)
		var (
			refusal *Refusal
			network *net.OpError
		)
		switch {
		case err == nil:
			return doubt, nil
		case errors.As(err, &refusal):
			err, doubt = refusal, doubt || refusal.inconclusive()
			if !refusal.transient() {
				return doubt, err
			}
		case ctx.Err() != nil:
			return true, ctx.Err()
		case errors.As(err, new(final)):
			return doubt, opaque(err)
		case timedOut:
			doubt, timeouts = true, timeouts+1
			err = errors.New("the store did not answer in time; check the endpoint and the network")
		default:
			doubt = doubt || !errors.As(err, &network) || network.Op != "dial"
			err = fmt.Errorf("%w; check the endpoint and the network", opaque(err))
		}
		if attempts == attemptsMax || timeouts == timeoutsMax {
			return doubt, err
		}
		wait := s.shared.backoff(attempts, err)
		select {
		case <-time.After(wait/2 + rand.N(wait)):
		case <-ctx.Done():
			return doubt, fmt.Errorf("%w (%w)", err, ctx.Err())
		}
	}
}

// backoff is longer after a 429, with which Google refuses a second write to a name within a second.
func (s *Shared) backoff(attempts int, err error) time.Duration {
	if refusedWith(err, http.StatusTooManyRequests) {
		attempts += 2
	}
	return s.options.Backoff << (attempts - 1)
}

func (s *Store) try(ctx context.Context, k kind, bucket Bucket, request func(context.Context, attempt) error) (timedOut bool, err error) {
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	a := attempt{bucket, s.shared.options.Timeout, time.AfterFunc(s.shared.options.Timeout, cancel)}
	defer a.timer.Stop()
	s.shared.requests.WithLabelValues(string(k)).Inc()
	err = request(bounded, a)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) && !expected(err) {
		s.shared.errors.WithLabelValues(string(k)).Inc()
	}
	return bounded.Err() != nil, err
}

// expected tells the refusals that a healthy store gives.
func expected(err error) bool {
	var r *Refusal
	return errors.As(err, &r) && (errors.Is(r, fs.ErrNotExist) || errors.Is(r, fs.ErrExist) || r.Status == http.StatusRequestedRangeNotSatisfiable)
}

func refusedWith(err error, status int) bool {
	var r *Refusal
	return errors.As(err, &r) && r.Status == status
}

// opaque keeps only an error's text. A missing file of credentials matches
// fs.ErrNotExist, and must not pass for a missing object.
func opaque(err error) error { return errors.New(scrub(err.Error())) }

// opaqueBut is opaque, but still matches the end of ctx.
func opaqueBut(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w (%w)", opaque(err), ctx.Err())
	}
	return opaque(err)
}

// A shared access signature and the id of Google's uploads travel in the query.
var urlSecrets = regexp.MustCompile(`(https?://)(?:[^\s"/]*@)?([^\s"?]*)(?:\?[^\s"]*)?`)

// scrub makes one line of a text, whose URLs have no credentials.
func scrub(text string) string {
	return strings.Join(strings.Fields(urlSecrets.ReplaceAllString(text, "$1$2")), " ")
}
