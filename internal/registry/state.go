package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"lakeward/internal/definitions"
	"lakeward/internal/schemas"
)

// overheadBytes is what a definition costs in memory beside its text.
const overheadBytes = 512

// version is a subject's use of a schema.
type version struct {
	Subject string `json:"subject"`
	Number  int32  `json:"version"`
	ID      int32  `json:"id"`
	Deleted bool   `json:"deleted,omitempty"`
	// Purged is a permanent deletion. It is stored so that no older copy undoes it.
	Purged bool `json:"purged,omitempty"`
}

// settings are a subject's or, without a name, the registry's. What is empty is inherited.
type settings struct {
	Subject   string `json:"subject"`
	Level     string `json:"compatibility,omitempty"`
	Normalize *bool  `json:"normalize,omitempty"`
	Mode      string `json:"mode,omitempty"`
}

// definition is a *stored, a *version or a *settings.
type definition interface{ key() string }

func (s *stored) key() string   { return fmt.Sprintf("id/%d", s.ID) }
func (v *version) key() string  { return fmt.Sprintf("version/%d/%s", v.Number, v.Subject) }
func (s *settings) key() string { return "settings/" + s.Subject }

func decode(r definitions.Record) (d definition, _ error) {
	switch kind, _, _ := strings.Cut(r.Key, "/"); kind {
	case "id":
		d = &stored{}
	case "version":
		d = &version{}
	default:
		d = &settings{}
	}
	if err := json.Unmarshal(r.Value, d); err != nil {
		return nil, err
	}
	if s, ok := d.(*stored); d.key() != r.Key || ok && (s.Text == "" || s.Digest == "") {
		return nil, errors.New("a value does not fit its key")
	}
	return d, nil
}

// state is all definitions. It is safe for concurrent use, and what it returns
// never changes. Only the ledger's goroutine calls apply.
type state struct {
	// known is by schemas.Ref, and spares decoders the lock.
	known sync.Map

	mu         sync.RWMutex
	identities map[[sha256.Size]byte]*stored
	subjects   map[string][]version // in order, without the purged
	uses       map[int32][]version  // the same, by id
	referrers  map[Reference][]int32
	settings   map[string]settings
	// unlinked schemas wait for one that they refer to, which a lake may yield later.
	unlinked  map[int32]*stored
	keys      map[string]bool // that sizeBytes counts
	sizeBytes int64
	count     int // of schemas
}

func newState() *state {
	return &state{
		identities: map[[sha256.Size]byte]*stored{}, subjects: map[string][]version{}, uses: map[int32][]version{},
		referrers: map[Reference][]int32{}, settings: map[string]settings{}, unlinked: map[int32]*stored{}, keys: map[string]bool{},
	}
}

func sizeOf(r definitions.Record) int64 { return int64(len(r.Key) + len(r.Value) + overheadBytes) }

func (s *state) apply(records []definitions.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		d, _ := decode(r) // The ledger has checked it.
		switch d := d.(type) {
		case *stored:
			if s.byID(d.ID) == nil {
				s.unlinked[d.ID] = d
			}
		case *version:
			s.setVersion(*d)
		case *settings:
			s.settings[d.Subject] = *d
		}
		if !s.keys[r.Key] {
			s.keys[r.Key], s.sizeBytes = true, s.sizeBytes+sizeOf(r)
		}
	}
	for waiting := -1; waiting != len(s.unlinked); {
		waiting = len(s.unlinked)
		for _, id := range slices.Sorted(maps.Keys(s.unlinked)) {
			s.link(s.unlinked[id])
		}
	}
}

func (s *state) link(schema *stored) {
	source := &schemas.Source{Kind: schema.Kind, Text: schema.Text, References: map[string]*schemas.Source{}}
	for _, p := range schema.References {
		part := s.byID(p.ID)
		if part == nil {
			return
		}
		source.References[p.Name] = part.source
	}
	schema.source = source
	delete(s.unlinked, schema.ID)
	s.count++
	for _, p := range schema.References {
		target := Reference{Subject: p.Subject, Version: p.Version}
		s.referrers[target] = append(s.referrers[target], schema.ID)
	}
	if s.identities[schema.identity()] == nil {
		s.identities[schema.identity()] = schema
	}
	s.known.Store(schemas.Ref{ID: schema.ID}, schema)
	s.known.LoadOrStore(schemas.Ref{GUID: schema.GUID}, schema)
}

func (s *state) setVersion(v version) {
	same := func(other version) bool { return other.Subject == v.Subject && other.Number == v.Number }
	versions := s.subjects[v.Subject]
	at, found := slices.BinarySearchFunc(versions, v.Number, byNumber)
	if found {
		id := versions[at].ID
		s.uses[id] = slices.DeleteFunc(s.uses[id], same)
		versions = slices.Delete(versions, at, at+1)
	}
	if !v.Purged {
		versions, s.uses[v.ID] = slices.Insert(versions, at, v), append(s.uses[v.ID], v)
	}
	if s.subjects[v.Subject] = versions; len(versions) == 0 {
		delete(s.subjects, v.Subject)
	}
}

func byNumber(v version, number int32) int { return cmp.Compare(v.Number, number) }

func (s *state) find(ref schemas.Ref) *stored {
	if ref.GUID != uuid.Nil {
		ref.ID = 0
	}
	found, _ := s.known.Load(ref)
	schema, _ := found.(*stored)
	return schema
}

func (s *state) byID(id int32) *stored { return s.find(schemas.Ref{ID: id}) }

// taken also counts a schema that is not usable yet.
func (s *state) taken(id int32) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.unlinked[id] != nil || s.byID(id) != nil
}

func (s *state) byIdentity(schema *stored) *stored {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.identities[schema.identity()]
}

func (s *state) names() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.subjects))
}

func (s *state) versions(subject string, deleted bool) []version {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.visible(s.subjects[subject], deleted)
}

func (s *state) usesOf(id int32, deleted bool) []version {
	s.mu.RLock()
	defer s.mu.RUnlock()
	uses := s.visible(s.uses[id], deleted)
	slices.SortFunc(uses, func(a, b version) int { return cmp.Or(strings.Compare(a.Subject, b.Subject), byNumber(a, b.Number)) })
	return uses
}

// visible returns a copy, in which every version has its schema.
func (s *state) visible(versions []version, deleted bool) []version {
	return slices.DeleteFunc(slices.Clone(versions), func(v version) bool { return v.Deleted && !deleted || s.byID(v.ID) == nil })
}

// version finds one by its number, or the latest for -1.
func (s *state) version(subject string, number int32, deleted bool) (version, error) {
	versions := s.versions(subject, deleted)
	if len(versions) == 0 {
		return version{}, noSubject(subject)
	}
	if number == latest {
		return versions[len(versions)-1], nil
	}
	if at, found := slices.BinarySearchFunc(versions, number, byNumber); found {
		return versions[at], nil
	}
	return version{}, noVersion(number)
}

// referringTo returns the ids of the schemas, not deleted, that refer to a version.
func (s *state) referringTo(v version) []int32 {
	s.mu.RLock()
	ids := slices.Sorted(slices.Values(s.referrers[Reference{Subject: v.Subject, Version: v.Number}]))
	s.mu.RUnlock()
	return slices.DeleteFunc(slices.Compact(ids), func(id int32) bool { return len(s.usesOf(id, false)) == 0 })
}

func (s *state) own(subject string) settings {
	s.mu.RLock()
	defer s.mu.RUnlock()
	own := s.settings[subject]
	own.Subject = subject
	return own
}

func (s *state) inForce(subject string) settings {
	own, global := s.own(subject), s.own("")
	if global.Mode == modeOverride {
		own.Mode = modeOverride
	}
	return settings{subject, cmp.Or(own.Level, global.Level, levelDefault), cmp.Or(own.Normalize, global.Normalize), cmp.Or(own.Mode, global.Mode, modeReadWrite)}
}

func (s *state) usage() (schemaCount int, sizeBytes int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.count, s.sizeBytes
}

// growth is what storing records would add to the size.
func (s *state) growth(records []definitions.Record) (sizeBytes int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, r := range records {
		if !s.keys[r.Key] {
			sizeBytes += sizeOf(r)
		}
	}
	return sizeBytes
}
