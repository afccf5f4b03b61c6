package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// tones are in the order in which tables are listed.
var tones = []string{"bad", "warning", "waiting", "good", "quiet"}

const (
	// lately is how long something counts as going on, and recently how long it is worth a warning.
	lately   = time.Minute
	recently = 5 * time.Minute
	// staleAfter is when a table that has had rows stops being judged by its last bad batch.
	staleAfter = time.Hour
	// A table is behind once a record has waited for three commit intervals and behindGrace.
	behindGrace = 30 * time.Second
	// heldQuiet is how long without a commit makes an open transaction the reason.
	heldQuiet = 15 * time.Second
)

// verdict answers "why is my table empty?".
type verdict struct {
	Tone  string `json:"tone"`
	Title string `json:"title"`
	// Text is ours. Cause is quoted from elsewhere, and may hold users' text.
	Text    string `json:"text"`
	Cause   string `json:"cause,omitempty"`
	Command string `json:"command,omitempty"`
}

// judge names the first thing that stands between a producer and the table.
func judge(e *entry, now time.Time) verdict {
	for _, rule := range []func(*entry, time.Time) verdict{judgeState, judgeLosses, judgeWaiting} {
		if v := rule(e, now); v.Tone != "" {
			return v
		}
	}
	switch {
	case e.PendingRecords > 0 || now.Sub(e.LastCommit) < lately:
		return verdict{Tone: "good", Title: "Committing", Text: "Records are reaching the table."}
	case !e.LastCommit.IsZero():
		return verdict{Tone: "quiet", Title: "Up to date", Text: "All that was received is committed. The last commit was " + ago(e.LastCommit, now) + "."}
	case !e.Intake.LastReceived.IsZero():
		return verdict{Tone: "quiet", Title: "Nothing to commit", Text: "Records came " + ago(e.Intake.LastReceived, now) + ", but none is waiting. Those of an aborted transaction never reach the table."}
	case e.Version >= 0:
		return verdict{Tone: "quiet", Title: "Idle since the start", Text: "No record has come since the server started, and none waits. " +
			"Earlier ones are in the table or, if they were rejected, in " + e.Name + "~rejected."}
	}
	return verdict{Tone: "waiting", Title: "Nothing received", Text: "The topic exists, but the server has seen no record for it. Check the producer's address and topic, and that it flushes before it exits."}
}

func judgeState(e *entry, now time.Time) verdict {
	safe := "No record waits for it."
	if e.PendingRecords == 1 {
		safe = "1 record waits safely in the WAL."
	} else if e.PendingRecords > 1 {
		safe = humanize.Comma(e.PendingRecords) + " records wait safely in the WAL."
	}
	if r := e.Intake.Refusals; len(r) > 0 && now.Sub(r[0].Time) < lately && r[0].Time.After(e.Intake.LastReceived) {
		safe += " Further batches are being refused."
	}
	switch e.State {
	case "parked":
		// The reason can quote anyone's text, so no command is ever taken from it.
		v := verdict{Tone: "bad", Title: "Parked", Text: "Nothing is committed until someone acts. " + safe, Cause: e.Reason, Command: command("check"+e.lakeFlag(), e.Name)}
		if resume := command("resume", e.Name); strings.Contains(e.Reason, resume) {
			v.Command = resume
		} else if strings.HasSuffix(e.Reason, "'lakeward check'") {
			v.Command = "lakeward check"
		}
		return v
	case "retrying":
		return verdict{Tone: "bad", Title: "Retrying", Text: "The table cannot be written, and the server keeps trying. " + safe, Cause: e.Reason}
	case "paused":
		return verdict{Tone: "warning", Title: "Paused", Text: "Someone has paused its commits. " + safe, Command: command("resume", e.Name)}
	}
	return verdict{}
}

// judgeLosses is about records that do not become rows.
func judgeLosses(e *entry, now time.Time) verdict {
	in, out := &e.Intake, &e.Output
	var refused, rejected verdict
	for _, r := range in.Refusals {
		// The first batch of a new topic, or of a producer that has changed nodes, is often told to come again.
		if (r.Reason == "topic_unavailable" || r.Reason == "moving") && in.LastReceived.After(r.Time) {
			continue
		}
		if alone(r.Time, in.LastReceived, now) {
			refused = verdict{Tone: "bad", Title: "Batches refused", Text: "Producers are turned away, last " + ago(r.Time, now) + ". What is refused is not stored.", Cause: r.Message}
		} else if now.Sub(r.Time) < lately {
			refused = verdict{Tone: "warning", Title: "Some batches refused", Text: "Others are accepted. The last refusal was " + ago(r.Time, now) + ".", Cause: r.Message}
		}
		break
	}
	if len(out.Rejections) > 0 {
		if where := e.Name + "~rejected"; alone(out.LastRejected, out.LastRow, now) {
			rejected = verdict{"bad", "Everything rejected", "Records arrive, but none becomes a row. They are kept in " + where + ".", out.Rejections[0].Reason, command("cat"+e.lakeFlag(), where)}
		} else if now.Sub(out.LastRejected) < recently {
			rejected = verdict{"warning", "Some records rejected", "Others become rows. The rejected ones are kept in " + where + ".", out.Rejections[0].Reason, command("cat"+e.lakeFlag(), where)}
		}
	}
	if refused.Tone == "bad" || rejected.Tone == "" {
		return refused
	}
	return rejected
}

// alone reports whether the latest failure had no success for company, and still matters.
func alone(failure, success, now time.Time) bool {
	return success.IsZero() || failure.Sub(success) > lately && now.Sub(failure) < staleAfter
}

func judgeWaiting(e *entry, now time.Time) verdict {
	switch age := time.Duration(e.PendingAgeSeconds * float64(time.Second)); {
	case age > 3*e.Output.Interval+behindGrace:
		return verdict{Tone: "warning", Title: "Falling behind", Text: fmt.Sprintf(
			"The oldest record has waited %v, and the commit interval is %v. The lake is slow, or more comes than the server can decode.", age.Round(time.Second), e.Output.Interval)}
	case e.Intake.HeldBytes > 0 && e.PendingRecords == 0 && now.Sub(e.LastCommit) > heldQuiet:
		return verdict{Tone: "waiting", Title: "In an open transaction", Text: humanize.IBytes(uint64(e.Intake.HeldBytes)) +
			" of records wait for their producer to commit its transaction. Flink does that at each checkpoint."}
	case age > lately/4:
		return verdict{Tone: "waiting", Title: "Waiting for the next commit", Text: fmt.Sprintf("The table commits every %v.", e.Output.Interval)}
	}
	return verdict{}
}

func ago(then, now time.Time) string {
	if now.Sub(then) < 2*time.Second {
		return "just now"
	}
	return humanize.RelTime(then, now, "ago", "")
}
