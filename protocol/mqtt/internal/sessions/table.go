package sessions

import (
	"cmp"
	"container/list"
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/broker"
)

const (
	willInterval   = 250 * time.Millisecond
	expiryInterval = time.Minute
	// willsAtOnceMax lets wills pass others that wait for a stuck table.
	willsAtOnceMax = 64
)

// Options configures Load. All are needed.
type Options struct {
	// IdleBytesMax bounds the sessions that have no connection.
	IdleBytesMax int64
	// UnreleasedSure is how many unreleased messages a session can always have.
	// It may have more while all sessions have no more than UnreleasedMax.
	UnreleasedSure, UnreleasedMax int
	Now                           func() time.Time
	// Evicted is told of each session that is forgotten for want of room.
	Evicted func()
}

// Table has all sessions. It is safe for concurrent use.
//
// A session has at most one holder, which appends its changes before it lets go.
// Those of idle sessions are appended under mu. So the WAL gets each session's
// changes, and its messages and wills, in the order in which they happened.
type Table struct {
	broker     *broker.Broker
	options    Options
	unreleased atomic.Int64

	mu       sync.Mutex
	sessions map[string]*Session
	// Idle sessions queue by when they left. Forgetting a settled one cannot cause a duplicate.
	settled, unsettled list.List
	idleBytes          int64
	willing            map[*Session]bool
}

type holder struct {
	oust func()
	gone chan struct{}
}

// Load returns the sessions that the WAL has.
func Load(b *broker.Broker, o Options) (*Table, error) {
	t := &Table{broker: b, options: o, sessions: map[string]*Session{}, willing: map[*Session]bool{}}
	return t, t.load()
}

// Len counts the sessions, connected or not.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.sessions)
}

// Request asks for a user's session.
type Request struct {
	User, Client  string
	CleanStart    bool
	ExpirySeconds uint32
	// Oust is called when another asks for the session, and must lead to its Close.
	Oust func()
}

// Open takes a session over or starts one, and returns once that and all that
// the session has stored is durable. After an error there is nothing to close.
func (t *Table) Open(ctx context.Context, r Request) (s *Session, present bool, err error) {
	s, will, err := t.acquire(ctx, keyOf(r.User, r.Client), r.Oust)
	if err != nil {
		return nil, false, err
	}
	now := t.options.Now()
	present = s.durable && !r.CleanStart && !s.expired(now)
	if will != nil && (!present || now.Sub(s.left) >= will.Delay) {
		will.Store()
	}
	var changes []broker.SessionChange
	if !present {
		changes = s.wipe()
	}
	if t.broker.Pooled() && !r.CleanStart {
		// The client may have been on other nodes. It may have used its packet ids again there, and
		// it would drop its unacknowledged messages if it were told that its session is gone.
		changes, present = append(changes, s.wipe()...), present || r.ExpirySeconds > 0
	}
	if s.ExpirySeconds = r.ExpirySeconds; present || s.ExpirySeconds > 0 {
		s.durable, changes = true, append(changes, sessionChange(s, 0))
	}
	if len(changes) > 0 {
		if err := t.broker.ChangeSessions(changes)(ctx); err != nil {
			s.Close(nil)
			return nil, false, err
		}
	}
	return s, present, nil
}

func (t *Table) acquire(ctx context.Context, key string, oust func()) (*Session, *Will, error) {
	for {
		t.mu.Lock()
		s := t.sessions[key]
		if s == nil {
			s = &Session{table: t, key: key}
			t.sessions[key] = s
		}
		other := s.holder
		if other == nil {
			will := t.hold(s, oust)
			t.mu.Unlock()
			return s, will, nil
		}
		t.mu.Unlock()
		other.oust()
		select {
		case <-other.gone:
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

// Close ends a connection's hold. The will, if any, is stored now unless it has a delay.
func (s *Session) Close(will *Will) {
	if will != nil {
		if will.Delay = min(will.Delay, s.expiry()); will.Delay == 0 {
			will.Store()
			will = nil
		}
	}
	t := s.table
	s.left, s.will = t.options.Now(), will
	if s.ExpirySeconds > 0 {
		s.unreleased = maps.Collect(maps.All(s.unreleased)) // It may once have had many more.
		t.broker.ChangeSessions([]broker.SessionChange{sessionChange(s, s.left.UnixMilli())})
	}
	t.mu.Lock()
	t.letGo(s, s.ExpirySeconds == 0)
	var evicted []bequest
	for t.idleBytes > t.options.IdleBytesMax {
		oldest := cmp.Or(t.settled.Front(), t.unsettled.Front()).Value.(*Session)
		evicted = append(evicted, bequest{oldest, t.hold(oldest, func() {})})
		t.options.Evicted()
	}
	t.mu.Unlock()
	t.execute(evicted, true)
}

// bequest is an idle session that is held while its will, if any, is stored.
type bequest struct {
	session *Session
	will    *Will
}

func (t *Table) execute(bequests []bequest, forget bool) {
	var group errgroup.Group
	group.SetLimit(willsAtOnceMax)
	for _, b := range bequests {
		group.Go(func() error {
			if b.will != nil {
				b.will.Store()
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			t.letGo(b.session, forget)
			return nil
		})
	}
	_ = group.Wait()
}

// Tend stores wills and forgets sessions as their time comes, until ctx ends.
func (t *Table) Tend(ctx context.Context) {
	wills, expiries := time.Tick(willInterval), time.Tick(expiryInterval)
	for t.expire(); ; {
		select {
		case <-wills:
			now := t.options.Now()
			t.storeWills(func(s *Session) bool { return now.Sub(s.left) >= s.will.Delay })
		case <-expiries:
			t.expire()
		case <-ctx.Done():
			return
		}
	}
}

// StoreWills cuts all delays short, since wills do not outlive the process.
func (t *Table) StoreWills() { t.storeWills(func(*Session) bool { return true }) }

func (t *Table) storeWills(due func(*Session) bool) {
	var bequests []bequest
	t.mu.Lock()
	for s := range t.willing {
		if due(s) {
			bequests = append(bequests, bequest{s, t.hold(s, func() {})})
		}
	}
	t.mu.Unlock()
	t.execute(bequests, false)
}

func (t *Table) expire() {
	now := t.options.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions {
		if s.holder == nil && s.will == nil && s.expired(now) {
			t.hold(s, nil)
			t.letGo(s, true)
		}
	}
}

// hold, letGo and park run under mu.
func (t *Table) hold(s *Session, oust func()) (will *Will) {
	if s.queue != nil {
		s.queue.Remove(s.place)
		t.idleBytes -= s.idleBytes()
		delete(t.willing, s)
	}
	will = s.will
	s.holder, s.will, s.queue, s.place = &holder{oust, make(chan struct{})}, nil, nil, nil
	return will
}

func (t *Table) letGo(s *Session, forget bool) {
	close(s.holder.gone)
	if s.holder = nil; !forget {
		t.park(s)
		return
	}
	delete(t.sessions, s.key)
	if changes := s.wipe(); len(changes) > 0 {
		t.broker.ChangeSessions(changes)
	}
}

func (t *Table) park(s *Session) {
	if s.queue = &t.settled; len(s.unreleased) > 0 {
		s.queue = &t.unsettled
	}
	s.place = s.queue.PushBack(s)
	t.idleBytes += s.idleBytes()
	if s.will != nil {
		t.willing[s] = true
	}
}
