package lakewriter

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/sleep"
)

const (
	marksDir = stagingDir + "/lanes"
	// A busy lane posts its mark once in so many commit intervals, and at least once in markPeriodMax.
	markIntervals, markPeriodMax = 10, 30 * time.Second
	// A lane that has been idle for idlePeriods of those moves its mark past the
	// others' commits before it makes its next, if they are more than passedMin.
	idlePeriods, passedMin = 2, 64
	// A lane whose mark has held upkeep back for rousePeriods is roused.
	rousePeriods = 3
	// lastPosts is how often a lane that is being given up tries to post its mark.
	lastPosts = 3
	// markStuck is how long one mark may hold upkeep back before that is reported.
	markStuck = 10 * time.Minute
)

// mark says how far a lane has confirmed its commits to a table, so that upkeep stays behind
// them whether the lane is alive or not. It is the name of an object in the table's folder:
// one listing reads all, and a put that arrives late cannot undo a newer one.
//
// A source has a mark before its first commit, and a mark is never ahead of the lane's durable progress.
type mark struct {
	// logID and tag are the parts of the source.
	logID, tag string
	// offset is 0 until a commit is confirmed. The others are as in the progress.
	offset, version, accepted, began int64
	lane                             int32
}

func markPeriod(interval time.Duration) time.Duration {
	return min(markIntervals*max(interval, time.Millisecond), markPeriodMax)
}

func (t *table) markOf(p progress) mark {
	m := mark{t.log.ID(), path.Base(p.Source), 0, p.Version, p.Accepted, p.Began, t.lane}
	if p.hasConfirmed() {
		m.offset = p.Offset
	}
	return m
}

func (m mark) name() string {
	return fmt.Sprintf("%d.%s.%s.%d.%d.%d.%d", m.lane, m.logID, m.tag, m.offset, m.version, m.accepted, m.began)
}

func parseMark(name string) (m mark, ok bool) {
	_, err := fmt.Sscan(strings.ReplaceAll(name, ".", " "), &m.lane, &m.logID, &m.tag, &m.offset, &m.version, &m.accepted, &m.began)
	return m, err == nil && m.name() == name
}

// covers reports whether m says all that upkeep needs of a later mark.
func (m mark) covers(later mark) bool {
	later.version = m.version
	return m == later
}

func (t *table) markPath(m mark) string { return t.name + "/" + marksDir + "/" + m.name() }

// newerMark starts the name of a mark in any later format.
var newerMark = regexp.MustCompile(`^v\d+\.`)

// listMarks also returns the name of a mark that only a later build can read, if there is one.
func (t *table) listMarks(ctx context.Context) (marks []mark, newer string, _ error) {
	names, err := t.store.List(ctx, t.name+"/"+marksDir, "")
	for _, name := range names {
		if m, ok := parseMark(name); ok {
			marks = append(marks, m)
		} else if newerMark.MatchString(name) {
			newer = name
		}
	}
	return marks, newer, err
}

// poster keeps one session's mark in the store. Its gate guards the rest.
type poster struct {
	*table
	posting gate
	// stored is the lane's marks, if listed is set, and at when they were last brought up to date.
	stored []mark
	listed bool
	at     time.Time
}

// post brings the mark up to the progress. Unless exact, an older version will do.
func (p *poster) post(ctx context.Context, exact bool) error {
	if !p.listed {
		all, _, err := p.listMarks(ctx)
		if err != nil {
			return err
		}
		p.stored, p.listed = nil, true
		for _, m := range all {
			if m.logID == p.log.ID() {
				p.stored = append(p.stored, m)
			}
		}
	}
	if p.current(exact) {
		return nil
	}
	// The save also shows that the lane was ours after the listing, so none of those marks is a taker's.
	var m mark
	if err := p.save(ctx, func(now *progress) { m = p.markOf(*now) }); err != nil {
		return err
	}
	p.listed, p.at = false, time.Now()
	if err := p.store.Put(ctx, p.markPath(m), []byte("\n")); err != nil {
		return err
	}
	for _, old := range p.stored {
		if old != m {
			if err := p.store.Delete(ctx, p.markPath(old)); err != nil {
				return err
			}
		}
	}
	p.stored, p.listed = []mark{m}, true
	return nil
}

func (p *poster) current(exact bool) bool {
	m := p.markOf(p.currentProgress())
	return p.listed && len(p.stored) == 1 && (p.stored[0] == m || !exact && p.stored[0].covers(m))
}

// keepUp posts a mark that is due, and returns when to call it again, or nil for after the
// next confirmation. A failure only holds up upkeep. A nil poster has nothing to do.
func (p *poster) keepUp(ctx context.Context, last bool) <-chan time.Time {
	if p == nil || p.currentProgress().Offset == 0 || p.posting.enter(ctx) != nil {
		return nil
	}
	defer p.posting.leave()
	period := markPeriod(p.settings.CommitInterval)
	if p.current(false) {
		return nil
	} else if wait := period - time.Since(p.at); wait > 0 && !last {
		return time.After(wait)
	}
	err := p.gates.logs.do(ctx, func() error { return p.post(ctx, false) })
	for try := 1; err != nil && last && try < lastPosts && sleep.For(ctx, p.backoff(try)) == nil; try++ {
		err = p.post(ctx, false)
	}
	if err != nil {
		p.at = time.Now()
		return time.After(period)
	}
	return nil
}

// enterLog is what a lane among others does before a commit.
func (s *session) enterLog(ctx context.Context, idle time.Duration) error {
	if s.poster == nil {
		return nil
	}
	if err := s.awaitHush(ctx); err != nil {
		return err
	}
	// If it stayed behind, upkeep would fall back to the lane's last commit, and a taker
	// read the log from there. The commit meets any error of the refresh again.
	behind := idle >= idlePeriods*markPeriod(s.settings.CommitInterval) && s.snapshot.Refresh(ctx) == nil &&
		s.snapshot.Version() > s.currentProgress().Version+passedMin
	if s.marked && !behind {
		return nil
	}
	return s.poster.posting.do(ctx, func() error {
		if behind {
			err := s.save(ctx, func(p *progress) {
				if max(s.snapshot.Txn(s.source), s.commits.sent) <= p.Offset {
					p.Version = s.snapshot.Version()
				}
			})
			if err != nil {
				return err
			}
		}
		err := s.poster.post(ctx, true)
		s.marked = err == nil
		return err
	})
}

// others is what one chore has last read of all lanes' marks.
type others struct {
	// confirmed is the version up to which no lane's commit awaits its confirmer.
	confirmed int64
	// began is when a lane last went on with a history that it did not know.
	began time.Time

	// A mark has no version of the rejected table. So one is noted with its txns,
	// and counts once the marks have reached those.
	notedID      string
	notedVersion int64
	noted        map[string]int64

	// slowest has held confirmed back since a time.
	slowest mark
	since   time.Time
}

// readMarks follows a reading of the snapshot, so every source that has a commit in it is
// listed. It fails while the table lacks what a lane has confirmed, as that lane is to be parked.
func (w ward) readMarks(ctx context.Context, snapshot *delta.Table) error {
	all, newer, err := w.listMarks(ctx)
	if err != nil {
		return err
	}
	if newer != "" {
		return fmt.Errorf("the mark %s has a format that this build does not read; run a newer Lakeward", w.store.Location(w.name+"/"+marksDir+"/"+newer))
	}
	o, marks := w.others, map[string]mark{}
	for _, m := range all {
		source := sourceName(m.logID, w.name, m.tag)
		if known, ok := marks[source]; !ok || cmp.Or(cmp.Compare(m.offset, known.offset), cmp.Compare(m.version, known.version)) > 0 {
			marks[source] = m
		}
		if began := time.Unix(m.began, 0); m.began > 0 && began.After(o.began) {
			o.began = began
		}
	}
	if w.isRejected {
		o.followRejected(snapshot, marks)
		return nil
	}
	var slowest mark
	o.confirmed = snapshot.Version()
	for source, m := range marks {
		if snapshot.Txn(source) > m.offset && m.version < o.confirmed {
			o.confirmed, slowest = m.version, m
		}
	}
	w.waitFor(slowest)
	if !w.lacksAny(snapshot, marks) {
		return nil
	}
	// The marks are newer than the snapshot.
	if err := snapshot.Refresh(ctx); err != nil || !w.lacksAny(snapshot, marks) {
		return err
	}
	return errNotNow
}

// waitFor notes the mark that holds upkeep back, or the zero mark. A lane that was given up
// while its table was paused has confirmed more than it has posted, and needs a holder to say so.
func (w ward) waitFor(slowest mark) {
	o := w.others
	if slowest != o.slowest || slowest == (mark{}) {
		o.slowest, o.since = slowest, time.Now()
		return
	}
	if time.Since(o.since) >= rousePeriods*markPeriod(w.interval) {
		w.cluster.Rouse(slowest.lane)
	}
	if time.Since(o.since) >= markStuck {
		o.since = time.Now()
		w.logger.Warn("upkeep waits for a lane to confirm its commits; see `lakeward tables`, or delete the mark if that lane's WAL is gone for good",
			"lane", slowest.lane, "mark", w.store.Location(w.markPath(slowest)))
	}
}

func (w ward) lacksAny(snapshot *delta.Table, marks map[string]mark) bool {
	accepted, expire := w.orders().Accepted, delta.TxnsExpire(snapshot.Properties())
	for source, m := range marks {
		if txn := snapshot.Txn(source); m.offset > max(txn, 0) && m.accepted >= accepted && (txn != delta.NoTxn || !expire) {
			return true
		}
	}
	return false
}

func (o *others) followRejected(snapshot *delta.Table, marks map[string]mark) {
	if o.notedID != snapshot.ID() || o.notedVersion > snapshot.Version() {
		o.notedID, o.notedVersion, o.noted = snapshot.ID(), -1, nil
	}
	for range 2 {
		for source, txn := range o.noted {
			if m, ok := marks[source]; ok && m.offset < txn {
				return
			}
		}
		o.confirmed, o.notedVersion, o.noted = o.notedVersion, snapshot.Version(), map[string]int64{}
		for source := range marks {
			o.noted[source] = snapshot.Txn(source)
		}
	}
}

// behindOthers lowers a version to what all lanes have confirmed.
func (w ward) behindOthers(version int64) int64 {
	if w.cluster == nil {
		return version
	}
	return min(version, w.others.confirmed)
}
