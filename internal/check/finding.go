package check

import "fmt"

// The statuses of a finding. Only Problem is a failure.
const (
	OK      = "ok"
	Note    = "note"
	Problem = "problem"
)

// Finding is one line of a report.
type Finding struct {
	Status string `json:"status"`
	// Subject is "config", "lake", "definitions", "lane", "wal", "topic", "table" or "salvage".
	Subject string `json:"subject"`
	Name    string `json:"name,omitempty"`
	Message string `json:"message"`
	// Pending and Lost belong to a topic.
	Pending *int64 `json:"pending_records,omitempty"`
	Lost    *Lost  `json:"lost,omitempty"`
}

// about makes the findings of one thing.
type about struct {
	subject, name string
	report        func(Finding)
}

func (a about) finding(status, format string, args ...any) Finding {
	return Finding{Status: status, Subject: a.subject, Name: a.name, Message: fmt.Sprintf(format, args...)}
}

func (a about) say(status, format string, args ...any) { a.report(a.finding(status, format, args...)) }
