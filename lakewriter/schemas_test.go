package lakewriter

import (
	"context"
	"errors"
	"testing"

	"lakeward/internal/schemas"
)

// scriptedRegistry knows nothing until it is asked.
type scriptedRegistry struct {
	source *schemas.Source
	err    error
	asked  int
}

func (r *scriptedRegistry) Known(schemas.Ref) *schemas.Source { return nil }

func (r *scriptedRegistry) Resolve(_ context.Context, refs []schemas.Ref) (sources []*schemas.Source, errs []error) {
	for range refs {
		r.asked++
		sources, errs = append(sources, r.source), append(errs, r.err)
	}
	return sources, errs
}

func avroSourceOfOneField() *schemas.Source {
	return &schemas.Source{Kind: schemas.Avro, Text: `{"type":"record","name":"R","fields":[{"name":"a","type":"long"}]}`}
}

func TestLookupsWaitRejectAndLookAgain(t *testing.T) {
	registry, ref := &scriptedRegistry{err: schemas.ErrUnreachable}, schemas.Ref{ID: 1}
	l := &lookups{compiler: &compiler{registry: registry}}
	if _, err := l.find(ref); err == nil || !l.missed() || registry.asked > 0 {
		t.Fatalf("a decoder must miss without asking: %v", err)
	}
	if err := l.resolve(t.Context()); !errors.Is(err, schemas.ErrUnreachable) || !l.missed() {
		t.Fatalf("the records must wait: %v", err)
	}
	registry.err = errors.New("unknown")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := l.resolve(cancelled); err == nil || !l.missed() {
		t.Fatal("a look-up that was cut short must reject nothing")
	}
	if err := l.resolve(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := l.find(ref); !errors.Is(err, registry.err) || l.missed() {
		t.Fatalf("the record must be rejected with the registry's reason: %v", err)
	}

	registry.source, registry.err = avroSourceOfOneField(), nil
	l.forget()
	if _, _ = l.find(ref); !l.missed() || l.resolve(t.Context()) != nil {
		t.Fatal("later records must get a fresh look")
	}
	first, err := l.find(ref)
	if again, _ := l.find(ref); err != nil || first != again {
		t.Errorf("the schema must be compiled once: %v", err)
	}
}

func TestLookupsAreBounded(t *testing.T) {
	registry := &scriptedRegistry{err: errors.New("unknown")}
	l := &lookups{compiler: &compiler{registry: registry}}
	for range 2 {
		for id := range int32(2 * unresolvedMax) {
			_, _ = l.find(schemas.Ref{ID: id})
		}
		if err := l.resolve(t.Context()); err != nil || registry.asked != unresolvedMax {
			t.Fatalf("asked for %d ids: %v", registry.asked, err)
		}
	}
	for range compiledMax + 1 {
		if _, err := l.compiler.compile(avroSourceOfOneField()); err != nil || len(l.compiler.compiled) > compiledMax {
			t.Fatalf("%d schemas are held: %v", len(l.compiler.compiled), err)
		}
	}
	if _, err := (&lookups{compiler: &compiler{}}).find(schemas.Ref{}); !errors.Is(err, errNoRegistry) {
		t.Errorf("without a registry: %v", err)
	}
}
