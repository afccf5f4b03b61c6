package delta

import (
	"slices"
	"strings"
)

// At these versions a table lists its features; below them they are implied.
const (
	featureReaderVersion = 3
	featureWriterVersion = 7
)

// supportedFeatures leaves out what Lakeward cannot honour, known or not. What
// one of these asks of a column is for checkRowRules to judge.
var supportedFeatures = []string{
	"allowColumnDefaults", "appendOnly", "changeDataFeed", "checkConstraints", "checkpointProtection", "clustering",
	"columnMapping", "deletionVectors", "domainMetadata", "generatedColumns", "identityColumns", "inCommitTimestamp",
	"invariants", "materializePartitionColumns", "rowTracking", "timestampNtz", "typeWidening", "typeWidening-preview",
	"v2Checkpoint", "vacuumProtocolCheck", "variantShredding", "variantShredding-preview", "variantType", "variantType-preview",
}

// legacyFeatures are implied from these versions on.
var legacyFeatures = []struct {
	name           string
	reader, writer int32
}{
	{"appendOnly", 1, 2}, {"invariants", 1, 2}, {"checkConstraints", 1, 3}, {"changeDataFeed", 1, 4},
	{"generatedColumns", 1, 4}, {"columnMapping", 2, 5}, {"identityColumns", 1, 6},
}

func (p *protocol) checkLogReadable() error {
	if p.MinReaderVersion < 1 || p.MinReaderVersion > featureReaderVersion {
		return unsupported("reader version %d is not supported; upgrade Lakeward", p.MinReaderVersion)
	}
	return checkFeatures("reader", p.ReaderFeatures)
}

// checkWriter needs no list for the versions below 7: all that they imply is supported.
func (p *protocol) checkWriter() error {
	if p.MinWriterVersion < 1 || p.MinWriterVersion > featureWriterVersion {
		return unsupported("writer version %d is not supported; upgrade Lakeward", p.MinWriterVersion)
	}
	return checkFeatures("writer", p.WriterFeatures)
}

func checkFeatures(role string, names []string) error {
	for _, name := range names {
		if !slices.Contains(supportedFeatures, name) {
			return unsupported("%s feature %q is not supported; drop the feature", role, name)
		}
	}
	return nil
}

// features returns what the protocol lists or implies.
func (p *protocol) features() []string {
	if p.MinWriterVersion >= featureWriterVersion {
		return p.WriterFeatures
	}
	var names []string
	for _, f := range legacyFeatures {
		if p.MinReaderVersion >= f.reader && p.MinWriterVersion >= f.writer {
			names = append(names, f.name)
		}
	}
	return names
}

func (p *protocol) has(feature string) bool {
	return p != nil && slices.Contains(p.features(), feature)
}

// forSchema returns p, or an upgrade of it that allows the schema's types.
func (p *protocol) forSchema(schema *Type) *protocol {
	if schema.holds(TimestampNTZ) && !p.has("timestampNtz") {
		p = p.withReaderFeature("timestampNtz")
	}
	if schema.holds(Variant) && !p.has("variantType") && !p.has("variantType-preview") {
		p = p.withReaderFeature("variantType")
	}
	return p
}

// withReaderFeature also lists all that the old versions implied.
func (p *protocol) withReaderFeature(name string) *protocol {
	readers := p.ReaderFeatures
	if p.MinReaderVersion < featureReaderVersion && p.has("columnMapping") {
		readers = []string{"columnMapping"}
	}
	return &protocol{
		MinReaderVersion: featureReaderVersion, MinWriterVersion: featureWriterVersion,
		ReaderFeatures: append(slices.Clone(readers), name), WriterFeatures: append(slices.Clone(p.features()), name),
	}
}

// holds reports whether a kind occurs at any depth.
func (t *Type) holds(kind Kind) bool {
	return t != nil && (t.Kind == kind || t.Key.holds(kind) || t.Element.holds(kind) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.holds(kind) }))
}

// property ignores the case of the name, as Spark does, and space around the value.
func property(properties map[string]string, name string) (value string, set bool) {
	if value, set = properties[name]; set {
		return strings.TrimSpace(value), true
	}
	for key, value := range properties {
		if strings.EqualFold(key, name) {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

// says reports whether a property has a value, in any case.
func (s *snapshot) says(name, value string) bool {
	found, _ := property(s.properties, name)
	return strings.EqualFold(found, value)
}
