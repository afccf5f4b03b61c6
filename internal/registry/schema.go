package registry

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/schemas"
)

// The limits of one schema. They hold for fetched ones too.
const (
	TextBytesMax = 2 << 20
	// DepthMax bounds a chain of references.
	DepthMax = 32
	// PartsMax and PartsBytesMax bound a schema with all that it refers to.
	PartsMax      = 1000
	PartsBytesMax = 8 << 20
)

// Ids have nine digits: above those of registries that count, so that an import
// finds its ids free, and with room left for one that imports ours and counts on.
const (
	idFirst = 100_000_000
	idCount = 900_000_000
)

// Reference names a schema that another one uses.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Schema is a schema as the API takes and gives it.
type Schema struct {
	Subject    string          `json:"subject,omitempty"`
	Version    int32           `json:"version,omitempty"`
	ID         int32           `json:"id,omitempty"`
	GUID       string          `json:"guid,omitempty"`
	Kind       schemas.Kind    `json:"schemaType,omitempty"`
	References []Reference     `json:"references,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	RuleSet    json.RawMessage `json:"ruleSet,omitempty"`
	Text       string          `json:"schema,omitempty"`
	Deleted    bool            `json:"deleted,omitempty"`
}

// pin is a reference with the id that it had at registration.
type pin struct {
	Reference
	ID int32 `json:"id"`
}

// stored is what an id means. It never changes once it is applied.
type stored struct {
	ID         int32           `json:"id"`
	GUID       uuid.UUID       `json:"guid"`
	Kind       schemas.Kind    `json:"type"`
	Text       string          `json:"text"`
	References []pin           `json:"references,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	RuleSet    json.RawMessage `json:"rule_set,omitempty"`
	// Digest covers the type, the text without its layout, and the references.
	Digest string `json:"digest"`

	source *schemas.Source
}

func (s *stored) digest(normal string) string {
	pins := slices.SortedFunc(slices.Values(s.References), func(a, b pin) int { return strings.Compare(a.Name, b.Name) })
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%s %d %s", s.Kind, len(normal), normal)
	for _, p := range pins {
		_, _ = fmt.Fprintf(h, " %q %q %d %d", p.Name, p.Subject, p.Version, p.ID)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// identity is equal for two schemas that share an id.
func (s *stored) identity() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", s.Digest, s.Metadata, s.RuleSet))
}

// sameAs also compares the text, which holds even if the normal form changes between builds.
func (s *stored) sameAs(other *stored) bool {
	return s.Digest == other.Digest || s.Kind == other.Kind && s.Text == other.Text && slices.Equal(s.References, other.References)
}

// answers lets a producer that knows nothing of metadata and rules find a schema that has them.
func (s *stored) answers(asked *stored) bool {
	return s.sameAs(asked) && (asked.Metadata == nil || bytes.Equal(s.Metadata, asked.Metadata)) &&
		(asked.RuleSet == nil || bytes.Equal(s.RuleSet, asked.RuleSet))
}

// confluentGUID is how Confluent derives the GUID of a schema without metadata
// and rules, so an import keeps it even if the importer does not send it.
func (s *stored) confluentGUID() uuid.UUID {
	data := []byte(s.Text)
	for _, p := range s.References {
		data = binary.BigEndian.AppendUint32(append(data, p.Name+p.Subject...), uint32(p.Version))
	}
	return md5.Sum(data)
}

// Measure refuses a schema that is beyond the limits with all that it refers to,
// and returns its size.
func Measure(source *schemas.Source) (sizeBytes int, _ error) {
	depths := map[*schemas.Source]int{}
	var depthOf func(*schemas.Source) int
	depthOf = func(s *schemas.Source) int {
		depth, seen := depths[s]
		if !seen {
			sizeBytes += len(s.Text)
			for _, part := range s.References {
				depth = max(depth, depthOf(part)+1)
			}
			depths[s] = depth
		}
		return depth
	}
	switch depth := depthOf(source); {
	case len(source.Text) > TextBytesMax:
		return 0, refuse(codeSchemaTooLarge, "the schema has %d bytes and the limit is %d; split it with references", len(source.Text), TextBytesMax)
	case depth > DepthMax:
		return 0, refuse(codeInvalidSchema, "the schema's references are nested more than %d deep; join some of them", DepthMax)
	case len(depths) > PartsMax || sizeBytes > PartsBytesMax:
		return 0, refuse(codeSchemaTooLarge, "with its references the schema has %d parts and %d bytes, and the limits are %d and %d; refer to less", len(depths), sizeBytes, PartsMax, PartsBytesMax)
	}
	return sizeBytes, nil
}

// KindOf reads a schemaType, which is Avro if it is left out.
func KindOf(given schemas.Kind) (schemas.Kind, error) {
	kind := schemas.Kind(strings.ToUpper(cmp.Or(strings.TrimSpace(string(given)), string(schemas.Avro))))
	if kind != schemas.Avro && kind != schemas.Protobuf && kind != schemas.JSON {
		return "", refuse(codeInvalidSchema, "Invalid schema type %.40q; use AVRO, PROTOBUF or JSON", given)
	}
	return kind, nil
}

// plainObject gives equal objects equal bytes, and empty ones none.
func plainObject(field string, raw json.RawMessage) (json.RawMessage, error) {
	if raw == nil {
		return nil, nil
	}
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil || len(raw) > TextBytesMax {
		return nil, refuse(codeInvalidSchema, "%s must be a JSON object of at most %d bytes", field, TextBytesMax)
	}
	for key, value := range object {
		if value == nil {
			delete(object, key)
		}
	}
	if len(object) == 0 {
		return nil, nil
	}
	return json.Marshal(object)
}
