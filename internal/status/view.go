package status

import (
	"slices"
	"strings"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/auth"
)

// shownMax bounds the tables, and the flows, of one answer. The filter finds the others.
const shownMax = 100

// view is what one visitor may see of a survey. page/types.d.ts repeats it.
type view struct {
	Now         time.Time `json:"now"`
	StepSeconds float64   `json:"step_seconds"`
	User        string    `json:"user,omitempty"`
	// Restricted says that there may be tables which the visitor cannot read.
	Restricted  bool   `json:"restricted,omitempty"`
	Pooled      bool   `json:"pooled,omitempty"`
	Nodes       []Node `json:"nodes"`
	SilentLanes []int  `json:"silent_lanes,omitempty"`

	// These cover all the visitor's tables, whatever the filter.
	Total             int       `json:"total"`
	Troubled          int       `json:"troubled"`
	Waiting           int       `json:"waiting"`
	Tone              string    `json:"tone,omitempty"`
	Received          []float32 `json:"received,omitempty"`
	PendingRecords    int64     `json:"pending_records"`
	PendingAgeSeconds float64   `json:"pending_age_seconds"`
	Streams           int       `json:"streams"`

	// Rows are the first of Matches, and Flows of FlowMatches.
	Rows        []row           `json:"rows,omitempty"`
	Matches     int             `json:"matches"`
	Flows       []activity.Flow `json:"flows,omitempty"`
	FlowMatches int             `json:"flow_matches"`

	Table    *entry    `json:"table,omitempty"`
	Examples []example `json:"examples,omitempty"`
}

// row is a table in the list.
type row struct {
	Name              string    `json:"name"`
	Verdict           verdict   `json:"verdict"`
	Received          []float32 `json:"received,omitempty"`
	PendingRecords    int64     `json:"pending_records"`
	PendingAgeSeconds float64   `json:"pending_age_seconds"`
	LastCommit        time.Time `json:"last_commit,omitzero"`
	Rescuing          int       `json:"rescuing,omitzero"`
	CatalogTrouble    bool      `json:"catalog_trouble,omitempty"`
}

func newView(s *survey, visitor *auth.Principal, pooled bool) *view {
	v := &view{
		Now: s.at, StepSeconds: activity.Step.Seconds(), User: visitor.Name(), Restricted: visitor.CheckAll(auth.Read) != nil,
		Pooled: pooled, Nodes: slices.Clone(s.nodes), SilentLanes: s.silentLanes,
	}
	// What is left of a node is about what /v1/load tells any user.
	for i := 0; i < len(v.Nodes) && v.Restricted; i++ {
		v.Nodes[i].Host = ""
	}
	return v
}

func (v *view) list(s *survey, visitor *auth.Principal, filter string) {
	filter = strings.ToLower(strings.TrimSpace(filter))
	matches := func(texts ...string) bool {
		return filter == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), filter) })
	}
	readable := map[string]bool{}
	for _, e := range s.entries {
		if visitor.Check(auth.Read, e.Name) != nil {
			continue
		}
		readable[e.Name] = true
		if v.Total++; v.Total == 1 {
			v.Tone = e.Verdict.Tone
		}
		switch e.Verdict.Tone {
		case "bad", "warning":
			v.Troubled++
		case "waiting":
			v.Waiting++
		}
		v.Received = activity.Sum(v.Received, e.Intake.Received)
		v.PendingRecords, v.PendingAgeSeconds = v.PendingRecords+e.PendingRecords, max(v.PendingAgeSeconds, e.PendingAgeSeconds)
		if !matches(e.Name, e.Verdict.Title) {
			continue
		}
		if v.Matches++; v.Matches <= shownMax {
			v.Rows = append(v.Rows, row{
				Name: e.Name, Verdict: e.Verdict, Received: e.Intake.Received, PendingRecords: e.PendingRecords, PendingAgeSeconds: e.PendingAgeSeconds,
				LastCommit: e.LastCommit, Rescuing: len(e.Rescuing), CatalogTrouble: e.CatalogTrouble != "",
			})
		}
	}
	for _, f := range s.flows {
		if readable[f.Topic] {
			if v.Streams += f.Streams; matches(f.Topic, f.Client, f.User, f.Door) {
				v.addFlow(f)
			}
		}
	}
}

func (v *view) addFlow(f activity.Flow) {
	if v.FlowMatches++; v.FlowMatches <= shownMax {
		v.Flows = append(v.Flows, f)
	}
}

// show takes over the survey of one table.
func (v *view) show(one *survey, origin string) {
	if len(one.entries) == 0 {
		return
	}
	e := one.entries[0]
	e.Verdict.Command, e.Rescuing = aimed(e.Verdict.Command, origin), slices.Clone(e.Rescuing)
	for i := range e.Rescuing {
		e.Rescuing[i].Command = aimed(e.Rescuing[i].Command, origin)
	}
	v.Table = e
	for _, f := range one.flows {
		v.addFlow(f)
	}
}
