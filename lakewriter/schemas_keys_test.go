package lakewriter

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/decode"
)

// keyRegistry has the schema of id 1, and counts its look-ups.
type keyRegistry struct {
	hangs bool
	asked int
	known *schemas.Source
}

func (r *keyRegistry) Known(ref schemas.Ref) *schemas.Source {
	if ref.ID == 1 {
		return r.known
	}
	return nil
}

func (r *keyRegistry) Resolve(ctx context.Context, refs []schemas.Ref) ([]*schemas.Source, []error) {
	r.asked++
	switch {
	case r.hangs:
		<-ctx.Done()
		return []*schemas.Source{nil}, []error{ctx.Err()}
	case refs[0].ID != 1:
		return []*schemas.Source{nil}, []error{errors.New("it is not registered")}
	}
	r.known = &schemas.Source{Kind: schemas.Avro, Text: `"long"`}
	return []*schemas.Source{r.known}, []error{nil}
}

func TestKeysThatLookFramedCostFewLookupsAndLittleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := &keyRegistry{hangs: true}
		keys := &keyLookups{compiler: &compiler{registry: registry}}
		findMany := func() {
			for id := range int32(1000) {
				if _, err := keys.find(schemas.Ref{ID: 2 + id/2}); err == nil {
					t.Fatal("found a schema that is not there")
				}
			}
		}
		start := time.Now()
		if findMany(); registry.asked != 1 || time.Since(start) != keyLookupTimeout {
			t.Errorf("a registry that hangs: %d look-ups in %s", registry.asked, time.Since(start))
		}
		registry.hangs, registry.asked = false, 0
		time.Sleep(keyLookupPause)
		if findMany(); registry.asked != keyMissesMax {
			t.Errorf("%d look-ups", registry.asked)
		}
		time.Sleep(keyMissesPeriod)
		if _, err := keys.find(schemas.Ref{ID: 1}); err != nil {
			t.Error(err)
		}
	})
}

func TestKnownAsksTheRegistryNothing(t *testing.T) {
	registry := &keyRegistry{known: &schemas.Source{}}
	l := &lookups{compiler: &compiler{registry: registry}}
	options, err := decodeOptions(config.Topic{}, delta.Layout{}, l)
	if err != nil || !options.Known(schemas.Ref{ID: 1}) || options.Known(schemas.Ref{ID: 2}) || l.missed() || registry.asked > 0 {
		t.Errorf("%v, %d look-ups, missed %t", err, registry.asked, l.missed())
	}
}

func TestRecordsWaitForTheSchemaOfAKeyThatFillsAColumn(t *testing.T) {
	registry := &keyRegistry{hangs: true}
	l := &lookups{compiler: &compiler{registry: registry}}
	options, err := decodeOptions(config.Topic{Columns: "id from key.id"}, delta.Layout{}, l)
	if err != nil {
		t.Fatal(err)
	}
	d := decode.New(decode.Prepare(&delta.Type{Kind: delta.Struct}, config.FormatAuto), options)
	d.Add(&entry.Record{Key: []byte{0, 0, 0, 0, 1, 2}, Value: []byte("{}")}, 0)
	if !l.missed() || registry.asked > 0 || d.RescuedRows != 1 {
		t.Errorf("missed %t, %d look-ups, %d rescued", l.missed(), registry.asked, d.RescuedRows)
	}
}

func TestATailAsksForAKeysSchemaOnlyWhenItResolves(t *testing.T) {
	for hangs, want := range map[bool]string{false: "1", true: ""} {
		synctest.Test(t, func(t *testing.T) {
			registry := &keyRegistry{hangs: hangs}
			v := newViewer(&compiler{registry: registry}, func() config.Topic { return config.Topic{} })
			if err := v.Begin(entry.Reading{}); err != nil {
				t.Fatal(err)
			}
			tombstone := &entry.Record{Key: []byte{0, 0, 0, 0, 1, 2}}
			if _, ok := v.Decode(tombstone); ok || registry.asked > 0 {
				t.Fatalf("decoded %t, with %d look-ups", ok, registry.asked)
			}
			if err := v.Resolve(t.Context()); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				if decoded, ok := v.Decode(tombstone); !ok || string(decoded.Key) != want || registry.asked != 1 {
					t.Errorf("decoded %t, the key %q, with %d look-ups", ok, decoded.Key, registry.asked)
				}
				v.Forget()
			}
		})
	}
}
