package node

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/cluster"
	"lakeward/internal/repair"
	"lakeward/internal/status"
	"lakeward/lakewriter"
	"lakeward/wal"
)

// The calls between nodes that concern tables. All but callStatus act on every lane of the node that is reached.
const (
	callTopics   = "tables/topics"
	callSchemas  = "tables/schemas"
	callObey     = "tables/obey"
	callFlush    = "tables/flush"
	callStatus   = "tables/status"
	callNews     = "tables/news"
	callHush     = "tables/hush"
	callMended   = "tables/mended"
	callActivity = "tables/activity"
)

// tablesCall is the request of any of them.
type tablesCall struct {
	Table   string                     `json:"table,omitempty"`
	Span    time.Duration              `json:"span_ns,omitempty"`
	News    map[string]lakewriter.News `json:"news,omitempty"`
	Notices []repair.Notice            `json:"notices,omitempty"`
	Query   activity.Query             `json:"query,omitzero"`
}

func (s *sharedTables) handleCalls() {
	handle := func(name string, do func(context.Context, cluster.Lane, tablesCall) (any, error)) {
		s.member.Handle(name, func(ctx context.Context, held cluster.Lane, request []byte) ([]byte, error) {
			var call tablesCall
			if err := json.Unmarshal(request, &call); err != nil {
				return nil, err
			}
			answer, err := do(ctx, held, call)
			if err != nil {
				return nil, err
			}
			return json.Marshal(answer)
		})
	}
	handle(callTopics, func(ctx context.Context, _ cluster.Lane, _ tablesCall) (any, error) {
		return nil, s.storage.catalog.Refresh(ctx)
	})
	handle(callSchemas, func(ctx context.Context, _ cluster.Lane, _ tablesCall) (any, error) {
		if s.schemas.builtIn == nil {
			return nil, errors.New("this node uses another schema registry; give all nodes the same settings")
		}
		return nil, s.schemas.builtIn.Refresh(ctx)
	})
	handle(callObey, func(ctx context.Context, held cluster.Lane, call tablesCall) (any, error) {
		if err := s.catchUp(ctx, held); err != nil {
			return nil, err
		}
		if s.Orders(call.Table).Paused {
			return nil, known(s.writer.Pause(ctx, call.Table))
		}
		return nil, known(s.writer.Resume(ctx, call.Table))
	})
	handle(callFlush, func(ctx context.Context, held cluster.Lane, call tablesCall) (any, error) {
		if err := s.catchUp(ctx, held); err != nil {
			return nil, err
		}
		return nil, s.writer.Flush(ctx, call.Table)
	})
	handle(callStatus, func(_ context.Context, held cluster.Lane, call tablesCall) (any, error) {
		return slices.DeleteFunc(described(s.writer.TablesOf(held.Log())), func(t status.Table) bool { return call.Table != "" && t.Name != call.Table }), nil
	})
	handle(callActivity, func(_ context.Context, _ cluster.Lane, call tablesCall) (any, error) {
		return s.activity(call.Query), nil
	})
	handle(callNews, func(ctx context.Context, _ cluster.Lane, call tablesCall) (any, error) {
		// A table's settings must be known before it is first opened.
		s.storage.catalog.Recheck(ctx, slices.Collect(maps.Keys(call.News)))
		for table, news := range call.News {
			if s.storage.catalog.Definition(table).Name != "" {
				s.writer.Tend(s.log, table, news)
			}
		}
		return true, nil
	})
	handle(callHush, func(_ context.Context, _ cluster.Lane, call tablesCall) (any, error) {
		s.writer.Hush(call.Table, call.Span)
		return true, nil
	})
	handle(callMended, func(ctx context.Context, _ cluster.Lane, call tablesCall) (any, error) {
		return nil, known(s.writer.DropNotices(ctx, call.Table, call.Notices))
	})
}

// catchUp reads the definitions, and proves that the lane is still this node's: its old holder must not answer for a new one.
func (s *sharedTables) catchUp(ctx context.Context, held cluster.Lane) error {
	proof := held.Log().Append(func(tx *wal.Tx) { tx.Delete([]byte("unused")) })
	return errors.Join(s.storage.catalog.Refresh(ctx), proof.Wait(ctx))
}

// callLanes calls lanes at once, and returns each one's answer or failure.
func callLanes[T any](ctx context.Context, member *cluster.Member, lanes []int, name string, call tablesCall) (map[int]T, map[int]error) {
	request, _ := json.Marshal(call) // Text and numbers always marshal.
	answers, failures := map[int]T{}, map[int]error{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, lane := range lanes {
		calls.Go(func() {
			var answer T
			data, err := member.Call(ctx, lane, name, request)
			if err == nil {
				err = json.Unmarshal(data, &answer)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[lane] = err
			} else {
				answers[lane] = answer
			}
		})
	}
	calls.Wait()
	return answers, failures
}

// requireAll calls every lane that is held or may have records, and returns the failure of the lowest.
func (s *sharedTables) requireAll(ctx context.Context, name string, call tablesCall) error {
	lanes, err := s.member.Lanes(ctx)
	if err != nil {
		return err
	}
	if _, failures := callLanes[any](ctx, s.member, lanes, name, call); len(failures) > 0 {
		return failures[slices.Min(slices.Collect(maps.Keys(failures)))]
	}
	return nil
}

// nodeLanes returns the own lanes of the other nodes as they were last seen, and this node's if asked.
func (s *sharedTables) nodeLanes(withOwn bool) (lanes []int) {
	if withOwn {
		lanes = append(lanes, s.lane)
	}
	for _, n := range s.member.Nodes() {
		if n.Lane != s.lane && !slices.Contains(lanes, n.Lane) {
			lanes = append(lanes, n.Lane)
		}
	}
	return lanes
}

// announcer leaves a node that does not answer to find the change by itself.
func (s *sharedTables) announcer(name string) func(context.Context) {
	return func(ctx context.Context) { callLanes[any](ctx, s.member, s.nodeLanes(false), name, tablesCall{}) }
}
