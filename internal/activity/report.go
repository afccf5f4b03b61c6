package activity

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Query asks a node about the time up to Now: for the details of a table, or if none is named for a summary of all.
type Query struct {
	Table string    `json:"table,omitempty"`
	Now   time.Time `json:"now"`
}

// Covers reports whether the query asks about a table.
func (q Query) Covers(table string) bool { return q.Table == "" || q.Table == table }

// Budget is one of a node's limits.
type Budget struct {
	Name       string `json:"name"`
	UsedBytes  int64  `json:"used_bytes"`
	LimitBytes int64  `json:"limit_bytes"`
}

// Doors is what has come to a node.
type Doors struct {
	// Topics has every topic, and the names that were refused without becoming one.
	Topics  map[string]Intake `json:"topics"`
	Flows   []Flow            `json:"flows"`
	Budgets []Budget          `json:"budgets"`
}

// Intake is what has come for one topic.
type Intake struct {
	Exists       bool      `json:"exists,omitempty"`
	Received     []float32 `json:"received,omitempty"`
	LastReceived time.Time `json:"last_received,omitzero"`
	// Refusals has the latest of each reason, newest first.
	Refusals []Refusal `json:"refusals,omitempty"`
	// HeldBytes are in open transactions. BacklogBytes is the greatest backlog
	// of any node, since QuotaBytes holds for each.
	HeldBytes    int64 `json:"held_bytes,omitzero"`
	BacklogBytes int64 `json:"backlog_bytes,omitzero"`
	QuotaBytes   int64 `json:"quota_bytes,omitzero"`
}

// Add takes in another node's.
func (in *Intake) Add(other Intake) {
	in.Exists = in.Exists || other.Exists
	in.Received = Sum(in.Received, other.Received)
	in.LastReceived = later(in.LastReceived, other.LastReceived)
	for _, r := range other.Refusals {
		in.Refusals = withRefusal(in.Refusals, r)
	}
	in.HeldBytes += other.HeldBytes
	in.BacklogBytes, in.QuotaBytes = max(in.BacklogBytes, other.BacklogBytes), max(in.QuotaBytes, other.QuotaBytes)
}

// Refusal is the latest batch that was refused for a reason, and how many were.
type Refusal struct {
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Client  string    `json:"client"`
	Count   int64     `json:"count"`
}

// Sender is a client as it names itself, at one door.
type Sender struct {
	Door   string `json:"door"`
	User   string `json:"user,omitempty"`
	Client string `json:"client"`
}

// Flow is what one sender has sent to one topic. The zero sender stands for all that there was no room for.
type Flow struct {
	Sender
	Topic string `json:"topic"`
	// Streams, the rates and Refused are those of the last minute or less.
	Streams          int       `json:"streams"`
	RecordsPerSecond float64   `json:"records_per_second"`
	BytesPerSecond   float64   `json:"bytes_per_second"`
	Refused          int64     `json:"refused"`
	LastSent         time.Time `json:"last_sent"`
}

// Output is what has been committed to one table. A summary has only the newest of its rejections.
type Output struct {
	Interval     time.Duration `json:"interval_ns,omitzero"`
	LastRow      time.Time     `json:"last_row,omitzero"`
	LastRejected time.Time     `json:"last_rejected,omitzero"`
	// Rejections has the latest of each reason, newest first.
	Rejections []Rejection `json:"rejections,omitempty"`

	Committed  []float32 `json:"committed,omitempty"`
	Rejected   []float32 `json:"rejected,omitempty"`
	LagSeconds []float32 `json:"lag_seconds,omitempty"`
	// Commits are newest first.
	Commits []Commit `json:"commits,omitempty"`
	// Columns are the first of ColumnCount, as of SchemaVersion.
	Columns       []Column `json:"columns,omitempty"`
	ColumnCount   int      `json:"column_count,omitzero"`
	SchemaVersion int64    `json:"schema_version,omitzero"`
}

// Add takes in another lane's.
func (o *Output) Add(other Output) {
	o.Interval = max(o.Interval, other.Interval)
	o.LastRow, o.LastRejected = later(o.LastRow, other.LastRow), later(o.LastRejected, other.LastRejected)
	o.Rejections = withRejections(o.Rejections, other.Rejections)
	o.Committed, o.Rejected = Sum(o.Committed, other.Committed), Sum(o.Rejected, other.Rejected)
	o.LagSeconds = combine(o.LagSeconds, other.LagSeconds, func(x, y float32) float32 { return max(x, y) })
	o.Commits = slices.Concat(o.Commits, other.Commits)
	slices.SortStableFunc(o.Commits, func(a, b Commit) int { return b.Time.Compare(a.Time) })
	o.Commits = o.Commits[:min(len(o.Commits), commitsMax)]
	if other.Columns != nil && (o.Columns == nil || other.SchemaVersion > o.SchemaVersion) {
		o.Columns, o.ColumnCount, o.SchemaVersion = other.Columns, other.ColumnCount, other.SchemaVersion
	}
}

// Commit is one commit of records.
type Commit struct {
	Version    int64     `json:"version"`
	Time       time.Time `json:"time"`
	Rows       int       `json:"rows"`
	Rescued    int       `json:"rescued"`
	Rejected   int       `json:"rejected"`
	SizeBytes  int64     `json:"size_bytes"`
	LagSeconds float32   `json:"lag_seconds"`
}

// Rejection is a record that went to the rejected table. Value is its start, out of SizeBytes.
type Rejection struct {
	Time      time.Time `json:"time"`
	Offset    int64     `json:"offset"`
	Reason    string    `json:"reason"`
	Value     string    `json:"value,omitempty"`
	SizeBytes int       `json:"size_bytes"`
}

// Column is a column, or a field at some depth of the one before it.
type Column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Depth    int    `json:"depth,omitzero"`
	Required bool   `json:"required,omitempty"`
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Clip returns a copy of text's start as valid UTF-8, marked if there was more.
func Clip(text string, bytesMax int) string {
	if len(text) <= bytesMax {
		return strings.Clone(strings.ToValidUTF8(text, "\ufffd"))
	}
	return strings.TrimSuffix(strings.ToValidUTF8(text[:bytesMax], "\ufffd"), "\ufffd") + "…"
}

// withRefusal leaves the list as it is, since reports share it.
func withRefusal(list []Refusal, r Refusal) []Refusal {
	list = slices.Clone(list)
	switch i := slices.IndexFunc(list, func(known Refusal) bool { return known.Reason == r.Reason }); {
	case i < 0:
		list = append(list, r)
	case r.Time.Before(list[i].Time):
		list[i].Count += r.Count
	default:
		r.Count += list[i].Count
		list[i] = r
	}
	slices.SortStableFunc(list, func(a, b Refusal) int { return b.Time.Compare(a.Time) })
	return list[:min(len(list), refusalsMax)]
}

func withRejections(list, more []Rejection) (kept []Rejection) {
	all := slices.Concat(more, list)
	slices.SortStableFunc(all, func(a, b Rejection) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Offset, a.Offset)) })
	for _, r := range all {
		if len(kept) < rejectionsMax && !hasReason(kept, r.Reason) {
			kept = append(kept, r)
		}
	}
	return kept
}

func hasReason(list []Rejection, reason string) bool {
	return slices.ContainsFunc(list, func(r Rejection) bool { return r.Reason == reason })
}
