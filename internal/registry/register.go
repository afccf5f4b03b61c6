package registry

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/schemas"
)

const (
	schemasMax  = 100_000
	versionsMax = 10_000 // of one subject
)

// candidate is a schema that a client has sent.
type candidate struct {
	stored
	parsed parsed // nil until parse
}

// candidate pins the references of what a client has sent, and does not parse it.
func (c *call) candidate(sent Schema) (_ *candidate, err error) {
	n := &candidate{stored: stored{Text: sent.Text}}
	if n.Kind, err = KindOf(sent.Kind); err != nil {
		return nil, err
	}
	if n.Text = strings.TrimPrefix(n.Text, "\ufeff"); strings.TrimSpace(n.Text) == "" {
		return nil, refuse(codeInvalidSchema, `Empty schema; send its text as a JSON string, like {"schema": "\"string\""}`)
	}
	if n.Metadata, err = plainObject("metadata", sent.Metadata); err != nil {
		return nil, err
	}
	if n.RuleSet, err = plainObject("ruleSet", sent.RuleSet); err != nil {
		return nil, err
	}
	if len(sent.References) > PartsMax {
		return nil, refuse(codeSchemaTooLarge, "the schema has more than %d references; refer to fewer", PartsMax)
	}
	n.source = &schemas.Source{Kind: n.Kind, Text: n.Text, References: map[string]*schemas.Source{}}
	for _, reference := range sent.References {
		if reference.Subject, err = subjectName(reference.Subject); err != nil {
			return nil, err
		}
		if err := c.may(auth.Read, reference.Subject); err != nil {
			return nil, err
		}
		v, err := c.state.version(reference.Subject, reference.Version, reference.Version != latest)
		if err != nil {
			return nil, refuse(codeInvalidSchema, "Invalid schema: reference %.250q names version %d of subject %q, which does not exist; register that first", reference.Name, reference.Version, reference.Subject)
		}
		part := c.state.byID(v.ID)
		if earlier := n.source.References[reference.Name]; reference.Name == "" || len(reference.Name) > subjectBytesMax || part.Kind != n.Kind || earlier != nil && earlier != part.source {
			return nil, refuse(codeInvalidSchema, "Invalid schema: reference %.250q must have a name of its own, of 1 to %d bytes, and lead to a schema of type %s", reference.Name, subjectBytesMax, n.Kind)
		}
		reference.Version = v.Number
		n.References, n.source.References[reference.Name] = append(n.References, pin{reference, v.ID}), part.source
	}
	_, err = Measure(n.source)
	return n, err
}

func (c *call) parse(n *candidate) (err error) {
	if n.parsed != nil {
		return nil
	}
	if n.parsed, err = c.parser.parse(c.ctx, n.source); err != nil {
		return err
	}
	return c.parser.work(c.ctx, func() error { n.Digest = n.digest(n.parsed.Normal()); return nil })
}

// match finds the subject's newest version of a schema. What producers repeat at
// each start is found by its text, without parsing.
func (c *call) match(n *candidate, deleted bool) (version, bool, error) {
	for {
		for _, v := range slices.Backward(c.state.versions(c.subject, deleted)) {
			if c.state.byID(v.ID).answers(&n.stored) {
				return v, true, nil
			}
		}
		if n.parsed != nil {
			return version{}, false, nil
		}
		if err := c.parse(n); err != nil {
			return version{}, false, err
		}
	}
}

func (c *call) lookUp() (any, error) {
	if len(c.state.versions(c.subject, c.flag("deleted"))) == 0 {
		return nil, noSubject(c.subject)
	}
	var sent Schema
	if err := c.decode(&sent); err != nil {
		return nil, err
	}
	n, err := c.candidate(sent)
	if err != nil {
		return nil, err
	}
	v, found, err := c.match(n, c.flag("deleted"))
	if !found {
		return nil, cmp.Or(err, refuse(CodeNoSchema, "Schema not found"))
	}
	return c.show(c.state.byID(v.ID), v)
}

func (c *call) register() (any, error) {
	var sent Schema
	if err := c.decode(&sent); err != nil {
		return nil, err
	}
	// Ids are shared by all subjects.
	if sent.ID > 0 {
		if err := c.may(auth.Admin, ""); err != nil {
			return nil, err
		}
	}
	return c.add(sent)
}

// add returns the receipt of the subject's version of a schema, which may be new.
func (c *call) add(sent Schema) (Schema, error) {
	// The first decision needs no lake, and parses outside the ledger's goroutine.
	n, err := c.candidate(sent)
	if err == nil {
		var v version
		var found bool
		if v, found, err = c.existing(n, sent); found {
			return c.receipt(v), nil
		}
	}
	// Another server may have registered a reference.
	if err != nil && (n != nil || len(sent.References) == 0) {
		return Schema{}, err
	}
	v, err := change(c.ctx, c.Registry, func() (version, []definition, error) {
		again, err := c.candidate(sent)
		if err != nil {
			return version{}, nil, err
		}
		if n == nil || !slices.Equal(again.References, n.References) {
			n = again
		}
		return c.decide(n, sent)
	})
	if err != nil {
		return Schema{}, err
	}
	return c.receipt(v), nil
}

// receipt has no text, as clients would cache that in place of the form that they sent.
func (c *call) receipt(v version) Schema {
	return Schema{ID: v.ID, Version: v.Number, GUID: c.state.byID(v.ID).GUID.String()}
}

// existing finds the version that makes a registration a repeat.
func (c *call) existing(n *candidate, sent Schema) (version, bool, error) {
	v, found, err := c.match(n, false)
	if err != nil || sent.ID <= 0 && sent.Version <= 0 {
		return v, found, err
	}
	if err := c.parse(n); err != nil {
		return version{}, false, err
	}
	// A repeated import leaves a deleted version deleted.
	for _, v := range c.state.versions(c.subject, sent.ID > 0 && sent.Version > 0) {
		if (sent.ID <= 0 || sent.ID == v.ID) && (sent.Version <= 0 || sent.Version == v.Number) && c.state.byID(v.ID).answers(&n.stored) {
			return v, true, nil
		}
	}
	return version{}, false, nil
}

func (c *call) decide(n *candidate, sent Schema) (v version, changed []definition, err error) {
	if v, found, err := c.existing(n, sent); found || err != nil {
		return v, nil, err
	}
	importing, all, live := sent.ID > 0, c.state.versions(c.subject, true), c.state.versions(c.subject, false)
	if err := c.writable(); err != nil {
		return v, nil, err
	}
	switch mode := c.state.inForce(c.subject).Mode; {
	case importing && mode != modeImport:
		return v, nil, refuse(codeNotPermitted, "Subject %s is not in import mode; leave out the id, or set its mode to IMPORT", c.subject)
	case !importing && mode == modeImport:
		return v, nil, refuse(codeNotPermitted, "Subject %s is not in read-write mode; give an id, or set its mode to READWRITE", c.subject)
	}
	if v, err = c.nextVersion(all, sent); err != nil {
		return v, nil, err
	}
	schema := n.stored
	if !importing && len(live) > 0 {
		reasons, err := c.incompatibilities(n, live)
		if err != nil {
			return v, nil, err
		}
		if len(reasons) > 0 {
			return v, nil, refuse(codeIncompatible, "Schema being registered is incompatible with an earlier schema for subject %q, details: [%s]", c.subject, strings.Join(reasons, "; "))
		}
		// A producer's registration must not shed rules, such as those that encrypt a field.
		previous := c.state.byID(live[len(live)-1].ID)
		if schema.Metadata == nil {
			schema.Metadata = previous.Metadata
		}
		if schema.RuleSet == nil {
			schema.RuleSet = previous.RuleSet
		}
	}

	held := c.state.byIdentity(&schema)
	if importing {
		held = c.state.byID(sent.ID)
		same := held != nil && held.sameAs(&schema) && bytes.Equal(held.RuleSet, schema.RuleSet) && bytes.Equal(held.Metadata, schema.Metadata)
		if c.state.taken(sent.ID) && !same {
			return v, nil, refuse(codeNotPermitted, "Overwrite new schema with id %d is not permitted: the id means another schema here, for ever; import into a new lake", sent.ID)
		}
	}
	if held == nil {
		if err := c.name(&schema, sent); err != nil {
			return v, nil, err
		}
		held, changed = &schema, []definition{&schema}
	}
	v.ID = held.ID
	return v, append(changed, &v), nil
}

func (c *call) nextVersion(all []version, sent Schema) (version, error) {
	var last int32
	if len(all) > 0 {
		last = all[len(all)-1].Number
	}
	_, taken := slices.BinarySearchFunc(all, sent.Version, byNumber)
	switch {
	case len(all) >= versionsMax || sent.Version <= 0 && last == math.MaxInt32:
		return version{}, refuse(codeNotPermitted, "subject %q has reached the limit of %d versions; delete some permanently", c.subject, versionsMax)
	case sent.Version <= 0:
		sent.Version = last + 1
	case sent.ID <= 0 && sent.Version != last+1:
		return version{}, refuse(codeInvalidSchema, "Version is not one more than previous version, which is %d", last)
	case taken:
		return version{}, refuse(codeNotPermitted, "version %d of subject %q exists with another schema or id; delete it permanently first", sent.Version, c.subject)
	}
	return version{Subject: c.subject, Number: sent.Version}, nil
}

// name gives a new schema its id and GUID.
func (c *call) name(schema *stored, sent Schema) (err error) {
	if count, _ := c.state.usage(); count >= schemasMax {
		return refuse(codeNotPermitted, "the registry has reached its limit of %d schemas, deleted ones included; use an existing schema", schemasMax)
	}
	identity := schema.identity()
	taken := func(guid uuid.UUID) bool {
		other := c.state.find(schemas.Ref{GUID: guid})
		return other != nil && !other.sameAs(schema)
	}
	schema.ID, schema.GUID = sent.ID, uuid.UUID(identity[16:])
	switch {
	case sent.ID <= 0:
		offset := binary.BigEndian.Uint64(identity[:]) % idCount
		for c.state.taken(int32(idFirst + offset)) {
			offset = (offset + 1) % idCount
		}
		schema.ID = int32(idFirst + offset)
	case sent.GUID != "":
		if schema.GUID, err = uuid.Parse(sent.GUID); err != nil || schema.GUID == uuid.Nil || taken(schema.GUID) {
			return refuse(codeNotPermitted, "GUID %.40q is malformed, or means another schema here; leave it out", sent.GUID)
		}
	case schema.Metadata == nil && schema.RuleSet == nil && !taken(schema.confluentGUID()):
		schema.GUID = schema.confluentGUID()
	}
	return nil
}
