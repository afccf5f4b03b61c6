package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakeward/internal/auth"
	"lakeward/internal/registry"
	"lakeward/internal/schemas"
)

const (
	// answerAgeMax is how long a subject's latest version goes without a fresh look.
	answerAgeMax = time.Minute
	// answersBytesMax bounds the queries whose answers are remembered.
	answersBytesMax = 4 << 20
	answerBytes     = 256
)

// verdicts are the statuses of refusals that concern the query.
var verdicts = []int{http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity}

// answers keeps a door's records from each costing a request.
type answers struct {
	// turn lets one query at a time share the client's rate with the tables.
	turn *semaphore.Weighted

	mu        sync.Mutex
	byQuery   map[registry.Query]answer
	sizeBytes int
}

type answer struct {
	registry.Found
	// subjects are the subjects that have the id, if the query names none.
	subjects []string
	at       time.Time
}

func (a *answers) get(q registry.Query) (_ answer, fresh bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	held := a.byQuery[q]
	return held, time.Since(held.at) < answerAgeMax
}

func (a *answers) put(q registry.Query, found answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, held := a.byQuery[q]; !held {
		size := answerBytes + len(q.Subject) + len(q.Text)
		for _, subject := range found.subjects {
			size += len(subject)
		}
		if a.sizeBytes += size; a.byQuery == nil || a.sizeBytes > answersBytesMax {
			a.byQuery, a.sizeBytes = map[registry.Query]answer{}, size
		}
	}
	found.at = time.Now()
	a.byQuery[q] = found
}

// Find is the built-in registry's. The principal needs the same rights as there, and
// the server's own credentials decide what the registry then allows.
func (r *Resolver) Find(ctx context.Context, principal *auth.Principal, q registry.Query) (registry.Found, error) {
	q, err := q.Allow(principal)
	if err != nil {
		return registry.Found{}, err
	}
	found, err := r.find(ctx, q)
	readable := func(subject string) bool {
		_, err := registry.Query{Subject: subject}.Allow(principal)
		return err == nil
	}
	// An id that is another's looks like one that is nobody's, and nothing of its schema is told.
	if q.Subject == "" && (registry.CodeOf(err) != 0 || err == nil && !slices.ContainsFunc(found.subjects, readable)) {
		return registry.Found{}, &registry.Error{Code: registry.CodeNoSchema, Message: fmt.Sprintf("Schema %d not found", q.ID)}
	}
	return found.Found, err
}

func (r *Resolver) find(ctx context.Context, q registry.Query) (answer, error) {
	switch known, fresh := r.answers.get(q); {
	case fresh:
		return known, nil
	case r.answers.turn.TryAcquire(1):
	case known.Source != nil:
		return known, nil // It need not queue for a registry that may hang.
	case r.answers.turn.Acquire(ctx, 1) != nil:
		return answer{}, schemas.ErrUnreachable
	}
	defer r.answers.turn.Release(1)
	known, fresh := r.answers.get(q)
	if fresh {
		return known, nil
	}
	found, err := r.ask(ctx, q)
	if refusal, ok := errors.AsType[*registry.Error](err); ok && (registry.Missing(err) || slices.Contains(verdicts, refusal.Status())) {
		return found, refusal // without the registry's address
	} else if err != nil {
		if known.Source == nil {
			r.warnings.Warn("find", "cannot look up a client's schema in the schema registry", "error", err)
			return found, fmt.Errorf("%w; the server's log says why", schemas.ErrUnreachable)
		}
		found = known // Known schemas go on through an outage.
	}
	r.answers.put(q, found)
	return found, nil
}

func (r *Resolver) ask(ctx context.Context, q registry.Query) (answer, error) {
	v, subjects, err := r.options.Client.version(ctx, q)
	if err != nil {
		return answer{}, err
	}
	sources, errs := r.Resolve(ctx, []schemas.Ref{{ID: v.ID}})
	if _, ok := errors.AsType[final](errs[0]); ok || errors.Is(errs[0], registry.ErrUnknown) {
		return answer{}, &registry.Error{Code: registry.CodeNoSchema, Message: fmt.Sprintf("schema id %d: %v", v.ID, errs[0])}
	}
	return answer{Found: registry.Found{Subject: q.Subject, ID: v.ID, Version: v.Version, Source: sources[0]}, subjects: subjects}, errs[0]
}

// version returns the id and the number of the version that a query names,
// or for an id alone the subjects that have it.
func (c *Client) version(ctx context.Context, q registry.Query) (v registry.Schema, subjects []string, err error) {
	switch {
	case q.Text != "":
		v, err = c.register(ctx, q)
		return v, nil, err
	case q.ID != 0:
		var uses []registry.Schema
		if err := c.get(ctx, fmt.Sprintf("/schemas/ids/%d/versions", q.ID), &uses); err != nil {
			return v, nil, err
		}
		for _, use := range uses {
			if use.Subject == q.Subject {
				return registry.Schema{ID: q.ID, Version: use.Version}, nil, nil
			}
			subjects = append(subjects, use.Subject)
		}
		if q.Subject != "" {
			return v, nil, q.Foreign()
		}
		return registry.Schema{ID: q.ID}, subjects, nil
	}
	number := "latest"
	if q.Version > 0 {
		number = strconv.Itoa(int(q.Version))
	}
	v, err = c.schema(ctx, "/subjects/"+escape(q.Subject)+"/versions/"+number)
	return v, nil, err
}

// register looks first, so that credentials which may only read do for a known schema.
func (c *Client) register(ctx context.Context, q registry.Query) (v registry.Schema, err error) {
	path, sent := "/subjects/"+escape(q.Subject), registry.Schema{Kind: q.Kind, Text: q.Text}
	if err = c.call(ctx, http.MethodPost, path, sent, &v); !registry.Missing(err) {
		return v, err
	}
	switch err = c.call(ctx, http.MethodPost, path+"/versions", sent, &v); {
	case errors.Is(err, errCredentials):
		return v, &registry.Error{Code: registry.CodeForbidden, Message: fmt.Sprintf(
			"subject %q does not have this schema, and the registry does not let this server add it; register it there first", q.Subject)}
	case err == nil && v.Version == 0: // Older registries answer with the id alone.
		err = c.call(ctx, http.MethodPost, path, sent, &v)
	}
	return v, err
}
