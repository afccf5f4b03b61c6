package registry

import (
	"context"

	"lakeward/internal/auth"
	"lakeward/internal/schemas"
)

// Query names a schema for a door that serializes on a client's behalf: by Text, by
// ID, by Version, or with none of them as the subject's latest.
type Query struct {
	// Subject may be left out beside an ID, to learn only the schema's source.
	Subject string
	// Kind goes with Text.
	Kind        schemas.Kind
	Text        string
	ID, Version int32
}

// Found is a version of a subject.
type Found struct {
	Subject     string
	ID, Version int32
	Source      *schemas.Source
}

// Allow returns the query with its subject's plain name, if the principal has the
// right that the API would ask for.
func (q Query) Allow(principal *auth.Principal) (_ Query, err error) {
	if q.Subject != "" || q.ID == 0 {
		if q.Subject, err = subjectName(q.Subject); err != nil {
			return q, err
		}
	}
	right := auth.Read
	if q.Text != "" {
		right = auth.Write
	}
	return q, (&call{principal: principal}).may(right, q.Subject)
}

// Foreign is the refusal of an id that is no version of the query's subject.
func (q Query) Foreign() error {
	return refuse(CodeNoSchema, "schema id %d is not a version of subject %q; register it there, or send its text", q.ID, q.Subject)
}

// Find answers a query as the API would answer the principal, and registers a text
// that its subject lacks. A refusal is an *Error; any other error may pass.
func (r *Registry) Find(ctx context.Context, principal *auth.Principal, q Query) (Found, error) {
	q, err := q.Allow(principal)
	if err != nil {
		return Found{}, err
	}
	c := &call{Registry: r, ctx: ctx, principal: principal, subject: q.Subject}
	if !r.ledger.Loaded() {
		if err := r.Refresh(ctx); err != nil {
			return Found{}, err
		}
	}
	v, err := c.find(q)
	if Missing(err) {
		// Another server may have registered it.
		if err = r.Refresh(ctx); err == nil {
			v, err = c.find(q)
		}
	}
	if err != nil {
		return Found{}, err
	}
	return Found{v.Subject, v.ID, v.Number, r.state.byID(v.ID).source}, nil
}

// Missing reports whether err says that a subject, version or schema does not exist.
func Missing(err error) bool {
	code := CodeOf(err)
	return code >= CodeNoSubject && code <= CodeNoSchema
}

func (c *call) find(q Query) (version, error) {
	switch {
	case q.Text != "":
		receipt, err := c.add(Schema{Kind: q.Kind, Text: q.Text})
		return version{Subject: q.Subject, Number: receipt.Version, ID: receipt.ID}, err
	case q.ID != 0:
		if c.state.byID(q.ID) == nil {
			return version{}, noSchema(q.ID)
		}
		for _, v := range c.state.usesOf(q.ID, false) {
			if v.Subject == q.Subject || q.Subject == "" && c.may(auth.Read, v.Subject) == nil {
				return v, nil
			}
		}
		if q.Subject == "" {
			return version{}, noSchema(q.ID)
		}
		return version{}, q.Foreign()
	case q.Version != 0:
		return c.state.version(q.Subject, q.Version, false)
	}
	return c.state.version(q.Subject, latest, false)
}
