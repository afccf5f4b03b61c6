package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"

	"lakeward/internal/cluster/lane"
	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
	"lakeward/internal/store/lakes"
	"lakeward/lakewriter"
	"lakeward/wal"
)

// salvageClient is the sender of the records that stand for lost ones.
const salvageClient = "lakeward-salvage"

// Lost is offsets that are neither readable in the WAL nor in their table.
type Lost struct {
	First int64 `json:"first_offset"`
	Last  int64 `json:"last_offset"`
	// They were acknowledged between these times. After is zero if unknown.
	After  time.Time `json:"after,omitzero"`
	Before time.Time `json:"before"`
}

// WAL verifies the data directory. Given a target, it then writes a sound copy
// there, and reports whether it did.
func WAL(ctx context.Context, c *config.Config, target string, report func(Finding)) (salvaged bool) {
	subject := about{"wal", c.Data, report}
	in, err := inspect(ctx, c.Data)
	absent, held := errors.Is(err, fs.ErrNotExist), errors.Is(err, wal.ErrInUse)
	switch {
	case absent && lane.Marked(vfs.Default, c.Data) && target != "":
		subject.say(Problem, "it was last used with --durability lake, so there is nothing to salvage: a server rebuilds it from the lake")
	case absent && lane.Marked(vfs.Default, c.Data):
		subject.say(OK, "it was last used with --durability lake, so it holds only copies, which a server rebuilds from the lake")
	case absent && target != "":
		subject.say(Problem, "there is no WAL to salvage; name the damaged directory with --data")
	case absent:
		subject.say(OK, "there is none yet")
	case held && target != "":
		subject.say(Problem, "a server holds it; stop the server first")
	case held:
		subject.say(Note, "a server holds it, so it was not read; stop the server to verify it")
	case errors.Is(err, fs.ErrPermission):
		subject.say(Problem, "%v; run the check as the server's user", err)
	case err != nil:
		subject.say(Problem, "%v", err)
	}
	if err != nil {
		return false
	}
	defer func() { _ = in.Close() }()

	for _, damage := range in.Damage {
		subject.say(Problem, "%s", damage)
	}
	if len(in.Damage) == 0 {
		subject.say(OK, "every pending and retained entry is readable")
	}
	if in.TornWrites > 0 {
		subject.say(Note, "its newest log file is torn, as after a power loss; a server drops the %s behind the tear, which nothing shows to have been acknowledged",
			count(int64(in.TornWrites), "write"))
	}
	aligned, lost := true, int64(0)
	for _, t := range in.Topics {
		aligned = reportTopic(ctx, c, in, t, report) && aligned
		for _, loss := range t.Lost {
			lost += loss.To - loss.From
		}
	}

	copied := about{"salvage", target, report}
	absolute, _ := filepath.Abs(target)
	switch {
	case target == "" && len(in.Damage) > 0:
		copied.say(Note, "restore the data directory from a backup, or keep all that is readable with 'lakeward check --salvage NEWDIR' and the same settings")
	case target == "":
	case slices.Contains(c.Lakes(), absolute):
		copied.say(Problem, "it is a lake; name a new directory")
	case !aligned:
		copied.say(Problem, "without its table, a topic's records could be committed twice; mend or move the tables named above, and try again")
	default:
		if err := in.Salvage(ctx, target, filler); err != nil {
			copied.say(Problem, "%v", err)
			return false
		}
		copied.say(OK, "holds all that was readable, and a rejected row each for %s; start the server with --data %s, and never again on the original",
			count(lost, "lost offset"), target)
		return true
	}
	return false
}

// inspect refuses a WAL that has a later build's entries, which would otherwise count as lost.
func inspect(ctx context.Context, dir string) (*wal.Inspection, error) {
	var newer error
	verify := verifier()
	in, err := wal.Inspect(ctx, dir, func(e wal.Entry) error {
		err := verify(e)
		if errors.Is(err, entry.ErrNewer) {
			newer = err
		}
		return err
	})
	if err == nil && newer != nil {
		return nil, errors.Join(newer, in.Close())
	}
	return in, err
}

// verifier checks an entry as far as the table path would read it.
func verifier() func(wal.Entry) error {
	var reader entry.Reader
	return func(e wal.Entry) error {
		parsed, err := entry.Parse(e.Data)
		if err != nil {
			return err
		}
		batch, err := entry.CheckHeader(parsed.Batch)
		if err != nil {
			return err
		}
		inflatedBytes, err := reader.CheckRecords(parsed.Batch, parsed.InflatedBytes)
		if err == nil && (batch.Count != e.Count || inflatedBytes != parsed.InflatedBytes) {
			return errors.New("the batch is not the one that the entry describes")
		}
		return err
	}
}

// reportTopic returns false if the topic's table could not be read.
func reportTopic(ctx context.Context, c *config.Config, in *wal.Inspection, t *wal.Remains, report func(Finding)) bool {
	subject := about{"topic", t.Name, report}
	lake := definitions.Inspected(in.State, t.Name, lakes.Open(c.Topic(t.Name).Lake), lakes.Open)
	committed, err := lakewriter.Realign(ctx, lake, in, t)
	if err != nil {
		subject.say(Problem, "cannot tell what is committed: %v", err)
		committed = t.Start
	}
	pending := t.End - committed
	f := subject.finding(OK, "nothing is pending")
	if pending > 0 {
		f = subject.finding(OK, "%s pending, offsets %d to %d; %s readable", count(pending, "record"), committed, t.End-1, humanize.IBytes(uint64(t.ReadableBytes())))
	}
	if f.Pending = &pending; len(t.Lost) > 0 || t.LostHeld(committed) > 0 {
		f.Status = Note
	}
	report(f)
	for _, loss := range t.Lost {
		lost := describe(loss)
		f := subject.finding(Problem, "offsets %d to %d are damaged or missing: %s, %s", lost.First, lost.Last, count(loss.To-loss.From, "record"), lost.span())
		f.Lost = lost
		report(f)
	}
	if t.Unretained > 0 {
		subject.say(Note, "records that were kept for consumers are damaged or missing; they are committed, so none is lost, but after a salvage consumers start %s later",
			count(t.Unretained, "offset"))
	}
	if batches := t.LostHeld(committed); batches > 0 {
		subject.say(Problem, "damaged or missing batches of transactions: %d; a salvage puts one rejected row in place of each", batches)
	}
	return err == nil
}

func describe(loss wal.Loss) *Lost {
	lost := &Lost{First: loss.From, Last: loss.To - 1, Before: time.UnixMicro(loss.BeforeMicros).UTC()}
	if loss.AfterMicros != 0 {
		lost.After = time.UnixMicro(loss.AfterMicros).UTC()
	}
	return lost
}

func (l *Lost) span() string {
	if l.After.IsZero() {
		return "acknowledged by " + l.Before.Format(time.RFC3339Nano)
	}
	return fmt.Sprintf("acknowledged between %s and %s", l.After.Format(time.RFC3339Nano), l.Before.Format(time.RFC3339Nano))
}

// filler makes records with an empty value, which every format rejects.
func filler(loss wal.Loss) []byte {
	header := entry.RecordHeader{Key: entry.LostHeader, Value: []byte(describe(loss).span())}
	var b entry.Builder
	for range loss.To - loss.From {
		b.Add(-1, nil, []byte{}, header)
	}
	return b.Entry(entry.Header{Client: salvageClient})
}
