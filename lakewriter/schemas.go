package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/jsonschema"
	"lakeward/lakewriter/internal/protobuf"
	"lakeward/lakewriter/internal/typed"
)

const (
	// compiledMax bounds the compiled schemas that all tables share.
	compiledMax = 1024
	// unresolvedMax bounds the ids that one range asks the registry for. Only
	// records that merely look framed come near it.
	unresolvedMax = 1024
)

var errNoRegistry = errors.New("there is no schema registry here")

// compiler compiles each schema once. It is safe for concurrent use.
type compiler struct {
	registry schemas.Resolver // may be nil
	streams  streamSchemas

	mu       sync.Mutex
	compiled map[*schemas.Source]func() (typed.Schema, error)
}

func (c *compiler) compile(source *schemas.Source) (typed.Schema, error) {
	c.mu.Lock()
	if c.compiled == nil || len(c.compiled) >= compiledMax && c.compiled[source] == nil {
		c.compiled = map[*schemas.Source]func() (typed.Schema, error){}
	}
	if c.compiled[source] == nil {
		c.compiled[source] = sync.OnceValues(func() (typed.Schema, error) { return compile(source) })
	}
	result := c.compiled[source]
	c.mu.Unlock()
	return result()
}

func compile(source *schemas.Source) (typed.Schema, error) {
	switch source.Kind {
	case schemas.Avro:
		return avro.Compile(source)
	case schemas.Protobuf:
		return protobuf.Compile(source)
	case schemas.JSON:
		return jsonschema.Compile(source)
	}
	return nil, fmt.Errorf("its type %q is unknown", source.Kind)
}

// lookups stands between decoders, which must not wait, and the registry. A
// decoder rejects a record whose schema is not at hand. Its owner then calls
// resolve and, if that asked for anything, decodes the same records again.
type lookups struct {
	compiler *compiler

	mu sync.Mutex
	// unresolved is what decoders have missed, and answers what the registry said of it.
	unresolved map[schemas.Ref]bool
	answers    map[schemas.Ref]answer
}

type answer struct {
	source *schemas.Source
	err    error
}

var errUnresolved = fmt.Errorf("it is one of more than %d unknown ids in one commit", unresolvedMax)

// find is safe for concurrent use.
func (l *lookups) find(ref schemas.Ref) (typed.Schema, error) {
	if l.compiler.registry == nil {
		return nil, errNoRegistry
	}
	if source := l.compiler.registry.Known(ref); source != nil {
		return l.compiler.compile(source)
	}
	l.mu.Lock()
	a, answered := l.answers[ref]
	if !answered && len(l.unresolved)+len(l.answers) < unresolvedMax {
		if l.unresolved == nil {
			l.unresolved = map[schemas.Ref]bool{}
		}
		l.unresolved[ref] = true
	}
	l.mu.Unlock()
	switch {
	case !answered:
		return nil, errUnresolved
	case a.err != nil:
		return nil, a.err
	}
	return l.compiler.compile(a.source)
}

// missed reports whether resolve has anything to ask for.
func (l *lookups) missed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unresolved) > 0
}

// resolve asks the registry for what was missed. No decoder may be running. It
// fails if the records should wait, and then asks for the same the next time.
func (l *lookups) resolve(ctx context.Context) error {
	if len(l.unresolved) == 0 {
		return nil
	}
	refs := slices.Collect(maps.Keys(l.unresolved))
	sources, errs := l.compiler.registry.Resolve(ctx, refs)
	if err := ctx.Err(); err != nil {
		return err
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, schemas.ErrUnreachable) }); i >= 0 {
		return fmt.Errorf("a record needs %s: %w", refs[i], errs[i])
	}
	if l.unresolved = nil; l.answers == nil {
		l.answers = map[schemas.Ref]answer{}
	}
	for i, ref := range refs {
		l.answers[ref] = answer{sources[i], errs[i]}
	}
	return nil
}

// forget drops the answers, which hold only for the records that led to them: a
// later record may name a schema that has been registered since.
func (l *lookups) forget() { l.answers = nil }

func (c *compiler) knows(ref schemas.Ref) bool {
	return c.registry != nil && c.registry.Known(ref) != nil
}

// kinded is a schema with its language, so that a pinned format can refuse it.
type kinded struct {
	typed.Schema
	kind schemas.Kind
}

func (k kinded) Kind() schemas.Kind { return k.kind }

func (l *lookups) findKinded(ref schemas.Ref) (typed.Schema, error) {
	schema, err := l.find(ref)
	if err != nil {
		return nil, err
	}
	if source := l.compiler.registry.Known(ref); source != nil {
		return kinded{schema, source.Kind}, nil
	}
	return schema, nil
}
