package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"lakeward/lakewriter"
)

// A node sends its news, and looks whether the pool's nodes have changed, newsPerLease times
// in a lease. It looks for tables that are newly its own to lead then, and every tendInterval.
const (
	newsPerLease = 5
	tendInterval = time.Minute
)

// sharedTables is how a pool's node shares its tables with the others. It is the writer's Cluster.
type sharedTables struct {
	*term
	storage *storage

	mu sync.Mutex
	// news is by table, and has yet to be sent.
	news map[string]lakewriter.News
	// roused are the lanes that have yet to be called.
	roused []int
}

// shareTables returns the writer's Cluster, which is nil outside a pool.
func (t *term) shareTables(s *storage) lakewriter.Cluster {
	if !t.pooled() {
		return nil
	}
	t.shared = &sharedTables{term: t, storage: s, news: map[string]lakewriter.News{}}
	return t.shared
}

// wire follows the joining of the pool, and comes before the catalog, the registry and the broker.
func (s *sharedTables) wire() {
	s.storage.topics.Announce, s.storage.registry.Announce = s.announcer(callTopics), s.announcer(callSchemas)
	s.storage.broker.Flush = s.flush
	s.handleCalls()
}

func (s *sharedTables) Informed() <-chan struct{} { return s.storage.catalog.Informed() }

func (s *sharedTables) Orders(table string) lakewriter.Orders {
	return lakewriter.Orders(s.storage.catalog.Definition(table).Orders)
}

// Leads is false for a lane that was taken over, which is soon let go.
func (s *sharedTables) Leads(lane int32, table string) bool {
	return int(lane) == s.lane && s.member.Leads(table)
}

func (s *sharedTables) Hush(ctx context.Context, table string, span time.Duration) {
	callLanes[any](ctx, s.member, s.nodeLanes(true), callHush, tablesCall{Table: table, Span: span})
}

func (s *sharedTables) Rouse(lane int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.roused, int(lane)) {
		s.roused = append(s.roused, int(lane))
	}
}

// rouse begins the takeover of those lanes that have no holder, which any call does.
func (s *sharedTables) rouse(wait time.Duration) {
	s.mu.Lock()
	lanes := s.roused
	s.roused = nil
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(s.unaborted, wait)
	defer cancel()
	callLanes[any](ctx, s.member, lanes, callNews, tablesCall{})
}

func (s *sharedTables) Tell(table string, news lakewriter.News) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.news[table]
	s.news[table] = lakewriter.News{
		Version: max(old.Version, news.Version), RejectedCommits: old.RejectedCommits + news.RejectedCommits, Reshaped: old.Reshaped || news.Reshaped,
	}
}

// run returns when the term is over.
func (s *sharedTables) run() {
	select {
	case <-s.Informed():
	case <-s.over:
		return
	}
	beat := s.config.Cluster.Lease / newsPerLease
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	var nodes []string
	for tended := (time.Time{}); ; {
		s.sendNews(s.unaborted)
		s.rouse(beat)
		var now []string
		for _, n := range s.member.Nodes() {
			now = append(now, n.ID)
		}
		if !slices.Equal(now, nodes) || time.Since(tended) >= tendInterval {
			nodes, tended = now, time.Now()
			s.tendAll()
		}
		select {
		case <-ticker.C:
		case <-s.over:
			return
		}
	}
}

// tendAll gives the writer each table that falls to this node, as one that nobody writes still has files to expire.
func (s *sharedTables) tendAll() {
	for _, table := range s.storage.catalog.Names() {
		if lane, ok := s.member.Leader(table); ok && lane == s.lane {
			s.writer.Tend(s.log, table, lakewriter.News{})
		}
	}
}

// sendNews makes one call to each leader, and keeps what has not arrived for the next time.
func (s *sharedTables) sendNews(ctx context.Context) {
	s.mu.Lock()
	waiting := maps.Clone(s.news)
	clear(s.news)
	s.mu.Unlock()
	byLeader := map[int]map[string]lakewriter.News{}
	for table, news := range waiting {
		lane, ok := s.member.Leader(table)
		if !ok {
			s.Tell(table, news)
			continue
		}
		if byLeader[lane] == nil {
			byLeader[lane] = map[string]lakewriter.News{}
		}
		byLeader[lane][table] = news
	}
	ctx, cancel := context.WithTimeout(ctx, s.config.Cluster.Lease/newsPerLease)
	defer cancel()
	var calls sync.WaitGroup
	defer calls.Wait()
	for lane, all := range byLeader {
		calls.Go(func() {
			if _, failures := callLanes[any](ctx, s.member, []int{lane}, callNews, tablesCall{News: all}); len(failures) > 0 {
				for table, news := range all {
					s.Tell(table, news)
				}
			}
		})
	}
}
