package delta

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// NoTxn is the progress of a source that has committed nothing.
const NoTxn = -1

// File is a durable data file that is not yet in the table.
type File struct {
	// Path is relative to the table, and not percent-encoded.
	Path  string `json:"path"`
	Size  int64  `json:"size"`
	Stats string `json:"stats,omitempty"`
	// PartitionValues has the text of each partition column, by its physical name; nil is null.
	PartitionValues map[string]*string `json:"partitionValues,omitempty"`
	Tags            map[string]string  `json:"tags,omitempty"`
}

// Range is a stretch of a source, encoded and ready to commit.
type Range struct {
	// Source is the appId of the txn action.
	Source string
	// The range commits only if the source's txn is From, and moves it to To.
	From, To int64
	// TableID must be the table's. An absent table is created with it.
	TableID string
	// Base is the table's schema when the range was prepared; nil if it was absent.
	Base *Type
	// Schema is what Files were encoded with: Base, or Base with nullable fields
	// added at any depth and position.
	Schema *Type
	// Properties are used only to create the table.
	Properties map[string]string
	// PartitionColumns must be the table's. An absent table is created with them.
	PartitionColumns []string
	// HeldTo has the CHECK constraints that the rows have passed, among any other properties.
	HeldTo map[string]string
	// Files may be empty; then only progress and schema are committed.
	Files []File
	// Note is any UTF-8 text, which ReadCommit returns. A commit holds one for each source.
	Note string
	// Timing, if set, is called before each try, when the Table is at the version that the commit would follow.
	Timing func() Timing
}

// draft is a commit being put together.
type draft struct {
	next  snapshot // the table with the ranges so far; its txns are the old ones
	now   int64
	txns  []*txn
	adds  []action
	notes map[string]string
	// timed says that a range has a Timing, and the counts are their sums.
	timed                bool
	lateRows, futureRows int64
}

// prepare returns the commit that follows s with the given ranges, or the
// reason why there is none.
func (s *snapshot) prepare(ranges []Range, now time.Time) (*commit, error) {
	if len(ranges) == 0 {
		return nil, errors.New("a commit needs at least one range")
	}
	d := draft{next: *s, now: now.UnixMilli(), notes: map[string]string{}}
	d.next.version++
	for _, r := range ranges {
		r.Schema = cmp.Or(r.Schema, r.Base)
		if err := d.take(r); err != nil {
			return nil, fmt.Errorf("range %d to %d of %q: %w", r.From, r.To, r.Source, err)
		}
	}

	return d.follow(s, commitInfo{Operation: "STREAMING UPDATE", OperationParameters: map[string]string{"outputMode": "Append"}, IsBlindAppend: true})
}

// follow returns the draft as the commit after s.
func (d *draft) follow(s *snapshot, info commitInfo) (*commit, error) {
	info.Timestamp, info.EngineInfo, info.TxnID, info.Notes = d.now, "Lakeward", uuid.NewString(), d.notes
	d.showTiming(&info)
	c := &commit{info: info}
	if s.version >= 0 {
		c.info.ReadVersion = new(s.version)
	}
	if s.protocol.has("inCommitTimestamp") && s.says("delta.enableInCommitTimestamps", "true") {
		c.info.Timestamp = max(d.now, s.timestamp+1)
		c.info.InCommitTimestamp = new(c.info.Timestamp)
	}
	if d.next.protocol != s.protocol {
		c.actions = append(c.actions, action{Protocol: d.next.protocol})
	}
	if d.next.metadata != s.metadata {
		c.actions = append(c.actions, action{Metadata: d.next.metadata})
	}
	for _, t := range d.txns {
		c.actions = append(c.actions, action{Txn: t})
	}
	c.actions = append(c.actions, d.adds...)
	return c, s.trackRows(c)
}

func (d *draft) take(r Range) error {
	if err := r.validate(); err != nil {
		return err
	}
	switch id := d.next.id(); {
	case id == "" && r.Base != nil:
		return errorOf(ErrChanged, "the table is gone; %s", changedAdvice)
	case id == "":
		d.create(r)
	case id != r.TableID && r.Base == nil:
		return fmt.Errorf("another writer created the table first, with id %s; encode the range again", id)
	case id != r.TableID:
		return errorOf(ErrChanged, "the table's id is %s, not %s; %s", id, r.TableID, changedAdvice)
	}
	if err := d.takeProgress(r); err != nil {
		return err
	}
	if err := d.takeSchema(r); err != nil {
		return err
	}
	if table := d.next.partitions(); len(r.Files) > 0 && !slices.EqualFunc(table, r.PartitionColumns, strings.EqualFold) {
		return fmt.Errorf("its files are partitioned by %q, but the table by %q; encode the range again", r.PartitionColumns, table)
	}
	if err := d.next.checkRulesKept(r.Schema, r.HeldTo); err != nil && len(r.Files) > 0 {
		return fmt.Errorf("%w; encode the range again", err)
	}
	d.takeTiming(r)
	return d.addFiles(r.Files, true)
}

func (d *draft) addFiles(files []File, dataChange bool) error {
	for _, file := range files {
		if err := d.next.checkPartitionValues(file); err != nil {
			return err
		}
		a := &add{
			Path: encodePath(file.Path), PartitionValues: orEmpty(file.PartitionValues), Size: file.Size,
			ModificationTime: d.now, DataChange: dataChange,
		}
		if file.Stats != "" {
			a.Stats = &file.Stats
		}
		for name, value := range file.Tags {
			a.Tags = orEmpty(a.Tags)
			a.Tags[name] = &value
		}
		d.adds = append(d.adds, action{Add: a})
	}
	return nil
}

// checkPartitionValues passes if the file has a value, or null, for just the partition columns.
func (s *snapshot) checkPartitionValues(file File) error {
	columns := s.metadata.PartitionColumns
	fitting := len(file.PartitionValues) == len(columns)
	for i := 0; fitting && i < len(columns); i++ {
		field, _ := s.column(columns[i])
		_, fitting = file.PartitionValues[Layout{Mapped: s.mapped()}.PhysicalName(field)]
	}
	if !fitting {
		return fmt.Errorf("file %s has partition values for %q, but the table is partitioned by %q; encode it again",
			file.Path, slices.Sorted(maps.Keys(file.PartitionValues)), columns)
	}
	return nil
}

func (r *Range) validate() error {
	switch {
	case r.Source == "" || r.TableID == "" || r.Schema == nil || r.Schema.Kind != Struct:
		return errors.New("it needs a source, a table id and a struct as its schema")
	case r.From < NoTxn || r.To <= r.From:
		return errors.New("it must move forwards")
	case !utf8.ValidString(r.Source) || !utf8.ValidString(r.Note):
		return errors.New("its source and note must be UTF-8")
	}
	return checkPaths(r.Files)
}

func checkPaths(files []File) error {
	for _, file := range files {
		if !fs.ValidPath(file.Path) || file.Size <= 0 {
			return fmt.Errorf("file %q needs a path inside the table and a size", file.Path)
		}
	}
	return nil
}

func (d *draft) create(r Range) {
	configuration := stringMap{checkpointIntervalProperty: new(strconv.Itoa(defaultCheckpointInterval))}
	for name, value := range r.Properties {
		configuration[name] = &value
	}
	d.next.protocol = &protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	d.next.metadata = &metadata{
		ID: r.TableID, Format: fileFormat{Provider: "parquet"}, Configuration: configuration, CreatedTime: new(d.now),
		PartitionColumns: r.PartitionColumns,
	}
}

func (d *draft) takeProgress(r Range) error {
	i := slices.IndexFunc(d.txns, func(t *txn) bool { return t.AppID == r.Source })
	if i < 0 {
		i, d.txns = len(d.txns), append(d.txns, &txn{r.Source, d.next.txn(r.Source), new(d.now)})
	}
	if at := d.txns[i].Version; at != r.From {
		return fmt.Errorf("the source's txn is %d; go on from there", at)
	}
	d.txns[i].Version = r.To
	if r.Note != "" {
		if d.notes[r.Source] != "" {
			return errors.New("the commit already has a note of this source; commit the ranges one by one")
		}
		d.notes[r.Source] = r.Note
	}
	return nil
}
