package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/wal"
)

func TestEveryWayToMakeATopicLooksItUpAfterCheckingRights(t *testing.T) {
	var asked []string
	b := start(t, wal.Options{}, Options{
		NoAutoCreate: true,
		Settings: func(string) config.Topic {
			return config.Topic{Catalog: config.TopicCatalog{Mode: config.CatalogLookUp}}
		},
		Locate: func(topic string) func(context.Context) (string, error) {
			asked = append(asked, topic)
			return func(context.Context) (string, error) {
				if strings.HasSuffix(topic, "missing") {
					return "", definitions.ErrUnlisted
				}
				return "/tables/" + topic, nil
			}
		},
	})
	ctx, s := t.Context(), b.NewStream(auth.NewPrincipal("app", auth.Grants{Read: []string{"*"}, Write: []string{"own*"}, Admin: []string{"own*"}}))
	for i, create := range []func(topic string) error{
		func(topic string) error { return errorsOf(s.EnsureTopics(ctx, []string{topic}))[0] },
		func(topic string) error { return errorsOf(s.CreateTopics(ctx, namedTopics(topic), false))[0] },
		func(topic string) error { return s.EnsurePartitions(ctx, topic, 2) },
		func(topic string) error {
			return s.Produce(ctx, Request{Batches: []Batch{{Topic: topic, Data: batchOf(1)}}, Deadline: later()}).Wait(later())[0].Err
		},
	} {
		asked = nil
		name := fmt.Sprint("own", i)
		wantErrors(t, []error{create(name), create("own.missing")}, nil, ErrUnknownTopic)
		if create("other") == nil || !slices.Equal(asked, []string{name, "own.missing"}) {
			t.Errorf("way %d looked up %q", i, asked)
		}
		if got := b.topics.Settings(name).Catalog.Location; got != "/tables/"+name || len(b.topics.Topics()) != i+1 {
			t.Errorf("way %d gave location %q, and the topics are %v", i, got, b.topics.Topics())
		}
	}
}

func TestOnlyAStreamWithoutOtherTopicsWaitsForTheCatalog(t *testing.T) {
	var waited bool
	b := start(t, wal.Options{}, Options{
		Settings: func(topic string) (settings config.Topic) {
			if topic == "a.b" {
				settings.Catalog.Mode = config.CatalogLookUp
			}
			return settings
		},
		Locate: func(string) func(context.Context) (string, error) {
			return func(ctx context.Context) (string, error) {
				waited = ctx.Err() == nil
				return "", definitions.ErrUnavailable
			}
		},
	})
	s := b.NewStream(auth.Anonymous)
	ask := func(names ...string) bool { s.EnsureTopics(t.Context(), names); return waited }
	got := []bool{ask("a.b"), ask("a.b", "new"), ask("a.b", "new")}
	s.Produce(t.Context(), Request{Batches: []Batch{{Topic: "a.b", Data: batchOf(1)}}, Deadline: later()}).Wait(later())
	if got = append(got, waited, ask("a.b")); !slices.Equal(got, []bool{true, false, false, false, false}) {
		t.Errorf("alone, beside a new topic, beside a known one, in a produce request and after one, it waited: %v", got)
	}
}
