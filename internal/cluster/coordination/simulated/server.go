package simulated

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"lakeward/internal/cluster/coordination"
)

// Server holds the keys and leases of one pool. It is safe for concurrent use.
type Server struct {
	mu       sync.Mutex
	revision int64
	// keys has deleted ones too, so that a watch can tell of their removal.
	keys      map[string]key
	leases    map[coordination.Lease]*lease
	lastLease coordination.Lease
	stopped   bool
	// late holds the writes whose callers have been told that they failed.
	late []func()
	// changed is closed and replaced whenever a waiting call may have reason to go on.
	changed chan struct{}
}

type key struct {
	value    []byte
	revision int64
	lease    coordination.Lease
	deleted  bool
}

type lease struct {
	holder *Client
	term   time.Duration
	end    time.Time
	timer  *time.Timer
}

// New returns an empty server.
func New() *Server {
	return &Server{revision: 1, keys: map[string]key{}, leases: map[coordination.Lease]*lease{}, changed: make(chan struct{})}
}

// Stop makes all calls wait, and keeps leases from lapsing, until Start.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
}

// Start ends a Stop. As etcd does after a restart, it gives each lease its whole term.
func (s *Server) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = false
	for _, l := range s.leases {
		l.renew()
	}
	s.wake()
}

// Deliver lets the writes that were [Late] take effect, and says how many there were.
func (s *Server) Deliver() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	late := s.late
	s.late = nil
	for _, write := range late {
		write()
	}
	return len(late)
}

// The methods below require mu.

func (s *Server) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) get(name string) coordination.Record {
	if k, ok := s.keys[name]; ok && !k.deleted {
		return coordination.Record{Key: name, Value: bytes.Clone(k.value), Revision: k.revision}
	}
	return coordination.Record{Key: name}
}

func (s *Server) list(prefix string) (records []coordination.Record) {
	for name, k := range s.keys {
		if !k.deleted && strings.HasPrefix(name, prefix) {
			records = append(records, s.get(name))
		}
	}
	slices.SortFunc(records, func(a, b coordination.Record) int { return strings.Compare(a.Key, b.Key) })
	return records
}

func (s *Server) changedAfter(prefix string, revision int64) bool {
	for name, k := range s.keys {
		if k.revision > revision && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func (s *Server) write(name string, k key) {
	s.revision++
	k.revision = s.revision
	s.keys[name] = k
	s.wake()
}

func (s *Server) grant(holder *Client, term time.Duration) coordination.Lease {
	s.lastLease++
	id, l := s.lastLease, &lease{holder: holder, term: term, end: time.Now().Add(term)}
	l.timer = time.AfterFunc(term, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.stopped && !time.Now().Before(l.end) {
			s.revoke(id)
		}
	})
	s.leases[id] = l
	return id
}

func (l *lease) renew() {
	l.end = time.Now().Add(l.term)
	l.timer.Reset(l.term)
}

func (s *Server) checkLease(id coordination.Lease) error {
	if s.leases[id] == nil {
		return fmt.Errorf("lease %d: %w", id, coordination.ErrLapsed)
	}
	return nil
}

func (s *Server) revoke(id coordination.Lease) {
	l := s.leases[id]
	if l == nil {
		return
	}
	l.timer.Stop()
	delete(s.leases, id)
	for name, k := range s.keys {
		if k.lease == id {
			s.write(name, key{deleted: true})
		}
	}
}
