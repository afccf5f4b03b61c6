package config

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func resolved(t *testing.T, yaml string) *Config {
	t.Helper()
	f, err := parseFile("c.yaml", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	c, err := f.resolve()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestChanges(t *testing.T) {
	const cold = `{match: "logs.*", lake: /cold}`
	for _, c := range []struct{ before, after, keys, refusal string }{
		{before: "memory: 1GiB\ntimezone: Asia/Tokyo", after: "# the same\nmemory: 1024MiB\nwiden: yes\ntimezone: Asia/Tokyo\nserver: h:1"},
		{after: "format: text\nlog_level: debug\nquota: 2MiB", keys: "quota format log_level"},
		{after: "topics: [{match: a, format: text}]", keys: "topics"},
		{before: "topics: [" + cold + "]", after: `topics: [{match: "app.*", format: text}, {match: "logs.*", lake: /cold, format: text}]`, keys: "topics"},
		{after: "format: text\nkafka: h:1\nmemory: 2GiB", refusal: "change kafka, memory;"},
		{before: "users: /a", refusal: "change users;"},
		{after: "lake: /other", refusal: "change lake;"},
		{after: "catalog_schema: raw", refusal: "change catalog_schema;"},
		{after: "topics: [" + cold + "]", refusal: "match logs.*;"},
		{before: "topics: [" + cold + "]", refusal: "match logs.*;"},
		{before: "topics: [" + cold + "]", after: "topics: [{match: logs.audit, format: text}, " + cold + "]", refusal: "match logs.audit;"},
		{after: "topics: [{match: a, catalog_table: b}]", refusal: "match a;"},
	} {
		keys, err := resolved(t, c.before).Changes(resolved(t, c.after))
		if strings.Join(keys, " ") != c.keys || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("from %q to %q: keys %q, error %v", c.before, c.after, keys, err)
		}
	}
}

func TestNoChangeThatIsTakenMovesATopic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	patterns := []string{"a", "ab", "b", "a*", "*b", "b*", "*a", "?", "[ab]b", "*", "a*a"}
	draw := func() string {
		var entries []string
		for range random.IntN(4) {
			entries = append(entries, fmt.Sprintf("{match: %q, lake: /%d}", patterns[random.IntN(len(patterns))], random.IntN(3)/2*random.IntN(3)))
		}
		return "lake: /0\ntopics: [" + strings.Join(entries, ", ") + "]"
	}
	var texts []string
	var configs []*Config
	for i := range 25 {
		texts = append(texts, draw())
		configs = append(configs, resolved(t, texts[i]))
	}
	texts = append(texts, `topics: [{match: "a*", lake: /1}, {match: "*b", lake: /2}]`, `topics: [{match: "*b", lake: /2}, {match: "a*", lake: /1}]`)
	configs = append(configs, resolved(t, texts[25]), resolved(t, texts[26]))
	for i, before := range configs {
		for j, after := range configs {
			for _, name := range []string{"a", "b", "aa", "ab", "ba", "bb", "aba", "c"} {
				if before.Topic(name).Lake == after.Topic(name).Lake {
					continue
				}
				if _, err := before.Changes(after); err == nil {
					t.Fatalf("%s moves from\n%s\nto\n%s", name, texts[i], texts[j])
				}
				break
			}
		}
	}
}
