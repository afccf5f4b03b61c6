package broker

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/wal"
)

func wantErrors(t *testing.T, got []error, want ...error) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for i := range want {
		if !errors.Is(got[i], want[i]) {
			t.Fatalf("outcome %d: got %v, want %v", i, got[i], want[i])
		}
	}
}

func errorsOf(_ []Topic, errs []error) []error { return errs }

func namedTopics(names ...string) (topics []NewTopic) {
	for _, name := range names {
		topics = append(topics, NewTopic{Name: name, Partitions: -1})
	}
	return topics
}

func TestRightsOnTopics(t *testing.T) {
	b, ctx := start(t, wal.Options{}, Options{}), t.Context()
	topics, errs := b.NewStream(auth.Anonymous).CreateTopics(ctx, namedTopics("a1", "r1", "w1", "x1"), false)
	wantErrors(t, errs, nil, nil, nil, nil)
	s := b.NewStream(auth.NewPrincipal("app", auth.Grants{Read: []string{"r*"}, Write: []string{"w*"}, Admin: []string{"a*"}}))
	no, unknown := ErrForbidden, ErrUnknownTopic

	listed := ""
	for topic := range s.Topics(ctx) {
		listed += topic.Name
	}
	if listed != "a1r1w1" {
		t.Errorf("listed %q", listed)
	}
	wantErrors(t, errorsOf(s.FindTopics(ctx, []string{"r1", "w1", "w2", "x1", "x2"})), nil, nil, unknown, no, no)
	_, errs = s.TopicsByID(ctx, []uuid.UUID{topics[1].ID, topics[3].ID, {1}})
	wantErrors(t, errs, nil, no, no)
	if strings.Contains(errs[1].Error(), "x1") {
		t.Errorf("%v gives the name away", errs[1])
	}
	wantErrors(t, errorsOf(s.EnsureTopics(ctx, []string{"r2", "w2", "x2"})), unknown, nil, no)
	wantErrors(t, errorsOf(s.CreateTopics(ctx, namedTopics("a2", "w1", "w3", "x1", "x2"), false)), nil, ErrTopicExists, no, no, no)
	wantErrors(t, s.GrowTopics(ctx, []Growth{{"a1", 2}, {"w1", 2}, {"x2", 2}}, false), nil, no, no)
	wantErrors(t, s.AlterTopics(ctx, []Alteration{{Topic: "a1"}, {Topic: "w1"}, {Topic: "x2"}}, true), nil, no, no)
	deletions := []Deletion{{Topic: "a1"}, {Topic: "w1"}, {Topic: "x2"}, {ID: topics[1].ID}, {ID: topics[3].ID}, {Topic: "a2", ID: topics[3].ID}}
	wantErrors(t, errorsOf(s.DeleteTopics(ctx, deletions)), nil, no, no, no, no, no)
	_, err := s.ServerConfigs()
	_, refusal := b.NewStream(auth.Nobody).ServerConfigs()
	wantErrors(t, []error{err, refusal}, nil, no)
}

func TestEnsurePartitions(t *testing.T) {
	for _, noAutoCreate := range []bool{false, true} {
		b := start(t, wal.Options{}, Options{NoAutoCreate: noAutoCreate, Settings: func(string) config.Topic { return config.Topic{Partitions: 2} }})
		admin, writer := b.NewStream(auth.Anonymous), b.NewStream(auth.NewPrincipal("w", auth.Grants{Write: []string{"*"}}))
		var auto error
		if noAutoCreate {
			auto = ErrForbidden
		}
		ctx := t.Context()
		wantErrors(t, []error{
			writer.EnsurePartitions(ctx, "small", 1), writer.EnsurePartitions(ctx, "a", 3),
			admin.EnsurePartitions(ctx, "a", 3), writer.EnsurePartitions(ctx, "a", 3), writer.EnsurePartitions(ctx, "a", 4),
			admin.EnsurePartitions(ctx, "a", 5), admin.EnsurePartitions(ctx, "a", 1), admin.EnsurePartitions(ctx, "a", 1025),
			b.NewStream(auth.Nobody).EnsurePartitions(ctx, "a", 1),
		}, auto, ErrForbidden, nil, nil, ErrForbidden, nil, nil, ErrPartitions, ErrForbidden)
		if a, _ := b.topics.Topic("a"); a.Partitions != 5 {
			t.Errorf("got %+v", a)
		}
	}
}

func TestWhoAsksAsAProducerWould(t *testing.T) {
	// Each second is a question. One with a mark creates the topic, which is then deleted.
	for _, run := range []string{"0 1! 1 2!", "0 5! 10 15 20 25!", "0 10 20 30 40", "0 5! 10 15 30 35 40"} {
		var seconds atomic.Int64
		s := start(t, wal.Options{}, Options{Now: func() time.Time { return time.Unix(1e9+seconds.Load(), 0) }}).NewStream(auth.Anonymous)
		for i, field := range strings.Fields(run) {
			text, creates := strings.CutSuffix(field, "!")
			second, _ := strconv.ParseInt(text, 10, 64)
			seconds.Store(second)
			wantErrors(t, errorsOf(s.EnsureTopicsOnRetry(t.Context(), strconv.Itoa(i), []string{"t"})), ErrUnknownTopic)
			if _, errs := s.EnsureTopicsOnRetry(t.Context(), "same", []string{"t"}); (errs[0] == nil) != creates {
				t.Fatalf("%s: at %s got %v", run, field, errs[0])
			}
			if creates {
				wantErrors(t, errorsOf(s.DeleteTopics(t.Context(), []Deletion{{Topic: "t"}})), nil)
			}
		}
	}
}

func TestDeletionSaysWhetherTheTopicIsGone(t *testing.T) {
	for failing, want := range map[int]string{1: "it is not deleted", 2: "it is deleted"} {
		flushes := 0
		b := start(t, wal.Options{}, Options{Flush: func(context.Context, string) error {
			if flushes++; flushes == failing {
				return errors.New("parked")
			}
			return nil
		}})
		s := b.NewStream(auth.Anonymous)
		wantErrors(t, errorsOf(s.CreateTopics(t.Context(), namedTopics("a"), false)), nil)
		_, errs := s.DeleteTopics(t.Context(), []Deletion{{Topic: "a"}})
		wantErrors(t, errs, ErrUncommitted)
		if _, exists := b.topics.Topic("a"); exists != (failing == 1) || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("it exists: %t, after %v", exists, errs[0])
		}
	}
}

func TestQuotaConfigHoldsProducers(t *testing.T) {
	s := start(t, wal.Options{}, Options{}).NewStream(auth.Anonymous)
	send := func(deadline time.Time) []error {
		return []error{s.Produce(t.Context(), Request{Batches: []Batch{{Topic: "a", Data: batchOf(1 << 20)}}, Deadline: deadline}).Wait(later())[0].Err}
	}
	wantErrors(t, send(later()), nil)
	wantErrors(t, send(later()), nil)
	wantErrors(t, s.AlterTopics(t.Context(), []Alteration{{Topic: "a", Configs: []ConfigEdit{{Name: "lakeward.quota", Value: "1MiB"}}}}, false), nil)
	wantErrors(t, send(time.Now()), ErrOverloaded)
}
