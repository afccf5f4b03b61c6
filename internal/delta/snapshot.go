package delta

// snapshot is a table at one version.
type snapshot struct {
	version int64
	digest  digest // of the commit at version
	// checkpoint is the version of the latest checkpoint known, or -1.
	checkpoint int64
	// timestamp is the in-commit timestamp of version, or 0.
	timestamp int64
	// files is nil until someone asks for them.
	files *fileView

	protocol *protocol
	metadata *metadata
	txns     map[string]*txn
	domains  map[string]*domain

	// derive works these out from metadata.
	derivedFrom *metadata
	schema      *Type
	properties  map[string]string
}

func newSnapshot() *snapshot {
	return &snapshot{version: -1, checkpoint: -1, txns: map[string]*txn{}, domains: map[string]*domain{}}
}

// apply takes in one action. The last txn wins, even if it is lower.
func (s *snapshot) apply(a action) {
	if a.Txn != nil {
		s.txns[a.Txn.AppID] = a.Txn
	}
	if a.Metadata != nil {
		s.metadata = a.Metadata
	}
	if a.Protocol != nil {
		s.protocol = a.Protocol
	}
	if a.Domain != nil {
		if s.domains[a.Domain.Domain] = a.Domain; a.Domain.Removed {
			delete(s.domains, a.Domain.Domain)
		}
	}
}

// advance moves to the next version.
func (s *snapshot) advance(c *commit) {
	for _, a := range c.actions {
		s.apply(a)
	}
	s.version, s.digest, s.timestamp = s.version+1, c.digest, valueOf(c.info.InCommitTimestamp)
	if s.files != nil {
		s.files.advance(c, s.version)
	}
}

// derive checks that the log can be understood, and parses its metadata.
func (s *snapshot) derive() error {
	if s.version < 0 {
		return nil
	}
	if s.protocol == nil || s.metadata == nil {
		return errorOf(ErrDamaged, "the log has no protocol or no metaData at version %d; %s", s.version, restoreAdvice)
	}
	if err := s.protocol.checkLogReadable(); err != nil || s.derivedFrom == s.metadata {
		return err
	}
	if s.derivedFrom == nil || s.derivedFrom.SchemaString != s.metadata.SchemaString {
		schema, err := ParseSchema(s.metadata.SchemaString)
		if err != nil {
			return errorOf(ErrDamaged, "version %d: %v; %s", s.version, err, restoreAdvice)
		}
		s.schema = schema
	}
	s.derivedFrom, s.properties = s.metadata, make(map[string]string, len(s.metadata.Configuration))
	for name, value := range s.metadata.Configuration {
		if value != nil {
			s.properties[name] = *value
		}
	}
	return nil
}

func (s *snapshot) id() string {
	if s.metadata == nil {
		return ""
	}
	return s.metadata.ID
}

func (s *snapshot) txn(appID string) int64 {
	if t := s.txns[appID]; t != nil {
		return t.Version
	}
	return NoTxn
}

// fileChanges is the net effect of a run of commits on the table's files.
type fileChanges struct {
	actions   []action // adds and removes in commit order; superseded ones are zero
	latest    map[fileKey]int
	sizeBytes int // of the commits
}

// record takes in the next commit. Its actions have no order, and where it both
// adds and removes a file, readers keep the file.
func (f *fileChanges) record(c *commit) {
	f.sizeBytes += c.sizeBytes
	for _, a := range c.actions {
		if a.Remove != nil {
			f.put(action{Remove: a.Remove})
		}
	}
	for _, a := range c.actions {
		if a.Add != nil {
			f.put(action{Add: a.Add})
		}
	}
}

func (f *fileChanges) put(a action) {
	if f.latest == nil {
		f.latest = map[fileKey]int{}
	}
	key := a.fileKey()
	if i, seen := f.latest[key]; seen {
		f.actions[i] = action{}
	}
	f.latest[key] = len(f.actions)
	f.actions = append(f.actions, a)
}

// supersedes reports whether the commits overrule an older add or remove.
func (f *fileChanges) supersedes(a action) bool {
	_, seen := f.latest[a.fileKey()]
	return seen
}
